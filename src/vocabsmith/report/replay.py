"""The view of `replay`, and the parts of it that `mine` shows too."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of, printable
from vocabsmith.report.blocks import Block, Chart, Section, Table, View, figure, short, with_interval
from vocabsmith.traffic.mining.result import Arm, ReplayResult, Saving

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: ReplayResult) -> View:
    base, *patches = result.arms
    findings = [finding(result, arm, arm.name) for arm in patches] or [
        f"{count_of(result.requests, 'request')} hold {base.prompt_tokens:,} prompt tokens, and the engine computes "
        f"{base.fresh_tokens:,} of them ({base.fresh_tokens / max(base.prompt_tokens, 1):.1%})."
    ]
    lists = [
        Section(f"The literals of {arm.name}", [literal_table(arm)], folded=True) for arm in patches if arm.literals
    ]
    return View("What the engine computes", findings, summary(result), [*sections(result), *lists])


def percent(saving: Saving | None) -> str:
    return with_interval(saving.share, saving.interval, ".1%") if saving else "-"


def finding(result: ReplayResult, arm: Arm, name: str, kind: str = "") -> str:
    prompts = figure(arm.prompt_saving.share if arm.prompt_saving else None, ".1%")
    return (
        f"{name} removes {percent(arm.fresh_saving)} of the tokens that the engine computes, over "
        f"{count_of(result.requests, 'request')} in {count_of(result.conversations, kind + 'conversation')}. "
        f"It shortens prompts by {prompts}."
    )


def summary(result: ReplayResult) -> list[Block]:
    base, *patches = result.arms
    rows = [
        (
            arm.name,
            *(f"{count:,}" for count in (arm.prompt_tokens, arm.cached_tokens, arm.fresh_tokens)),
            f"{arm.prefill_ms / 1000:,.2f} s",
        )
        for arm in result.arms
    ]
    blocks: list[Block] = [Table(("tokenizer", "prompt tokens", "cached", "fresh", "predicted prefill"), rows)]
    if patches:
        lines = {
            "fresh tokens saved": [percent(arm.fresh_saving) for arm in patches],
            "predicted time saved": [percent(arm.time_saving) for arm in patches],
            "fresh tokens saved, if outputs are cached too": [
                percent(arm.saving_with_cached_outputs) for arm in patches
            ],
            "the real total, in tokens": [f"{base.fresh_tokens - arm.fresh_tokens:,}" for arm in patches],
            "the literals' separate estimates, added up": [figure(arm.separate_estimates, ",") for arm in patches],
            "requests that got longer": [figure(arm.longer_requests, ",") for arm in patches],
            "requests with more fresh tokens": [figure(arm.costlier_requests, ",") for arm in patches],
        }
        blocks.append(
            Table(
                ("with 95% intervals", *(arm.name for arm in patches)),
                [(name, *cells) for name, cells in lines.items()],
            )
        )
    engine = result.engine
    cache = [engine.name, f"blocks of {engine.block_size}" * (engine.block_size > 1), "warm" if engine.warm else "cold"]
    cache += ["no eviction" if engine.capacity is None else f"{engine.capacity:,} tokens"]
    cache += ["prompts and outputs" if engine.cache_outputs else "prompts only"]
    formats = "; ".join(f"{count:,} of {form}" for form, count in result.formats.items())
    blocks.append(
        f"Cache: {', '.join(filter(None, cache))}. Records: {formats}. "
        f"Sent {result.order}. Profile: {result.profile.name}."
    )
    return blocks


def sections(result: ReplayResult) -> Iterator[Section]:
    base, *patches = result.arms
    if base.fresh_by_role:
        roles = dict.fromkeys(role for arm in result.arms for role in arm.fresh_by_role)
        before = {role: base.fresh_by_role.get(role, 0) for role in roles}
        rows = [
            (role, f"{before[role]:,}", *(f"{before[role] - arm.fresh_by_role.get(role, 0):,}" for arm in patches))
            for role in roles
        ]
        yield Section("By role", [Table(("role", "fresh tokens", *(f"saved by {arm.name}" for arm in patches)), rows)])
    if len(result.sweep) > 1:
        meaning = "A larger cache leaves less work for a patch to remove."
        yield Section(
            "By the size of the cache",
            [meaning, Chart("Prefill time against capacity", partial(_draw_sweep, result), height=3)],
        )


def literal_table(arm: Arm, conversations: Mapping[int, int] | None = None) -> Table:
    rows = []
    for one in arm.literals:
        counts = [
            len(one.pieces),
            *([conversations[one.id]] if conversations else []),
            one.uses,
            one.replaced,
            one.separate_estimate,
        ]
        rows.append((str(one.id), *(f"{count:,}" for count in counts), json.dumps(one.literal, ensure_ascii=False)))
    head = (
        "id",
        "pieces",
        *["mined conversations"] * bool(conversations),
        "fresh uses",
        "tokens replaced",
        "if alone",
        "literal",
    )
    return Table(head, rows, left=0, prose=1, verbatim=True)


def _draw_sweep(result: ReplayResult, canvas: "Figure") -> None:
    points, patched = result.sweep, len(result.arms) > 1
    panels = canvas.subplots(1, 1 + patched, squeeze=False)[0]
    for index, arm in enumerate(result.arms):
        panels[0].plot(
            [point.prefill_ms[index] / 1000 for point in points], "o-", ms=4, label=f" {printable(arm.name)}"
        )
        if index:
            saved = [100 * (1 - point.fresh_tokens[index] / max(point.fresh_tokens[0], 1)) for point in points]
            panels[1].plot(saved, "o-", ms=4, color=f"C{index}")
    for axes, title in zip(panels, ("predicted prefill, seconds", "% of fresh tokens saved"), strict=False):
        axes.set_xticks(
            range(len(points)), [short(point.capacity) if point.capacity else "no limit" for point in points]
        )
        axes.set(title=title, xlabel="capacity in tokens", ylim=(min(axes.get_ylim()[0], 0), None))
    panels[0].legend()

"""The view of `replay`, and the parts of it that `mine` shows too. A result's first arm is the base tokenizer."""

import json
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of, printable
from vocabsmith.report import recomputed
from vocabsmith.report.blocks import Block, Chart, Section, Table, View, figure, short, with_interval
from vocabsmith.traffic.mining.result import Arm, ReplayResult, Saving

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def view(result: ReplayResult) -> View:
    """Lay out what each patch saves or, if there is none, how much of the prompts the engine computes."""
    patches = result.arms[1:]
    findings = [saving_finding(result, patch, subject=patch.name) for patch in patches]
    literal_lists = [
        Section(f"The literals of {patch.name}", [literal_table(patch)], folded=True)
        for patch in patches
        if patch.literals
    ]
    return View(
        title="What the engine computes",
        findings=[*(findings or [_base_finding(result)]), *recomputed.findings(result)],
        summary=[*recomputed.summary(result), *summary(result)],
        sections=[*sections(result), *literal_lists],
    )


def percent(saving: Saving | None) -> str:
    """Format a saving with its interval, as in "22.8% (20.7% to 24.7%)", or give a dash."""
    if saving is None:
        return "-"
    return with_interval(saving.share, saving.interval, ".1%")


def saving_finding(result: ReplayResult, patch: Arm, *, subject: str, held_out: bool = False) -> str:
    """Say what a patch saves, in sentences that start with `subject`."""
    conversations = count_of(result.conversations, "held-out conversation" if held_out else "conversation")
    prompt_saving = figure(patch.prompt_saving.share if patch.prompt_saving else None, ".1%")
    return (
        f"{subject} removes {percent(patch.fresh_saving)} of the tokens that the engine computes, over "
        f"{count_of(result.requests, 'request')} in {conversations}. It shortens prompts by {prompt_saving}."
    )


def summary(result: ReplayResult) -> list[Block]:
    """Return each arm's totals, each patch's savings, and the conditions of the replay."""
    blocks: list[Block] = [_totals_table(result)]
    if len(result.arms) > 1:
        blocks.append(_savings_table(result))
    blocks.append(_conditions(result))
    return blocks


def sections(result: ReplayResult) -> list[Section]:
    """Return the fresh tokens by role, and by the size of the cache, where the result has them."""
    shown = []
    if result.arms[0].fresh_by_role:
        shown.append(Section("By role", [_roles_table(result)]))
    if len(result.sweep) > 1:
        meaning = "A larger cache leaves less work for a patch to remove."
        chart = Chart("Prefill time against capacity", partial(_draw_sweep, result), height=3)
        shown.append(Section("By the size of the cache", [meaning, chart]))
    return shown


def literal_table(patch: Arm, mined_conversations: Mapping[int, int] | None = None) -> Table:
    """List a patch's literals with their use. `mined_conversations` is how many hold each, by id, if that is known."""
    head = ["id", "pieces"]
    if mined_conversations:
        head.append("mined conversations")
    head += ["fresh uses", "tokens replaced", "if alone", "literal"]
    rows = []
    for use in patch.literals:
        row = [str(use.id), f"{len(use.pieces):,}"]
        if mined_conversations:
            row.append(f"{mined_conversations[use.id]:,}")
        row += [f"{use.uses:,}", f"{use.replaced:,}", f"{use.separate_estimate:,}"]
        row.append(json.dumps(use.literal, ensure_ascii=False))
        rows.append(row)
    return Table(head, rows, left=0, prose=1, verbatim=True)


def _base_finding(result: ReplayResult) -> str:
    base = result.arms[0]
    fresh_share = base.fresh_tokens / max(base.prompt_tokens, 1)
    return (
        f"{count_of(result.requests, 'request')} hold {base.prompt_tokens:,} prompt tokens, and the engine computes "
        f"{base.fresh_tokens:,} of them ({fresh_share:.1%})."
    )


def _totals_table(result: ReplayResult) -> Table:
    """Return a row for each arm, with its tokens and its prefill time."""
    rows = []
    for arm in result.arms:
        seconds = f"{arm.prefill_ms / 1000:,.2f} s"
        rows.append((arm.name, f"{arm.prompt_tokens:,}", f"{arm.cached_tokens:,}", f"{arm.fresh_tokens:,}", seconds))
    return Table(("tokenizer", "prompt tokens", "cached", "fresh", "predicted prefill"), rows)


def _savings_table(result: ReplayResult) -> Table:
    """Return a column for each patch, with what it saves and what it costs."""
    base, *patches = result.arms
    cells_by_row = {
        "fresh tokens saved": [percent(patch.fresh_saving) for patch in patches],
        "predicted time saved": [percent(patch.time_saving) for patch in patches],
        "fresh tokens saved, if outputs are cached too": [
            percent(patch.saving_with_cached_outputs) for patch in patches
        ],
        "the real total, in tokens": [f"{base.fresh_tokens - patch.fresh_tokens:,}" for patch in patches],
        "the literals' separate estimates, added up": [figure(patch.separate_estimates, ",") for patch in patches],
        "requests that got longer": [figure(patch.longer_requests, ",") for patch in patches],
        "requests with more fresh tokens": [figure(patch.costlier_requests, ",") for patch in patches],
    }
    head = ["with 95% intervals"] + [patch.name for patch in patches]
    return Table(head, [[name, *cells] for name, cells in cells_by_row.items()])


def _conditions(result: ReplayResult) -> str:
    """Say under which cache, from which records, in which order and with which profile the traffic was replayed."""
    engine = result.engine
    cache = [engine.name]
    if engine.block_size > 1:
        cache.append(f"blocks of {engine.block_size}")
    cache.append("warm" if engine.warm else "cold")
    cache.append("no eviction" if engine.capacity is None else f"{engine.capacity:,} tokens")
    cache.append("prompts and outputs" if engine.cache_outputs else "prompts only")
    records = "; ".join(f"{count:,} of {log_format}" for log_format, count in result.formats.items())
    return f"Cache: {', '.join(cache)}. Records: {records}. Sent {result.order}. Profile: {result.profile.name}."


def _roles_table(result: ReplayResult) -> Table:
    """Return a row for each role, with the base's fresh tokens and how many of them each patch saves."""
    base, *patches = result.arms
    roles = dict.fromkeys(role for arm in result.arms for role in arm.fresh_by_role)
    rows = []
    for role in roles:
        fresh = base.fresh_by_role.get(role, 0)
        saved = [f"{fresh - patch.fresh_by_role.get(role, 0):,}" for patch in patches]
        rows.append([role, f"{fresh:,}", *saved])
    head = ["role", "fresh tokens"] + [f"saved by {patch.name}" for patch in patches]
    return Table(head, rows)


def _draw_sweep(result: ReplayResult, canvas: "Figure") -> None:
    """Draw each arm's prefill time against the cache's capacity, and beside it what each patch saves."""
    has_patches = len(result.arms) > 1
    panels = canvas.subplots(1, 2 if has_patches else 1, squeeze=False)[0]
    for index, arm in enumerate(result.arms):
        seconds = [point.prefill_ms[index] / 1000 for point in result.sweep]
        # The space in front keeps matplotlib from hiding a name that starts with an underscore.
        panels[0].plot(seconds, "o-", ms=4, label=f" {printable(arm.name)}")
    _label_sweep(panels[0], result, title="predicted prefill, seconds")
    panels[0].legend()
    if has_patches:
        for index in range(1, len(result.arms)):
            saved = [100 * (1 - point.fresh_tokens[index] / max(point.fresh_tokens[0], 1)) for point in result.sweep]
            panels[1].plot(saved, "o-", ms=4, color=f"C{index}")
        _label_sweep(panels[1], result, title="% of fresh tokens saved")


def _label_sweep(axes: "Axes", result: ReplayResult, *, title: str) -> None:
    """Name the capacities along the bottom, and make the vertical scale reach down to 0."""
    capacities = [short(point.capacity) if point.capacity else "no limit" for point in result.sweep]
    axes.set_xticks(range(len(capacities)), capacities)
    lowest, _ = axes.get_ylim()
    axes.set(title=title, xlabel="capacity in tokens", ylim=(min(lowest, 0), None))

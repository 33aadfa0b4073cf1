"""The view of `abtest`."""

from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of, printable
from vocabsmith.engines.result import AbtestResult, Estimate, ServedArm
from vocabsmith.report.blocks import Chart, Section, Table, View, figure, with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: AbtestResult) -> View:
    findings = [
        f"With {arm.name}, {result.engine} computes {_fewer(arm.saving or 0)} "
        f"tokens, and the time to the first token changes by {_shown(arm.cold.first_token_change, '+.1%')}."
        for arm in result.arms[1:]
    ]
    wrong = max(arm.mismatches for arm in result.arms)
    findings += [
        f"Each model was sent {count_of(result.requests, 'request')} from "
        f"{count_of(result.conversations, 'held-out ' * result.held_out + 'conversation')}, {result.order}, in "
        f"{count_of(result.trials, 'trial')}. "
        + (
            f"Our prediction was wrong for up to {wrong:,} of them."
            if wrong
            else "Every count was the one that we predicted."
        ),
        f"Of the {result.available:,} available, {result.too_long:,} have over {result.longest_prompt:,} tokens. Such "
        "requests are passed over for every model, and never cut.",
    ]
    counts = Table(
        ("model", "prompt tokens", "computed", "predicted", "saved", "predicted on all", "the engine's tokenizer"),
        [
            (
                arm.name,
                *(f"{count:,}" for count in (arm.prompt_tokens, arm.computed_tokens, arm.predicted_tokens)),
                figure(arm.saving, ".1%"),
                figure(arm.predicted_saving_on_all, ".1%"),
                _agreement(arm),
            )
            for arm in result.arms
        ],
        prose=1,
    )
    times = Table(
        ("model", "pass", "computed", "first token, ms", "change", "requests a second", "change"),
        [
            (
                arm.name,
                name,
                f"{sum(one.computed_tokens[0]):,}",
                _shown(one.first_token_ms, ",.0f" if one.first_token_ms.value >= 100 else ".1f"),
                _shown(one.first_token_change, "+.1%"),
                _shown(one.requests_per_second, ",.2f"),
                _shown(one.throughput_change, "+.1%"),
            )
            for name in ("cold", "warm")
            for arm in result.arms
            for one in [getattr(arm, name)]
        ],
        left=2,
    )
    columns = [one for arm in result.arms for one in (arm.cold.computed_tokens[0], arm.cold.predicted_tokens)]
    each = Table(
        ("request", *(f"{arm.name}, {what}" for arm in result.arms for what in ("computed", "predicted"))),
        [(str(number), *(f"{count:,}" for count in row)) for number, row in enumerate(zip(*columns, strict=True), 1)],
    )
    chart = Chart("Computed tokens against the prediction, and time against computed tokens", partial(_draw, result))
    sections = [Section("The cold pass", [chart]), Section("Request by request", [each], folded=True)]
    return View(f"A/B test on {result.engine}", findings, [counts, times], sections)


def _fewer(saving: float) -> str:
    return f"{abs(saving):.1%} {'more' if saving < 0 else 'fewer'}"


def _shown(estimate: Estimate | None, form: str) -> str:
    return with_interval(estimate.value, estimate.interval, form) if estimate else "-"


def _agreement(arm: ServedArm) -> str:
    if arm.tokenizer is None:
        return "not known"
    return (
        f"differs on {arm.tokenizer.differing:,} of {arm.tokenizer.checked:,}" if arm.tokenizer.differing else "agrees"
    )


def _draw(result: AbtestResult, canvas: "Figure") -> None:
    left, right = canvas.subplots(1, 2)
    for arm in result.arms:
        computed = arm.cold.computed_tokens[0]
        left.plot(arm.cold.predicted_tokens, computed, "o", ms=4, alpha=0.7)
        right.plot(computed, [1000 * one for one in arm.cold.seconds[0]], "o", ms=4, alpha=0.7)
    left.legend(left.lines, [printable(arm.name) for arm in result.arms])
    left.axline((0, 0), slope=1, color="#b6bec7", lw=1, zorder=0)
    left.set(xlabel="fresh tokens that we predicted", ylabel="tokens that the engine computed")
    right.set(xlabel="tokens that the engine computed", ylabel="ms to the first token")

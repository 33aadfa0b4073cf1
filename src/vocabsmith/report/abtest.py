"""The view of `abtest`."""

from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of, printable
from vocabsmith.engines.result import AbtestResult, Estimate, Pass, ServedArm
from vocabsmith.report.blocks import Chart, Section, Table, View, figure, with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: AbtestResult) -> View:
    """Show what each adapted model saves, what was sent, and the counts and times behind that."""
    findings = [_saving_finding(arm, result.engine) for arm in result.arms[1:]]
    findings += [_requests_finding(result), _too_long_finding(result)]
    chart = Chart("Computed tokens against the prediction, and time against computed tokens", partial(_draw, result))
    sections = [
        Section("The cold pass", [chart]),
        Section("Request by request", [_requests_table(result)], folded=True),
    ]
    return View(f"A/B test on {result.engine}", findings, [_counts_table(result), _times_table(result)], sections)


def _saving_finding(arm: ServedArm, engine: str) -> str:
    saving = arm.saving or 0
    direction = "more" if saving < 0 else "fewer"
    return (
        f"With {arm.name}, {engine} computes {abs(saving):.1%} {direction} tokens, and the time to the first token "
        f"changes by {_estimate(arm.cold.first_token_change, '+.1%')}."
    )


def _requests_finding(result: AbtestResult) -> str:
    """Say what was sent, and whether the engine's counts were the predicted ones."""
    conversations = count_of(result.conversations, "held-out conversation" if result.held_out else "conversation")
    mismatches = max(arm.mismatches for arm in result.arms)
    if mismatches:
        verdict = f"Our prediction was wrong for up to {mismatches:,} of them."
    else:
        verdict = "Every count was the one that we predicted."
    return (
        f"Each model was sent {count_of(result.requests, 'request')} from {conversations}, {result.order}, in "
        f"{count_of(result.trials, 'trial')}. {verdict}"
    )


def _too_long_finding(result: AbtestResult) -> str:
    return (
        f"Of the {result.available:,} available, {result.too_long:,} have over {result.longest_prompt:,} tokens. Such "
        "requests are passed over for every model, and never cut."
    )


def _counts_table(result: AbtestResult) -> Table:
    """Return each model's tokens in the first cold pass."""
    head = ("model", "prompt tokens", "computed", "predicted", "saved", "predicted on all", "the engine's tokenizer")
    rows = [
        (
            arm.name,
            f"{arm.prompt_tokens:,}",
            f"{arm.computed_tokens:,}",
            f"{arm.predicted_tokens:,}",
            figure(arm.saving, ".1%"),
            figure(arm.predicted_saving_on_all, ".1%"),
            _tokenizer_verdict(arm),
        )
        for arm in result.arms
    ]
    return Table(head, rows, prose=1)


def _times_table(result: AbtestResult) -> Table:
    """Return each model's times in the cold pass, and then in the warm one."""
    head = ("model", "pass", "computed", "first token, ms", "change", "requests a second", "change")
    rows = [_times_row(arm.name, "cold", arm.cold) for arm in result.arms]
    rows += [_times_row(arm.name, "warm", arm.warm) for arm in result.arms]
    return Table(head, rows, left=2)


def _times_row(model_name: str, pass_name: str, measured: Pass) -> tuple[str, ...]:
    milliseconds_form = ",.0f" if measured.first_token_ms.value >= 100 else ".1f"
    return (
        model_name,
        pass_name,
        f"{sum(measured.computed_tokens[0]):,}",
        _estimate(measured.first_token_ms, milliseconds_form),
        _estimate(measured.first_token_change, "+.1%"),
        _estimate(measured.requests_per_second, ",.2f"),
        _estimate(measured.throughput_change, "+.1%"),
    )


def _requests_table(result: AbtestResult) -> Table:
    """Return a row for each request, with every model's computed and predicted tokens in the first cold pass."""
    head = ["request"]
    for arm in result.arms:
        head += [f"{arm.name}, computed", f"{arm.name}, predicted"]
    rows = []
    for index in range(result.requests):
        row = [str(index + 1)]
        for arm in result.arms:
            row += [f"{arm.cold.computed_tokens[0][index]:,}", f"{arm.cold.predicted_tokens[index]:,}"]
        rows.append(row)
    return Table(head, rows)


def _estimate(estimate: Estimate | None, form: str) -> str:
    """Format a mean with its interval, or give a dash if there is none."""
    return with_interval(estimate.value, estimate.interval, form) if estimate else "-"


def _tokenizer_verdict(arm: ServedArm) -> str:
    """Say whether the engine's own tokenizer gives our ids."""
    if arm.tokenizer is None:
        return "not known"
    if arm.tokenizer.differing:
        return f"differs on {arm.tokenizer.differing:,} of {arm.tokenizer.checked:,}"
    return "agrees"


def _draw(result: AbtestResult, canvas: "Figure") -> None:
    """Plot the first cold pass: each request's count against our prediction, and its time against its count."""
    counts, times = canvas.subplots(1, 2)
    for arm in result.arms:
        computed = arm.cold.computed_tokens[0]
        counts.plot(arm.cold.predicted_tokens, computed, "o", ms=4, alpha=0.7)
        times.plot(computed, [1000 * seconds for seconds in arm.cold.seconds[0]], "o", ms=4, alpha=0.7)
    counts.legend(counts.lines, [printable(arm.name) for arm in result.arms])
    counts.axline((0, 0), slope=1, color="#b6bec7", lw=1, zorder=0)
    counts.set(xlabel="fresh tokens that we predicted", ylabel="tokens that the engine computed")
    times.set(xlabel="tokens that the engine computed", ylabel="ms to the first token")

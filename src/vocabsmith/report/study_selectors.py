"""The view of `study selectors`: is it shorter, is it less work, is the model still good?"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.metrics.intervals import Interval
from vocabsmith.model.gating.result import PASS, GateCheck, worst
from vocabsmith.report.blocks import PALETTE, Block, Chart, Section, Table, View, figure, label
from vocabsmith.report.gate import COLOURS, checks_table, suites_table
from vocabsmith.studies.selectors.result import SelectorArm, SelectorsResult
from vocabsmith.traffic.mining.result import Saving
from vocabsmith.traffic.mining.savings import saving_from, saving_in_words, share_in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GREY = PALETTE[7]


def view(result: SelectorsResult) -> View:
    """Answer the three questions, and show the leaderboard, the savings and each arm's gates."""
    arms = result.arms
    shortest = max(arms, key=lambda arm: arm.prompt_saving.share)
    findings = [
        f"Is it shorter? {shortest.name} does best: it {saving_from(shortest.prompt_saving, 'the held-out prompts')}.",
        f"Is it less work? {_work_finding(arms)}",
        f"Is the model still good? {_quality_finding(arms)}",
    ]
    pages_note = "Each step has a page of its own, under steps/."
    sections = [Section("What each saves in replay", [_savings_table(arms), pages_note])]
    sections += [_gates_section(arm) for arm in arms if arm.checks]
    chart = Chart("Savings and harm of each selector", partial(_draw, result), height=1.2 + 0.3 * len(arms))
    return View(
        title=f"Selectors on {result.model}",
        findings=findings,
        summary=[_leaderboard(arms)],
        sections=sections,
        pictures=[Section("The leaderboard", [chart])],
    )


def _ordinary_saving(arm: SelectorArm) -> Saving:
    """Return an arm's saving on an ordinary server, which caches replies. Without replies, any cache is one."""
    return arm.saving_with_cached_outputs or arm.fresh_saving


def _work_finding(arms: Sequence[SelectorArm]) -> str:
    """Name the best arm for an ordinary server, and then for the study's cache if that is another."""
    best = max(arms, key=lambda arm: _ordinary_saving(arm).share)
    server = "an ordinary server, which caches replies," if best.saving_with_cached_outputs else "the server"
    finding = f"{best.name} does best: it {saving_from(_ordinary_saving(best), f'what {server} computes')}."
    if any(_ordinary_saving(arm) != arm.fresh_saving for arm in arms):
        leader = arms[0]  # They are in order of fresh tokens saved.
        finding += f" Where only prompts are cached, {leader.name} does: it {saving_in_words(leader.fresh_saving)}."
    served = [f"{arm.name} {share_in_words(arm.served.saving)}" for arm in arms if arm.served]
    if served:
        finding += f" On llama.cpp, with a sample that may not be typical, {' and '.join(served)}."
    return finding


def _quality_finding(arms: Sequence[SelectorArm]) -> str:
    """Name the arm that saves the most of those that pass, or else the one that does the least harm."""
    gated = [arm for arm in arms if arm.verdict]
    if not gated:
        return "No patch was adapted, so that is not known."
    passed = [arm for arm in gated if arm.verdict == PASS]
    if passed:
        best = max(passed, key=lambda arm: _ordinary_saving(arm).share)
        saving = share_in_words(_ordinary_saving(best).share)
        return f"Of those that pass every gate, {best.name} does best: it {saving}."
    mildest = min(gated, key=lambda arm: _worst_check(arm).change)
    bits_verdict = worst(check.verdict for check in mildest.checks)
    code_verdicts = "".join(f" {suite.name}: {suite.verdict}." for suite in mildest.suites)
    return (
        f"No patch passes every gate. The least harm in bits per byte is {mildest.name}'s, "
        f"{_worst_check(mildest).change:+.1%} at worst: {bits_verdict}.{code_verdicts}"
    )


def _worst_check(arm: SelectorArm) -> GateCheck:
    """Return the check in which a gated arm's bits per byte rose the most."""
    return max((check for check in arm.checks if check.is_in_bits), key=lambda check: check.change)


def _leaderboard(arms: Sequence[SelectorArm]) -> Table:
    head = ("selector", "tokens", "prompts", "work, replies cached", "work, study's cache", "on llama.cpp")
    rows = [
        (
            arm.name,
            f"{arm.added_tokens:,}",
            share_in_words(arm.prompt_saving.share),
            share_in_words(_ordinary_saving(arm).share),
            share_in_words(arm.fresh_saving.share),
            share_in_words(arm.served.saving) if arm.served else "-",
            figure(arm.served.first_token_change.value if arm.served else None, "+.1%"),
            figure(_worst_check(arm).change if arm.checks else None, "+.1%"),
            arm.verdict or "not adapted",
        )
        for arm in arms
    ]
    return Table((*head, "first token", "worst bits per byte", "gates"), rows, prose=1)


def _savings_table(arms: Sequence[SelectorArm]) -> Table:
    rows = [
        (
            arm.name,
            saving_in_words(arm.prompt_saving),
            saving_in_words(arm.saving_with_cached_outputs),
            saving_in_words(arm.fresh_saving),
            saving_in_words(arm.time_saving),
        )
        for arm in arms
    ]
    return Table(("selector", "prompt tokens", "fresh, replies cached", "fresh, study's cache", "its time"), rows)


def _gates_section(arm: SelectorArm) -> Section:
    tables: list[Block] = [checks_table(arm.checks)]
    if arm.suites:
        tables.append(suites_table(arm.suites))
    return Section(f"The gates of {arm.name}", tables)


def _draw(result: SelectorsResult, canvas: "Figure") -> None:
    """Draw a panel for each of the three questions, with a row for each arm. The dashed line is the gate's margin."""
    shorter, less_work, still_good = canvas.subplots(1, 3, sharey=True)
    for row, arm in enumerate(result.arms):
        _mark(shorter, row, arm.prompt_saving.share, arm.prompt_saving.interval, colour=PALETTE[0])
        _mark(less_work, row, _ordinary_saving(arm).share, _ordinary_saving(arm).interval, colour=PALETTE[0])
        if arm.checks:
            check = _worst_check(arm)
            _mark(still_good, row, check.change, check.change_interval, colour=COLOURS[check.verdict])
    shorter.set(title="Shorter?", xlabel="% of prompt tokens saved")
    less_work.set(title="Less work?", xlabel="% of fresh tokens saved, replies cached")
    still_good.set(title="Still good?", xlabel="% change in bits per byte, at worst")
    for axes in (shorter, less_work, still_good):
        axes.axvline(0, color=_GREY, lw=0.6)
    still_good.axvline(100 * result.margin, color=_GREY, ls="--", lw=1)
    shorter.set_yticks(range(len(result.arms)), [label(arm.name) for arm in result.arms])
    shorter.invert_yaxis()


def _mark(axes: "Axes", row: int, share: float, interval: Interval | None, *, colour: str) -> None:
    """Draw a share in per cent, as a dot on a bar for its interval."""
    low, high = interval or (share, share)
    axes.plot([100 * low, 100 * high], [row, row], color=colour, lw=2)
    axes.plot(100 * share, row, "o", color=colour)

"""The view of `study selectors`: is it shorter, is it less work, is the model still good?"""

from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import printable
from vocabsmith.model.result import PASS, worst
from vocabsmith.report.blocks import PALETTE, Block, Chart, Section, Table, View, figure
from vocabsmith.report.gate import COLOURS, checks_table, suites_table
from vocabsmith.report.replay import percent
from vocabsmith.studies.selectors.study import Entry, SelectorsResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: SelectorsResult) -> View:
    entries = result.arms
    shortest, lightest = max(entries, key=lambda one: one.prompt_saving.share), entries[0]
    served = [f"{one.served.saving:.1%} with {one.name}" for one in entries if one.served]
    findings = [
        f"Is it shorter? {shortest.name} shortens held-out prompts the most, by {percent(shortest.prompt_saving)}.",
        f"Is it less work? {lightest.name} removes the most fresh tokens, {percent(lightest.fresh_saving)}."
        + f" On a sample that may not be typical, llama.cpp saved {' and '.join(served)}." * bool(served),
        f"Is the model still good? {_quality(result)}",
    ]
    board = Table(
        ("selector", "tokens", "shorter", "less work", "on llama.cpp", "first token", "worst bits per byte", "gates"),
        [
            (
                one.name,
                f"{one.added_tokens:,}",
                f"{one.prompt_saving.share:.1%}",
                percent(one.fresh_saving),
                figure(one.served.saving if one.served else None, ".1%"),
                figure(one.served.first_token_change.value if one.served else None, "+.1%"),
                figure(max((check.change for check in one.checks), default=None), "+.1%"),
                one.verdict or "not adapted",
            )
            for one in entries
        ],
        prose=1,
    )
    savings = Table(
        ("selector", "prompt tokens", "fresh tokens", "estimated time", "fresh, with outputs cached"),
        [
            (
                one.name,
                *map(percent, (one.prompt_saving, one.fresh_saving, one.time_saving, one.saving_with_cached_outputs)),
            )
            for one in entries
        ],
    )
    sections = [Section("What each saves in replay", [savings, "Each step has a page of its own, under steps/."])]
    for one in entries:
        if one.checks:
            tables: list[Block] = [checks_table(one.checks), *[suites_table(one.suites)] * bool(one.suites)]
            sections.append(Section(f"The gates of {one.name}", tables))
    chart = Chart("Savings and harm of each selector", partial(_draw, result), height=1.2 + 0.3 * len(entries))
    return View(f"Selectors on {result.model}", findings, [board], sections, [Section("The leaderboard", [chart])])


def _quality(result: SelectorsResult) -> str:
    gated = [one for one in result.arms if one.verdict]
    if not gated:
        return "No patch was adapted, so that is not known."
    if best := next((one for one in gated if one.verdict == PASS), None):
        return f"Of those that pass every gate, {best.name} saves the most, {best.fresh_saving.share:.1%}."
    nearest = min(gated, key=_harm)
    bits = worst(check.verdict for check in nearest.checks)
    code = "".join(f" {suite.name}: {suite.verdict}." for suite in nearest.suites)
    return (
        f"No patch passes every gate. The least harm in bits per byte is {nearest.name}'s, {_harm(nearest):+.1%} at "
        f"worst: {bits}.{code}"
    )


def _harm(entry: Entry) -> float:
    return max(check.change for check in entry.checks)


def _draw(result: SelectorsResult, canvas: "Figure") -> None:
    panels = canvas.subplots(1, 3, sharey=True)
    for at, one in enumerate(result.arms):
        marks = [(saving.share, saving.interval, PALETTE[0]) for saving in (one.prompt_saving, one.fresh_saving)]
        if most := max(one.checks, key=lambda check: check.change, default=None):
            marks.append((most.change, most.change_interval, COLOURS[most.verdict]))
        for axes, (value, interval, colour) in zip(panels, marks, strict=False):
            axes.plot([100 * end for end in interval or (value, value)], [at, at], color=colour, lw=2)
            axes.plot(100 * value, at, "o", color=colour)
    labels = ("% of prompt tokens saved", "% of fresh tokens saved", "% change in bits per byte, at worst")
    for axes, title, label in zip(panels, ("Shorter?", "Less work?", "Still good?"), labels, strict=True):
        axes.axvline(0, color=PALETTE[7], lw=0.6)
        axes.set(title=title, xlabel=label)
    panels[2].axvline(100 * result.margin, color=PALETTE[7], ls="--", lw=1)
    panels[0].set_yticks(range(len(result.arms)), [printable(one.name) for one in result.arms])
    panels[0].invert_yaxis()

"""The view of `gate`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of, printable
from vocabsmith.model.gating.result import FAIL, INCONCLUSIVE, PASS, VERDICTS, GateCheck, GateResult, Harm, Suite
from vocabsmith.report.blocks import PALETTE, Block, Chart, Section, Table, View, figure, with_interval
from vocabsmith.report.readings import reading_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = {PASS: PALETTE[2], INCONCLUSIVE: PALETTE[1], FAIL: PALETTE[4]}
_VERDICT_VERBS = {PASS: "passes", FAIL: "fails", INCONCLUSIVE: "neither passes nor fails"}
_MEASURE_PHRASES = {"whole": "on whole texts", "continuation": "on a continuation after a patched prompt"}
_HARM_IN_SUMMARY = 5
_REGRESSIONS_NAMED = 10


def view(result: GateResult) -> View:
    """Lay out the verdict, each check and suite, and the tokens that do the most harm."""
    summary: list[Block] = []
    pictures = []
    if result.checks:
        summary.append(checks_table(result.checks))
        height = 1 + 0.35 * len(result.checks)
        chart = Chart("Each check against the margin", partial(_draw_checks, result), height=height)
        pictures.append(Section("Bits per byte against the base", [chart]))
    if result.suites:
        summary.append(suites_table(result.suites))
    if result.harm and result.verdict != PASS:
        summary.append(_harm_table(result.harm[:_HARM_IN_SUMMARY]))
    summary += reading_lines(result.files)
    return View(
        title=f"{result.adapted}: {result.verdict}",
        findings=_findings(result),
        summary=summary,
        sections=_sections(result),
        pictures=pictures,
    )


def _findings(result: GateResult) -> list[str]:
    """Return the verdict with the worst check, what to do about that check, and a sentence for each suite."""
    headline = (
        f"{result.adapted} {_VERDICT_VERBS[result.verdict]} against {result.model} at a margin of "
        f"{100 * result.margin:g}%."
    )
    advice = []
    if result.checks:
        worst = max(result.checks, key=lambda check: (VERDICTS.index(check.verdict), check.change))
        measure = _MEASURE_PHRASES.get(worst.measure, f"in the {worst.measure} check")
        headline += f" Its worst check is {worst.data}, {measure}, where bits per byte change by {_change(worst)}."
        if worst.verdict == INCONCLUSIVE:
            advice.append("More texts or --windows would narrow the interval.")
        elif worst.verdict == FAIL:
            advice.append("Adapt for more --steps. A mined patch is easier to learn with --spare-replies.")
    return [headline, *advice, *(_suite_finding(suite) for suite in result.suites)]


def _change(check: GateCheck) -> str:
    return with_interval(check.change, check.change_interval, "+.1%")


def _suite_finding(suite: Suite) -> str:
    finding = (
        f"{suite.name}: {suite.adapted_passed:,} of {count_of(len(suite.tasks), 'task')} pass, against the base's "
        f"{suite.base_passed:,}."
    )
    if suite.regressions:
        finding += f" Regressions: {', '.join(suite.regressions[:_REGRESSIONS_NAMED])}."
    return finding


def _sections(result: GateResult) -> list[Section]:
    """Return the details that only the page shows."""
    sections = []
    if result.harm:
        meaning = (
            "Extra bits over the base: for the token itself, for the text after it, and for predicting it wrongly."
        )
        sections.append(Section("The tokens that do the most harm", [meaning, _harm_table(result.harm)]))
    continuations = [check for check in result.checks if check.change_with_new_ids is not None]
    if continuations:
        reason = (
            "A continuation is spelled in old tokens, and scored over the ids that both models have. Left in, a new "
            "token takes probability from its own old spelling, which is no harm."
        )
        rows = [
            (check.data, f"{check.change:+.1%}", figure(check.change_with_new_ids, "+.1%")) for check in continuations
        ]
        table = Table(("data", "as gated", "with the new ids"), rows)
        sections.append(Section("Continuations", [reason, table], folded=True))
    for suite in result.suites:
        task_lists = {"Regressions": suite.regressions, "Improvements": suite.improvements, "Tasks": suite.tasks}
        lines = [f"{title}: {', '.join(task_ids) or 'none'}." for title, task_ids in task_lists.items()]
        sections.append(Section(suite.name, lines))
    return sections


def checks_table(checks: Sequence[GateCheck]) -> Table:
    """Return a row for each check, with both models' bits per byte."""
    rows = [
        (
            check.data,
            check.measure,
            f"{check.texts:,}",
            f"{check.bytes:,}",
            f"{check.base_bits_per_byte:.3f}",
            f"{check.adapted_bits_per_byte:.3f}",
            _change(check),
            check.verdict,
        )
        for check in checks
    ]
    return Table(("data", "measure", "texts", "bytes", "base", "adapted", "change", "verdict"), rows, left=2, prose=1)


def suites_table(suites: Sequence[Suite]) -> Table:
    """Return a row for each suite of code tasks, with both models' pass rates."""
    head = ("suite", "tasks", "base", "adapted", "regressions", "improvements", "new ids written", "cut short")
    rows = [
        (
            suite.name,
            f"{len(suite.tasks):,}",
            f"{suite.base_passed / len(suite.tasks):.1%}",
            f"{suite.adapted_passed / len(suite.tasks):.1%}",
            f"{len(suite.regressions):,}",
            f"{len(suite.improvements):,}",
            f"{suite.new_ids_generated:,} of {suite.generated_tokens:,}",
            f"{suite.cut_short[0]:,} and {suite.cut_short[1]:,}",
            suite.verdict,
        )
        for suite in suites
    ]
    return Table((*head, "verdict"), rows, prose=1)


def _harm_table(tokens: Sequence[Harm]) -> Table:
    head = ("times met", "bits to write", "to read on", "misfiring", "token")
    rows = [
        (
            f"{token.occurrences:,}",
            f"{token.writing_bits:+,.0f}",
            f"{token.reading_bits:+,.0f}",
            f"{token.misfiring_bits:+,.0f}",
            token.text,
        )
        for token in tokens
    ]
    return Table(head, rows, left=0, prose=1, verbatim=True)


def _draw_checks(result: GateResult, canvas: "Figure") -> None:
    """Draw each check's change and its interval, in percent, against the margin."""
    axes = canvas.subplots()
    for row, check in enumerate(result.checks):
        low, high = check.change_interval or (check.change, check.change)
        axes.plot([100 * low, 100 * high], [row, row], color=COLOURS[check.verdict], lw=2)
        axes.plot(100 * check.change, row, "o", color=COLOURS[check.verdict])
    axes.axvline(100 * result.margin, color=PALETTE[7], ls="--", lw=1)
    axes.axvline(0, color=PALETTE[7], lw=0.6)
    labels = [printable(f"{check.data}, {check.measure}") for check in result.checks]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="% change in bits per byte (the dashed line is the margin)", ylim=(len(labels) - 0.5, -0.5))

"""The view of `gate`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of, printable
from vocabsmith.model.result import FAIL, INCONCLUSIVE, PASS, VERDICTS, GateCheck, GateResult, Harm, Suite
from vocabsmith.report.blocks import PALETTE, Block, Chart, Section, Table, View, figure, with_interval
from vocabsmith.report.readings import reading_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = {PASS: PALETTE[2], INCONCLUSIVE: PALETTE[1], FAIL: PALETTE[4]}
_MEASURES = {"whole": "on whole texts", "continuation": "on a continuation after a patched prompt"}


def view(result: GateResult) -> View:
    summary: list[Block] = [checks_table(result.checks)] if result.checks else []
    summary += [suites_table(result.suites)] if result.suites else []
    if result.harm and result.verdict != PASS:
        summary.append(_harm(result.harm[:5]))
    summary += reading_lines(result.files)
    sections = []
    if result.harm:
        meaning = (
            "Extra bits over the base: for the token itself, for the text after it, and for predicting it wrongly."
        )
        sections.append(Section("The tokens that do the most harm", [meaning, _harm(result.harm)]))
    if unmasked := [one for one in result.checks if one.change_with_new_ids is not None]:
        rows = [(one.data, f"{one.change:+.1%}", figure(one.change_with_new_ids, "+.1%")) for one in unmasked]
        reason = (
            "A continuation is spelled in old tokens, and scored over the ids that both models have. Left in, a new "
            "token takes probability from its own old spelling, which is no harm."
        )
        sections.append(Section("Continuations", [reason, Table(("data", "as gated", "with the new ids"), rows)], True))
    for one in result.suites:
        lists = {"Regressions": one.regressions, "Improvements": one.improvements, "Tasks": one.tasks}
        sections.append(
            Section(one.name, [f"{title}: {', '.join(names) or 'none'}." for title, names in lists.items()])
        )
    chart = Chart("Each check against the margin", partial(_draw, result), height=1 + 0.35 * len(result.checks))
    pictures = [Section("Bits per byte against the base", [chart])] * bool(result.checks)
    return View(f"{result.adapted}: {result.verdict}", _findings(result), summary, sections, pictures)


def _findings(result: GateResult) -> list[str]:
    verdict = {PASS: "passes", FAIL: "fails", INCONCLUSIVE: "neither passes nor fails"}[result.verdict]
    findings = [f"{result.adapted} {verdict} against {result.model} at a margin of {100 * result.margin:g}%."]
    if result.checks:
        one = max(result.checks, key=lambda one: (VERDICTS.index(one.verdict), one.change))
        findings[0] += (
            f" Its worst check is {one.data}, {_MEASURES[one.measure]}, where bits per byte change by "
            f"{with_interval(one.change, one.change_interval, '+.1%')}."
        )
        if one.verdict == INCONCLUSIVE:
            findings.append("More texts or --windows would narrow the interval.")
        elif one.verdict == FAIL:
            findings.append("Adapt for more --steps. A mined patch is easier to learn with --spare-replies.")
    for suite in result.suites:
        findings.append(
            f"{suite.name}: {suite.adapted_passed:,} of {count_of(len(suite.tasks), 'task')} pass, against the base's "
            f"{suite.base_passed:,}." + f" Regressions: {', '.join(suite.regressions[:10])}." * bool(suite.regressions)
        )
    return findings


def checks_table(checks: Sequence[GateCheck]) -> Table:
    return Table(
        ("data", "measure", "texts", "bytes", "base", "adapted", "change", "verdict"),
        [
            (
                one.data,
                one.measure,
                f"{one.texts:,}",
                f"{one.bytes:,}",
                f"{one.base_bits_per_byte:.3f}",
                f"{one.adapted_bits_per_byte:.3f}",
                with_interval(one.change, one.change_interval, "+.1%"),
                one.verdict,
            )
            for one in checks
        ],
        left=2,
        prose=1,
    )


def suites_table(suites: Sequence[Suite]) -> Table:
    return Table(
        ("suite", "tasks", "base", "adapted", "regressions", "improvements", "new ids written", "cut short", "verdict"),
        [
            (
                one.name,
                f"{len(one.tasks):,}",
                *(f"{passed / len(one.tasks):.1%}" for passed in (one.base_passed, one.adapted_passed)),
                f"{len(one.regressions):,}",
                f"{len(one.improvements):,}",
                f"{one.new_ids_generated:,} of {one.generated_tokens:,}",
                "{:,} and {:,}".format(*one.cut_short),
                one.verdict,
            )
            for one in suites
        ],
        prose=1,
    )


def _harm(harm: Sequence[Harm]) -> Table:
    rows = [
        (
            f"{one.occurrences:,}",
            *(f"{bits:+,.0f}" for bits in (one.writing_bits, one.reading_bits, one.misfiring_bits)),
            one.text,
        )
        for one in harm
    ]
    return Table(
        ("times met", "bits to write", "to read on", "misfiring", "token"), rows, left=0, prose=1, verbatim=True
    )


def _draw(result: GateResult, canvas: "Figure") -> None:
    axes = canvas.subplots()
    for at, one in enumerate(result.checks):
        axes.plot(
            [100 * end for end in one.change_interval or (one.change,) * 2], [at, at], color=COLOURS[one.verdict], lw=2
        )
        axes.plot(100 * one.change, at, "o", color=COLOURS[one.verdict])
    axes.axvline(100 * result.margin, color=PALETTE[7], ls="--", lw=1)
    axes.axvline(0, color=PALETTE[7], lw=0.6)
    axes.set_yticks(range(len(result.checks)), [printable(f"{one.data}, {one.measure}") for one in result.checks])
    axes.set(xlabel="% change in bits per byte (the dashed line is the margin)", ylim=(len(result.checks) - 0.5, -0.5))

"""The view of `floor`."""

from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.languages.auditing.floor import FloorResult, TextFloor
from vocabsmith.metrics.units import per_unit
from vocabsmith.report.blocks import Block, Chart, Section, Table, View, figure, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AFFECTED = 1.05
_OPTIONAL_MARKS = ("Arabic", "Hebrew", "Syriac")


def view(result: FloorResult) -> View:
    texts = sorted(result.texts, key=lambda text: -text.shatter)
    rows = [
        (
            one.name,
            one.script or "-",
            per_unit(one.per),
            *map(figure, (one.letters_only, one.mark_aware, one.marks_floor, one.shatter)),
        )
        for one in texts
    ]
    summary: list[Block] = [
        Table(("text", "script", "tokens", "letters-only", "mark-aware", "`marks`", "shatter"), rows, left=3)
    ]
    stripped = [
        (one.name, *map(figure, (bare.letters_only, bare.mark_aware, bare.shatter)))
        for one in texts
        if (bare := one.stripped) and one.script in _OPTIONAL_MARKS
    ]
    if stripped:
        summary.append(Table(("with marks stripped", "letters-only", "mark-aware", "shatter"), stripped))
    chart = Chart("The shatter ratio of each text", partial(_draw, texts), height=0.8 + 0.22 * len(texts))
    meaning = (
        "BPE never merges across pre-tokens, so their number is the fewest tokens a text can take. Shatter is that "
        "floor under GPT-2's letters-only pattern, over the floor when marks count as part of a word."
    )
    return View("The floor of each text", [_finding(texts)], summary, [Section("Shatter", [meaning, chart])])


def _finding(texts: list[TextFloor]) -> str:
    worst, affected = texts[0], sum(text.shatter >= _AFFECTED for text in texts)
    if not affected:
        return "The word class makes next to no difference here: every shatter ratio is under 1.05."
    others = f" It raises the floor of {affected} of the {len(texts)} texts by 5% or more." * (len(texts) > 1)
    return (
        f"{worst.name}: a letters-only pattern cannot go under {worst.letters_only:.2f} tokens {per_unit(worst.per)}, "
        f"{worst.shatter:.2f} times the mark-aware floor of {worst.mark_aware:.2f}.{others}"
    )


def _draw(texts: list[TextFloor], canvas: "Figure") -> None:
    axes = canvas.subplots()
    bars = axes.barh(
        range(len(texts)), [text.shatter for text in texts], tick_label=[label(text.name) for text in texts]
    )
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.axvline(1, color="#1d2630", linewidth=0.8)
    axes.set(xlabel="shatter", ylim=(len(texts) - 0.4, -0.6))
    axes.grid(False, axis="y")

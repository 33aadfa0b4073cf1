"""The view of `study pair` and `study mixture`."""

from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import byte_size, printable
from vocabsmith.metrics.units import per_unit
from vocabsmith.report.blocks import PALETTE, Block, Chart, Section, Table, View, figure, with_interval
from vocabsmith.studies.mixture import ARMS, ArmRow, MixtureResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: MixtureResult) -> View:
    arms = {(row.text, row.share, row.arm): row for row in result.rows}
    rows = []
    for one in result.changes:
        pair = [arms[one.text, one.share, arm] for arm in ARMS]
        figures = [f"{row.fertility:.2f} ({row.floor:.2f})" for row in pair]
        sizes = " → ".join(figure(row.bytes_per_token) for row in pair)
        rows.append(
            (one.text, f"{one.share:.0%}", *figures, with_interval(one.change, one.change_interval, "+.1%"), sizes)
        )
    summary: list[Block] = [
        Table(("text", "share", "control (floor)", "treatment (floor)", "change in tokens", "bytes/token"), rows)
    ]
    if result.spreads:
        spreads = [
            (one.text, one.arm, *map(figure, (one.floor, one.lowest, one.highest)), f"{one.spread:.1%}")
            for one in result.spreads
        ]
        summary.append(Table(("text", "arm", "floor", "lowest", "highest", "spread"), spreads, left=2))
    mixes = [(f"{mix.share:.0%}", byte_size(mix.target_bytes), byte_size(mix.base_bytes)) for mix in result.mixes]
    method = "The control has GPT-2's letters-only pattern. In the treatment, marks count as part of a word."
    chart = Chart(
        "Fertility of both arms beside their floors", partial(_draw_sweep if result.spreads else _draw_pair, result)
    )
    sections = [Section("Training data", [Table(("share", "corpus", "base"), mixes)])]
    return View(
        "Pattern or data?",
        [_finding(result)],
        summary,
        sections,
        pictures=[Section("Each arm beside its floor", [method, chart])],
    )


def _target_rows(result: MixtureResult, arm: str) -> list[ArmRow]:
    return [row for row in result.rows if (row.text, row.arm) == (result.target, arm)]


def _finding(result: MixtureResult) -> str:
    control, treatment = (_target_rows(result, arm)[-1] for arm in ARMS)
    if result.spreads:
        moves = {one.arm: one.spread for one in result.spreads if one.text == result.target}
        return (
            f"{result.target}: as the corpus goes from {result.mixes[0].share:.0%} to {control.share:.0%} of the mix, "
            f"the letters-only control moves {moves['control']:.1%} "
            f"and the mark-aware treatment {moves['treatment']:.1%}. "
            f"Their floors are {control.floor:.2f} and {treatment.floor:.2f} tokens {per_unit(control.per)}."
        )
    others = "".join(
        f" {one.text} changes by {one.change:+.1%}." for one in result.changes if one.text != result.target
    )
    return (
        f"{result.target}: the letters-only control needs {control.fertility:.2f} tokens {per_unit(control.per)}, "
        f"{figure(control.above_floor, '.1%')} above its floor. "
        f"The mark-aware treatment needs {treatment.fertility:.2f}.{others}"
    )


def _draw_sweep(result: MixtureResult, canvas: "Figure") -> None:
    axes = canvas.subplots()
    for arm, colour in zip(ARMS, (PALETTE[1], PALETTE[0]), strict=True):
        rows = _target_rows(result, arm)
        axes.plot([100 * row.share for row in rows], [row.fertility for row in rows], "o-", color=colour, label=arm)
        axes.axhline(rows[0].floor, color=colour, linestyle="--", linewidth=1, label=f"its floor, {rows[0].floor:.2f}")
    axes.set(
        xlabel="the corpus's share of the training bytes, %", ylabel=f"tokens {per_unit(rows[0].per)}", ylim=(0, None)
    )
    axes.set_title(printable(result.target))
    canvas.legend(loc="outside right center")


def _draw_pair(result: MixtureResult, canvas: "Figure") -> None:
    texts = list(dict.fromkeys(row.text for row in result.rows))
    for axes, text in zip(canvas.subplots(1, len(texts), squeeze=False)[0], texts, strict=True):
        rows = [row for row in result.rows if row.text == text]
        bars = axes.bar(list(ARMS), [row.fertility for row in rows], 0.5, color=(PALETTE[1], PALETTE[0]))
        axes.bar_label(bars, fmt="%.2f", padding=2)
        axes.hlines([row.floor for row in rows], (-0.35, 0.65), (0.35, 1.35), "#1d2630", "dashed")
        axes.set(title=printable(text), ylabel=f"tokens {per_unit(rows[0].per)} (dashed: the floor)")
        axes.grid(False, axis="x")

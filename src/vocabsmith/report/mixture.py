"""The view of `study pair` and `study mixture`."""

from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import byte_size, printable
from vocabsmith.metrics.units import per_unit
from vocabsmith.report.blocks import PALETTE, Block, Chart, Section, Table, View, figure, with_interval
from vocabsmith.studies.mixture import ARMS, ArmRow, MixtureResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOUR_OF_ARM = {"control": PALETTE[1], "treatment": PALETTE[0]}


def view(result: MixtureResult) -> View:
    """Lay out both arms side by side. A sweep, which has several shares, also shows how far each arm moves."""
    summary: list[Block] = [_change_table(result)]
    if result.spreads:
        summary.append(_spread_table(result))
        finding = _sweep_finding(result)
        draw = partial(_draw_sweep, result)
    else:
        finding = _pair_finding(result)
        draw = partial(_draw_pair, result)
    method = "The control has GPT-2's letters-only pattern. In the treatment, marks count as part of a word."
    chart = Chart("Fertility of both arms beside their floors", draw)
    return View(
        title="Pattern or data?",
        findings=[finding],
        summary=summary,
        sections=[Section("Training data", [_mix_table(result)])],
        pictures=[Section("Each arm beside its floor", [method, chart])],
    )


def _target_rows(result: MixtureResult, arm: str) -> list[ArmRow]:
    """Return an arm's figures on the text that the word class matters most for, from the lowest share up."""
    return [row for row in result.rows if row.text == result.target and row.arm == arm]


def _pair_finding(result: MixtureResult) -> str:
    """Say what each arm needs on the target text, and how the other texts change."""
    (control,) = _target_rows(result, "control")
    (treatment,) = _target_rows(result, "treatment")
    sentences = [
        f"{result.target}: the letters-only control needs {control.fertility:.2f} tokens {per_unit(control.per)}, "
        f"{figure(control.above_floor, '.1%')} above its floor.",
        f"The mark-aware treatment needs {treatment.fertility:.2f}.",
    ]
    for change in result.changes:
        if change.text != result.target:
            sentences.append(f"{change.text} changes by {change.change:+.1%}.")
    return " ".join(sentences)


def _sweep_finding(result: MixtureResult) -> str:
    """Say how far each arm's fertility on the target text moves over the shares."""
    control = _target_rows(result, "control")[-1]
    treatment = _target_rows(result, "treatment")[-1]
    spread_of_arm = {spread.arm: spread.spread for spread in result.spreads if spread.text == result.target}
    return (
        f"{result.target}: as the corpus goes from {result.mixes[0].share:.0%} to {control.share:.0%} of the mix, "
        f"the letters-only control moves {spread_of_arm['control']:.1%} "
        f"and the mark-aware treatment {spread_of_arm['treatment']:.1%}. "
        f"Their floors are {control.floor:.2f} and {treatment.floor:.2f} tokens {per_unit(control.per)}."
    )


def _change_table(result: MixtureResult) -> Table:
    """Return the control beside the treatment, for each text at each share."""
    arm_rows = {(row.text, row.share, row.arm): row for row in result.rows}
    rows = []
    for change in result.changes:
        control = arm_rows[change.text, change.share, "control"]
        treatment = arm_rows[change.text, change.share, "treatment"]
        rows.append(
            (
                change.text,
                f"{change.share:.0%}",
                f"{control.fertility:.2f} ({control.floor:.2f})",
                f"{treatment.fertility:.2f} ({treatment.floor:.2f})",
                with_interval(change.change, change.change_interval, "+.1%"),
                f"{figure(control.bytes_per_token)} → {figure(treatment.bytes_per_token)}",
            )
        )
    return Table(("text", "share", "control (floor)", "treatment (floor)", "change in tokens", "bytes/token"), rows)


def _spread_table(result: MixtureResult) -> Table:
    rows = [
        (row.text, row.arm, figure(row.floor), figure(row.lowest), figure(row.highest), f"{row.spread:.1%}")
        for row in result.spreads
    ]
    return Table(("text", "arm", "floor", "lowest", "highest", "spread"), rows, left=2)


def _mix_table(result: MixtureResult) -> Table:
    rows = [(f"{mix.share:.0%}", byte_size(mix.target_bytes), byte_size(mix.base_bytes)) for mix in result.mixes]
    return Table(("share", "corpus", "base"), rows)


def _draw_sweep(result: MixtureResult, canvas: "Figure") -> None:
    """Draw each arm's fertility on the target text against the share, over a dashed line at its floor."""
    axes = canvas.subplots()
    for arm, colour in _COLOUR_OF_ARM.items():
        rows = _target_rows(result, arm)
        floor = rows[0].floor
        axes.plot([100 * row.share for row in rows], [row.fertility for row in rows], "o-", color=colour, label=arm)
        axes.axhline(floor, color=colour, linestyle="--", linewidth=1, label=f"its floor, {floor:.2f}")
        axes.set_ylabel(f"tokens {per_unit(rows[0].per)}")
    axes.set(title=printable(result.target), xlabel="the corpus's share of the training bytes, %", ylim=(0, None))
    canvas.legend(loc="outside right center")


def _draw_pair(result: MixtureResult, canvas: "Figure") -> None:
    """Draw a panel for each text, with a bar for each arm and a dashed line across it at its floor."""
    texts = list(dict.fromkeys(row.text for row in result.rows))
    panels = canvas.subplots(1, len(texts), squeeze=False)[0]
    for axes, text in zip(panels, texts, strict=True):
        rows = [row for row in result.rows if row.text == text]
        colours = [_COLOUR_OF_ARM[row.arm] for row in rows]
        bars = axes.bar(list(ARMS), [row.fertility for row in rows], width=0.5, color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=2)
        floors = [row.floor for row in rows]
        axes.hlines(floors, xmin=(-0.35, 0.65), xmax=(0.35, 1.35), colors="#1d2630", linestyles="dashed")
        axes.set(title=printable(text), ylabel=f"tokens {per_unit(rows[0].per)} (dashed: the floor)")
        axes.grid(visible=False, axis="x")

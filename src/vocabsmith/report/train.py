"""The view of `train` and `resize`."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from vocabsmith.building.training.result import RARE, SizePoint, TrainResult
from vocabsmith.common.printable import byte_size, count_of, printable
from vocabsmith.metrics.units import per_unit
from vocabsmith.report.blocks import PALETTE, Block, Chart, Section, Table, Tokens, View, figure, short

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEAD = ("size", "R²", "slope", "bytes/token", "Rényi", f"seen <{RARE}×")
_MOST_LINES = len(PALETTE)


def view(result: TrainResult) -> View:
    summary: list[Block] = [_comparison(result)]
    if result.evals:
        rows = [(one.name, f"{one.fertility:.2f} {per_unit(one.per)}") for one in result.evals]
        summary.append(Table(("held-out text", "tokens"), rows, left=2))
    if result.stability:
        repeats = [
            (f"{one.share:.0%}", byte_size(one.bytes), f"{one.vocab_size:,}", f"{one.largest_size:,}")
            for one in result.stability
        ]
        summary.append(Table(("share of the corpus", "text", "pick", "curve ends at"), repeats))
    title = f"A tokenizer of {result.vocab_size:,} entries"
    return View(title, [_finding(result)], summary, list(_sections(result)))


def _finding(result: TrainResult) -> str:
    sizing, corpus = result.sizing, result.corpus
    reason = {
        "plateau": f"the smallest size whose Zipf fit is within {sizing.tolerance:g} of the best",
        "paper": "the last size at which the Zipf fit still improved",
        "user": "as asked",
        "corpus": "all that the corpus gives",
    }[sizing.chosen_by]
    finding = f"{result.vocab_size:,} entries: {reason}."
    if sizing.plateau_start is not None:
        finding += f" The plateau runs from {sizing.plateau_start:,} to {sizing.plateau_end:,}."
    kind = {"dna": "DNA", "smiles": "SMILES"}.get(result.domain, f"text, pattern {result.pattern}")
    sample = f", sampled from {byte_size(corpus.sampled_from_bytes)}" if corpus.sampled_from_bytes else ""
    return (
        f"{finding} Trained on {count_of(corpus.documents, 'document')} ({byte_size(corpus.bytes)} of {kind}{sample})."
    )


def _figures(point: SizePoint) -> list[str]:
    numbers = figure(point.r2, ".4f"), figure(point.slope), figure(point.bytes_per_token), figure(point.renyi, ".3f")
    return [f"{point.size:,}", *numbers, f"{point.rare_share:.0%}"]


def _opinions(result: TrainResult) -> dict[str, int]:
    sizing = result.sizing
    stop = f"stops at {sizing.paper_stop:,}" if sizing.paper_stop else "never stops"
    opinions = {
        "plateau rule": sizing.plateau_start,
        f"paper's rule ({stop})": sizing.paper_size,
        "scaling law": sizing.scaling_law_size,
    }
    return {name: size for name, size in opinions.items() if size is not None}


def _comparison(result: TrainResult) -> Table:
    points = {point.size: point for point in result.curve}
    sizes = {"written": result.vocab_size, **_opinions(result)}
    if result.sizing.chosen_by == "plateau":
        del sizes["plateau rule"]
    if result.sizing.largest_size > result.vocab_size:
        sizes["largest trained"] = result.sizing.largest_size
    rows = [
        [name, *(_figures(points[size]) if size in points else [f"{size:,}", *"-" * (len(_HEAD) - 1)])]
        for name, size in sizes.items()
    ]
    return Table(("", *_HEAD), rows)


def _sections(result: TrainResult) -> Iterator[Section]:
    yield Section(
        "Zipf fit at every size",
        [
            Chart("R² against vocabulary size, with the pick marked", partial(_draw_curve, result)),
            "R² says how nearly token counts fall on a straight line against their rank, both on log scales. He, Zeng "
            "and Jiang (2025) found that their models did best at about the size where it stops rising.",
        ],
    )
    if result.rank_frequency:
        chart = Chart("Token count against rank at several sizes", partial(_draw_ranks, result), height=2.7)
        yield Section("Rank and frequency", [chart])
    if result.samples:
        samples = []
        for one in result.samples:
            label = f"{one.size:,} entries" + " (written)" * (one.size == result.vocab_size)
            samples.append(Tokens(f"{label}: {count_of(sum(one.tokens), 'token')}", one.pieces, one.tokens))
        yield Section("One text at several sizes", samples)
    costs = [Chart("Bytes per token, Rényi efficiency and rare entries", partial(_draw_costs, result), height=2.6)]
    if result.evals:
        costs.append(Chart("Fertility of the held-out texts", partial(_draw_fertility, result), height=3))
    yield Section("What a larger size buys, and what it costs", costs)
    names = [one.name for one in result.evals]
    rows = [[*_figures(point), *(f"{point.fertility[name]:.3f}" for name in names)] for point in result.curve]
    yield Section("The curve in figures", [Table((*_HEAD, *names), rows, left=0)], folded=True)


def _plot(axes: Any, result: TrainResult, values: list[float | None], label: str | None = None) -> None:
    shown = [math.nan if value is None else value for value in values]
    axes.plot([point.size for point in result.curve], shown, label=label)
    axes.axvline(result.vocab_size, color="#1d2630", linewidth=0.8)
    axes.xaxis.set_major_formatter(lambda size, _: short(size))
    axes.set_xlabel("vocabulary size")


def _draw_curve(result: TrainResult, canvas: "Figure") -> None:
    axes, sizing = canvas.subplots(), result.sizing
    _plot(axes, result, [point.r2 for point in result.curve])
    if sizing.plateau_start is not None and sizing.plateau_end is not None:
        axes.axvspan(sizing.plateau_start, sizing.plateau_end, color=PALETTE[2], alpha=0.13, lw=0, label="plateau")
    others = {name: size for name, size in _opinions(result).items() if name != "plateau rule"}
    for (name, size), colour in zip(others.items(), (PALETTE[1], PALETTE[3]), strict=False):
        if size <= 2 * sizing.largest_size:
            axes.axvline(size, color=colour, linestyle="--", linewidth=1, label=f"{name.split(' (')[0]}: {size:,}")
    if result.chosen.r2 is not None:
        axes.plot(result.vocab_size, result.chosen.r2, "o", color="#1d2630", label=f"written: {result.vocab_size:,}")
        axes.legend(loc="best", frameon=True, edgecolor="none")
    axes.set_ylabel("R²")


def _draw_ranks(result: TrainResult, canvas: "Figure") -> None:
    panels = canvas.subplots(1, len(result.rank_frequency), sharey=True, squeeze=False)[0]
    for axes, plot in zip(panels, result.rank_frequency, strict=True):
        ends = plot.ranks[0], plot.ranks[-1]
        axes.loglog(plot.ranks, plot.counts)
        axes.loglog(ends, [math.exp(plot.intercept) * rank**plot.slope for rank in ends], "--", linewidth=1)
        axes.set(title=f"{plot.size:,} entries, R² {plot.r2:.3f}", xlabel="rank")
        axes.minorticks_off()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda value, _: short(value))
    panels[0].set_ylabel("count")


def _draw_costs(result: TrainResult, canvas: "Figure") -> None:
    series: dict[str, list[float | None]] = {
        "bytes per token": [point.bytes_per_token for point in result.curve],
        "Rényi efficiency": [point.renyi for point in result.curve],
        f"% of entries seen under {RARE} times": [100 * point.rare_share for point in result.curve],
    }
    for axes, (title, values) in zip(canvas.subplots(1, 3), series.items(), strict=True):
        _plot(axes, result, values)
        axes.set_title(title)


def _draw_fertility(result: TrainResult, canvas: "Figure") -> None:
    units = sorted({one.per for one in result.evals}, reverse=True)
    for axes, per in zip(canvas.subplots(1, len(units), squeeze=False)[0], units, strict=True):
        names = [one.name for one in result.evals if one.per == per]
        for name in names:
            _plot(axes, result, [point.fertility[name] for point in result.curve], f" {printable(name)}")
        axes.set(title=f"held-out tokens {per_unit(per)}", ylim=(0, None))
        if len(names) <= _MOST_LINES:
            axes.legend()

"""The view of `audit`."""

import textwrap
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from vocabsmith.languages.auditing.diagnosis import DATA, FINE, LOSSY, PATTERN
from vocabsmith.languages.auditing.result import AuditResult, AuditRow
from vocabsmith.metrics.units import per_unit
from vocabsmith.report.blocks import PALETTE, Block, Chart, Section, Table, View, figure, label, with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORDS = {LOSSY: "lossy", PATTERN: "held up by the pattern", DATA: "short of data", FINE: "fine"}
_FINDINGS = 2


def view(result: AuditResult) -> View:
    summary: list[Block] = [_tokenizers(result), _overview(result)]
    remedies = Counter((row.tokenizer, row.remedy) for row in result.rows if row.remedy)
    if remedies:
        rows = [(name, str(count), str(remedy)) for (name, remedy), count in remedies.items()]
        summary.append(Table(("to mend", "texts", "run, with CORPUS in their language"), rows, prose=1))
    size = {
        "width": min(
            1.4 + 0.08 * max(15, *(len(label(one.name)) for one in result.texts)) + 1.5 * len(result.tokenizers), 9.6
        ),
        "height": 1.2 + 0.25 * len(result.texts),
    }
    charts = [
        Section(
            "Texts by tokenizers",
            [_heat_caption(result), Chart("A heat map of texts by tokenizers", partial(_draw_heat, result), **size)],
        ),
        Section(
            "Floor against fertility",
            [
                "A point near the dashed line is at its floor: only another pattern can lower it. One far above "
                "it would gain from more data. Crosses lose text.",
                Chart("Each row's floor against its fertility", partial(_draw_floors, result), height=3.9),
            ],
        ),
    ]
    details = [
        Section("Every figure, with 95% intervals", [_details(result)], folded=True),
        Section(
            "Every diagnosis",
            [row.explanation + f" Mend: {row.remedy}" * bool(row.remedy) for row in result.rows],
            folded=True,
        ),
    ]
    examples = [
        (facts.name, check.name, "  ".join(check.examples) or f"skipped: {check.detail}")
        for facts in result.tokenizers
        for check in facts.checks
        if check.status != "pass"
    ]
    if examples:
        details.append(
            Section("What the checks found", [Table(("tokenizer", "check", "examples"), examples, left=3)], folded=True)
        )
    return View("What each tokenizer costs", _findings(result), summary, details, pictures=charts)


def _findings(result: AuditResult) -> list[str]:
    """The worst row of each diagnosis, the pattern's first."""
    by_cost = sorted(result.rows, key=lambda row: (row.per != "word", -row.fertility))
    worst = [next((row for row in by_cost if row.diagnosis == diagnosis), None) for diagnosis in (PATTERN, DATA, LOSSY)]
    return [row.explanation for row in worst if row][:_FINDINGS] or [by_cost[0].explanation]


def _tokenizers(result: AuditResult) -> Table:
    rows = []
    for one in result.tokenizers:
        failed = "; ".join(f"{check.name}: {check.detail}" for check in one.checks if check.status == "fail")
        skipped = sum(check.status == "skipped" for check in one.checks)
        passed = f"{len(one.checks) - skipped} passed" + f", {skipped} skipped" * bool(skipped)
        rows.append(
            (
                one.name,
                one.model_type,
                one.word_class,
                f"{one.vocab_size:,}",
                failed or (passed if one.checks else "not run"),
            )
        )
    return Table(("tokenizer", "model", "word class", "size", "checks"), rows, left=3, prose=1)


def _diagnosis(row: AuditRow) -> str:
    lost = f" ({row.lost_characters:,} lost, {row.unknown_tokens:,} unknown)" * (not row.lossless)
    return ", ".join(_WORDS[problem] + lost * (problem == LOSSY) for problem in row.problems or (FINE,))


def _overview(result: AuditResult) -> Table:
    units = " or ".join(sorted({row.unit for row in result.rows if row.unit}))
    rows = [
        (
            row.tokenizer,
            row.text,
            row.per.replace("_", " "),
            *map(figure, (row.fertility, row.floor, row.marks_floor, row.bytes_per_token)),
            *[figure(row.cost)] * bool(result.reference),
            *[figure(row.inside_units, ".1%")] * bool(units),
            _diagnosis(row),
        )
        for row in result.rows
    ]
    cost = [f"× {result.reference}"] * bool(result.reference)
    head = (
        "tokenizer",
        "text",
        "per",
        "tokens",
        "floor",
        "`marks` floor",
        "bytes/token",
        *cost,
        *[f"cuts in {units}"] * bool(units),
        "diagnosis",
    )
    return Table(head, rows, left=3, prose=1)


def _details(result: AuditResult) -> Table:
    rows = [
        (
            row.tokenizer,
            row.text,
            with_interval(row.fertility, row.fertility_interval),
            with_interval(row.floor, row.floor_interval),
            with_interval(row.above_floor, row.above_floor_interval, "+.0%"),
            with_interval(row.bytes_per_token, row.bytes_per_token_interval),
            with_interval(row.cost, row.cost_interval),
            figure(row.r2, ".3f"),
            figure(row.renyi, ".3f"),
        )
        for row in result.rows
    ]
    return Table(
        ("tokenizer", "text", "fertility", "floor", "above it", "bytes/token", "cost", "R²", "Rényi"), rows, left=2
    )


def _by_cost(result: AuditResult) -> bool:
    return all(row.cost for row in result.rows)


def _heat_caption(result: AuditResult) -> str:
    figures = f"Tokens as a multiple of {result.reference}'s" if _by_cost(result) else "Tokens per 10 bytes of text"
    return f"{figures}. P: held up by the pattern. D: short of data. L: lossy."


def _draw_heat(result: AuditResult, canvas: "Figure") -> None:
    from matplotlib.colors import LogNorm

    by_cost, shape = _by_cost(result), (len(result.tokenizers), len(result.texts))
    values = np.reshape([row.cost if by_cost else 10 / (row.bytes_per_token or np.inf) for row in result.rows], shape).T
    scale = LogNorm(1, max(values.max(), 4), clip=True)
    axes = canvas.subplots()
    axes.pcolormesh(np.maximum(values, 1), cmap="YlOrRd", norm=scale, edgecolors="white", linewidth=0.5)
    for index, row in enumerate(result.rows):
        across, down = divmod(index, shape[1])
        value, letters = (
            values[down, across],
            "".join({PATTERN: "P", DATA: "D", LOSSY: "L"}[one] for one in row.problems),
        )
        colour = "white" if scale(max(value, 1)) > 0.6 else "#1d2630"
        axes.text(across + 0.5, down + 0.5, f"{value:.2f} {letters}".strip(), ha="center", va="center", color=colour)
    names = [textwrap.fill(label(one.name).replace("/", "/ "), 22).replace("/ ", "/") for one in result.tokenizers]
    axes.set_xticks(np.arange(shape[0]) + 0.5, names, rotation=30 * (shape[0] > 5), fontsize=8)
    axes.set_yticks(np.arange(shape[1]) + 0.5, [label(one.name) for one in result.texts])
    axes.tick_params(top=False, bottom=False, left=False, labeltop=True, labelbottom=False)
    axes.invert_yaxis()
    axes.grid(False)
    axes.spines[:].set_visible(False)


def _draw_floors(result: AuditResult, canvas: "Figure") -> None:
    units = sorted({row.per for row in result.rows}, reverse=True)
    for axes, per in zip(canvas.subplots(1, len(units), squeeze=False)[0], units, strict=True):
        rows = [row for row in result.rows if row.per == per]
        for index, facts in enumerate(result.tokenizers):
            colour = PALETTE[index % len(PALETTE)]
            for lossless, marker in ((True, "o"), (False, "x")):
                mine = [row for row in rows if row.tokenizer == facts.name and row.lossless == lossless]
                legend = f" {label(facts.name)}" if lossless and per == units[0] else None
                axes.plot(
                    [row.floor for row in mine],
                    [row.fertility for row in mine],
                    marker,
                    color=colour,
                    ms=4.5,
                    label=legend,
                )
        highest = max(rows, key=lambda row: row.fertility)
        axes.annotate(
            label(highest.text), (highest.floor, highest.fertility), (-5, 3), textcoords="offset points", ha="right"
        )
        axes.axline((0, 0), slope=1, color="#66707a", linestyle="--", linewidth=1)
        axes.set(xlabel="floor", ylabel="fertility", title=f"tokens {per_unit(per)}", xlim=(0, None), ylim=(0, None))
    canvas.legend(loc="outside lower center", ncols=min(len(result.tokenizers), 4))

"""The view of `adapt`."""

import statistics
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from vocabsmith.common.printable import count_of
from vocabsmith.model.result import AdaptResult
from vocabsmith.report.blocks import Chart, Section, Table, View
from vocabsmith.report.readings import reading_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED = 1000


def view(result: AdaptResult) -> View:
    counts = [row.trained for row in result.rows]
    findings = [
        f"{result.model} has {count_of(len(counts), 'new token')}. Their {result.trained_parameters:,} parameters were "
        f"trained by {result.recipe} for {count_of(result.steps, 'step')} on {count_of(result.tokens, 'token')}, and "
        "every other weight is the base's.",
        f"A row was trained {statistics.median_low(counts):,} times at the median, {min(counts):,} at the least and "
        f"{max(counts):,} at the most. Run `vocabsmith gate` to see whether the model is still good.",
    ]
    data = Table(
        ("data", "role", "texts", "held out", "windows"),
        [(one.name, one.role, f"{one.texts:,}", f"{one.held_out:,}", f"{one.windows:,}") for one in result.data],
        left=2,
    )
    rows = Table(
        ("id", "pieces", "times trained", "token"),
        [
            (str(row.id), str(len(row.pieces)), f"{row.trained:,}", row.text)
            for row in sorted(result.rows, key=lambda row: row.trained)[:_LISTED]
        ],
        left=0,
        prose=1,
        verbatim=True,
    )
    sections = [
        Section(
            "Training", [Chart("The loss at each step, and how often each row was trained", partial(_draw, result))]
        ),
        Section("The least trained rows" if len(counts) > _LISTED else "Every row", [rows]),
    ]
    return View(f"{result.model} with {result.patch}", findings, [data, *reading_lines(result.files)], sections)


def _draw(result: AdaptResult, canvas: "Figure") -> None:
    left, right = canvas.subplots(1, 2)
    if result.losses:
        parts = np.array_split(np.array(result.losses), min(len(result.losses), 40))
        left.plot(np.cumsum(list(map(len, parts))), [part.mean() for part in parts], "o-", ms=3)
    left.set(xlabel="step", ylabel="loss per token")
    right.plot(np.arange(len(result.rows)) + 1, sorted((row.trained for row in result.rows), reverse=True))
    right.set(xlabel="new rows, the most trained first", ylabel="times trained", yscale="symlog")
    right.set_ylim(bottom=0)

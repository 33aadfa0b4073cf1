"""The part of `replay`'s view that shows what each patch saves by day."""

import datetime
from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of
from vocabsmith.report.blocks import Block, Chart, Section, Table, label
from vocabsmith.traffic.mining.result import Day, ReplayResult, Saving
from vocabsmith.traffic.mining.savings import saving_in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DAYS_IN_SUMMARY = 7


def summary(result: ReplayResult) -> list[Block]:
    """Return the last few days, for the terminal too."""
    if not result.days:
        return []
    title = (
        "day" if len(result.days) <= _DAYS_IN_SUMMARY else f"the last {_DAYS_IN_SUMMARY} of {len(result.days):,} days"
    )
    return [_table(result, result.days[-_DAYS_IN_SUMMARY:], title), _scope(result)]


def sections(result: ReplayResult) -> list[Section]:
    """Return the chart, and every day if the summary has only some."""
    if not result.days:
        return []
    blocks: list[Block] = [Chart("Fresh tokens saved on each day", partial(_draw, result), height=3)]
    if len(result.days) > _DAYS_IN_SUMMARY:
        blocks.append(_table(result, result.days, "day"))
    return [Section("The saving by day", blocks)]


def _table(result: ReplayResult, days: tuple[Day, ...], title: str) -> Table:
    rows = [
        [day.date, f"{day.conversations:,}", f"{day.fresh_tokens:,}", *map(saving_in_words, day.patch_savings)]
        for day in days
    ]
    return Table([title, "conversations", "fresh tokens", *(patch.name for patch in result.arms[1:])], rows)


def _scope(result: ReplayResult) -> str:
    scope = "Days are in UTC, and their figures are an ordinary server's."
    if undated := result.requests - sum(day.requests for day in result.days):
        scope += f" They leave out {count_of(undated, 'request')} without a date."
    return scope


def draw_savings(axes: "Axes", places: list[int], savings: list[Saving]) -> None:
    """Draw some savings in percent as a line, with their intervals as a band."""
    bounds = [saving.interval or (saving.share, saving.share) for saving in savings]
    axes.plot(places, [100 * saving.share for saving in savings], "o-", ms=4)
    axes.fill_between(places, [100 * low for low, _ in bounds], [100 * high for _, high in bounds], alpha=0.15, lw=0)


def _draw(result: ReplayResult, canvas: "Figure") -> None:
    """Draw each patch's saving on each day."""
    axes = canvas.subplots()
    numbers = [datetime.date.fromisoformat(day.date).toordinal() for day in result.days]
    for index in range(len(result.arms) - 1):
        draw_savings(axes, numbers, [day.patch_savings[index] for day in result.days])
    axes.legend(list(axes.lines), [label(patch.name) for patch in result.arms[1:]])
    axes.axhline(0, color="grey", lw=0.5)
    ticks = range(numbers[0], numbers[-1] + 1, (numbers[-1] - numbers[0]) // _DAYS_IN_SUMMARY + 1)
    axes.set_xticks(ticks, [datetime.date.fromordinal(tick).isoformat() for tick in ticks])
    axes.set(ylabel="% of fresh tokens saved")

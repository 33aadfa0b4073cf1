"""The parts of a view. A result's module in this package lays them out; the terminal and the page draw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vocabsmith.common.printable import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_LABEL = 44
PALETTE = ("#1f6fb5", "#d9730d", "#2e8b57", "#8e5bb5", "#c23b4b", "#3a9ea5", "#8a6d3b", "#66707a")


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1  # How many leading columns are words. The rest are figures, set to the right.
    prose: int = 0  # How many last columns are words.
    verbatim: bool = False  # Spaces matter in the last column.

    def is_figure(self, column: int) -> bool:
        return self.left <= column < len(self.head) - self.prose


@dataclass(frozen=True)
class Chart:
    description: str
    draw: Callable[["Figure"], None]
    width: float = 9.6
    height: float = 3.4


@dataclass(frozen=True)
class Tokens:
    """A text in pieces, each with the number of tokens that it takes."""

    label: str
    pieces: Sequence[str]
    tokens: Sequence[int]


Block = str | Table | Chart | Tokens


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True)
class View:
    title: str
    findings: Sequence[str]
    summary: Sequence[Block]  # Both views show this.
    sections: Sequence[Section] = ()  # Only the page shows these, after the summary,
    pictures: Sequence[Section] = ()  # and these before it.


def figure(value: float | None, form: str = ",.2f") -> str:
    return "-" if value is None else format(value, form)


def label(name: str) -> str:
    """A user's name for a chart, where a long one would crowd out the picture."""
    shown = printable(name)
    return (
        shown if len(shown) <= _LONGEST_LABEL else f"{shown[: _LONGEST_LABEL // 2]}…{shown[1 - _LONGEST_LABEL // 2 :]}"
    )


def short(value: float) -> str:
    scale, letter = next((one for one in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= one[0]), (1, ""))
    return f"{value / scale:g}{letter}"


def with_interval(value: float | None, interval: tuple[float, float] | None, form: str = ",.2f") -> str:
    return figure(value, form) + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")

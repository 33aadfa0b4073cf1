"""Draw a view in the terminal. Every string passes through `printable`, so none is read as an escape."""

import itertools
import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterator

from vocabsmith.common.printable import printable
from vocabsmith.common.results import Result
from vocabsmith.report.blocks import Block, Table, Tokens
from vocabsmith.report.views import view_of

_BOLD, _DIM = "1", "2"
_COLOURS = tuple(f"30;48;5;{background}" for background in (153, 223, 151, 183))


def print_result(result: Result) -> None:
    view = view_of(result)
    for block in (*view.findings, *view.summary):
        print(*_lines(block), sep="\n", end="\n\n")


def _coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _styled(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if text and _coloured() else text


def _lines(block: Block) -> Iterator[str]:
    if isinstance(block, Table):
        yield from _table(block)
    elif isinstance(block, Tokens):
        yield printable(block.label)
        pieces = (
            _styled(printable(piece), colour) + _styled(f"×{tokens}" * (tokens != 1), _DIM)
            for piece, tokens, colour in zip(block.pieces, block.tokens, itertools.cycle(_COLOURS))
        )
        yield "  " + ("".join(pieces) if _coloured() else f"|{'|'.join(pieces)}|")
    elif isinstance(block, str):
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
        yield from textwrap.wrap(printable(block), width, break_long_words=False, break_on_hyphens=False)


def _width(text: str) -> int:
    visible = (one for one in text if unicodedata.category(one) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in visible)


def _table(table: Table) -> Iterator[str]:
    rows = [list(map(printable, row)) for row in (table.head, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = (gaps[at] + cell if table.is_figure(at) else cell + gaps[at] for at, cell in enumerate(row))
        line = "  ".join(cells).rstrip()
        yield _styled(line, _BOLD) if row is rows[0] else line

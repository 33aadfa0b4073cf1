"""Rows from CSV and TSV as people save them: any usual separator, title rows, empty rows, no header."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.fields import USUAL_NAMES, is_number, plain_name
from vocabsmith.inputs.lines import TextStream, numbered_lines

_SAMPLE_LINES = 400
_LONGEST_NAME = 64
_LONGEST_CELL = 2**31 - 1
_NEEDS_QUOTES = re.compile(r'(?:^|\t)"[^"\t,;\r\n]*(?:""|[\t,;\r\n])')
_BARE_QUOTE = re.compile(r'^(?:(?:"(?:[^"]|"")*+"|[^"\t]*+)\t)*+[^"\t]++"')  # In a cell that does not open with one.

Lines = Iterable[tuple[int, str]]
NumberedCells = tuple[int, list[str]]


def read_delimited(text: TextStream, *, tabs: bool) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row under its column names. Without a header, the names are "1", "2" and so on."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines = ((number, line.decode()) for number, line in numbered_lines(text, keep_ends=True))
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    if sample and (hint := re.fullmatch(r'"?sep=(.)"?\s*', sample[0][1], re.IGNORECASE)):  # Excel's own convention.
        separator, sample = hint[1], sample[1:]
    else:
        separator = _find_separator(sample, "\t,;|" if tabs else ",;\t|")
    quoted = separator != "\t" or _uses_quotes(sample)
    rows = _rows(itertools.chain(sample, lines), separator, quoted, text)
    head = list(itertools.islice(rows, _SAMPLE_LINES))
    if not head:
        return
    start = _first_table_row([cells for _, cells in head])
    if start:
        text.ledger.note("title row", "above a table left out", text.place(head[0][0]), start)
    first, below = head[start][1], [cells for _, cells in head[start + 1 :]]
    # A label that comes again in its column is a value, not the column's name.
    repeats = any(cell.strip() and cell == other for cells in below for cell, other in zip(first, cells, strict=False))
    if _is_header(first) and (_has_usual_name(first) or not repeats):
        if _is_second_header([cells for _, cells in head[start + 1 :]]):
            text.ledger.note("title row", "above a table left out", text.place(head[start][0]))
            start += 1
        names, start = _distinct(head[start][1]), start + 1
    else:
        names = [str(column + 1) for column in range(len(head[start][1]))]
        text.ledger.note("table", "without a header read from the first row", text.name)
    for number, cells in itertools.chain(head[start:], rows):
        if any(map(str.strip, cells[len(names) :])) or any(name.strip() for name in names[len(cells) :]):
            problem = f"has {len(cells)} cells where the table has {len(names)}"
            text.ledger.bad(text.place(number), problem, "Mend the row's separators and quotes")
        else:
            yield number, dict(zip(names, cells, strict=False))


def _rows(lines: Lines, separator: str, quoted: bool, text: TextStream | None = None) -> Iterator[NumberedCells]:
    """Yield the rows that are not empty. Without `text` to report to, stop at the first broken one."""
    lines = iter(lines)
    first = list(itertools.islice(lines, 1))
    padded = any(0 < line.count(separator) == line.count(separator + " ") for _, line in first)  # As in `id, text`.
    numbers: list[int] = []

    def feed() -> Iterator[str]:
        size = 0
        for number, line in itertools.chain(first, lines):
            if (size := size * bool(numbers) + len(line)) > limits.RECORD_BYTES and numbers:
                raise csv.Error("too long")
            numbers.append(number)
            yield line

    reader = csv.reader(
        feed(),
        delimiter=separator,
        skipinitialspace=padded,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    while True:
        numbers.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if text is None:
                return
            if (
                len(numbers) > 1 or str(error) == "too long"
            ):  # There is no telling how many rows the open quote has swallowed.
                raise VocabsmithError(
                    f"{text.place(numbers[0])}: a quote opens here, and is broken {len(numbers) - 1:,} lines on. "
                    "Mend the row."
                ) from None
            text.ledger.bad(text.place(numbers[0]), f"broken quoting ({error})", "Mend the row")
            continue
        if any(map(str.strip, cells)):
            yield numbers[0], cells


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """Return the commonest number of cells, the larger on a tie, and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))


def _find_separator(sample: Lines, separators: str) -> str:
    def fit(separator: str) -> tuple[bool, int]:
        rows = [cells for _, cells in _rows(sample, separator, separator != "\t" or _uses_quotes(sample))]
        width, agreeing = _usual_width(rows)
        if width < 2 or 2 * agreeing < len(rows):
            return False, 0
        # Prose has commas too, but no header with as many.
        return _is_header(rows[_first_table_row(rows)]), agreeing

    one_column = any(plain_name(line).strip('"') in USUAL_NAMES for _, line in itertools.islice(sample, 1))
    return separators[0] if one_column else max(separators, key=fit)


def _uses_quotes(sample: Lines) -> bool:
    """Many TSV files, GLUE's among them, do no quoting: there a cell may open a quotation and not end with it."""
    lines = [line for _, line in sample]
    try:
        width, agreeing = _usual_width(rows := [row for row in csv.reader(lines, delimiter="\t", strict=True) if row])
    except csv.Error as error:
        return "unexpected end" in str(error) and len(lines) == _SAMPLE_LINES and '""' in "".join(lines)
    quoting = [line for line in lines if line.startswith('"') or '\t"' in line]
    # A writer that quotes does so for a reason, or else everywhere.
    needed = 2 * len(quoting) > len(lines) or any(_NEEDS_QUOTES.search(line) for line in quoting)
    return (
        needed
        and width > 0
        and 2 * agreeing >= len(rows)
        and not (len(rows) == len(lines) and any(map(_BARE_QUOTE.search, lines)))
    )


def _first_table_row(rows: list[list[str]]) -> int:
    """A title is narrower than the table, or is padded to its width with empty cells."""
    width, _ = _usual_width(rows)
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    for index, cells in enumerate(rows[:20]):
        if len(cells) >= width and (filled[index] >= min(2, max(filled)) or _has_usual_name(cells)):
            return index if _is_header(cells) else 0
    return 0


def _has_usual_name(cells: list[str]) -> bool:
    return any(plain_name(cell) in USUAL_NAMES for cell in cells)


def _is_header(cells: list[str]) -> bool:
    def is_name(cell: str) -> bool:
        sentence = cell.endswith(("।", "。")) or (" " in cell and cell.endswith((".", "!", "?", "؟")))
        long = len(cells) < 8 and (len(cell) > _LONGEST_NAME or len(cell.split()) > 4)
        return not is_number(cell) and (_has_usual_name(cells) or not (sentence or long))

    return all(is_name(cell.strip()) for cell in cells)


def _is_second_header(rows: list[list[str]]) -> bool:
    """Whether the first of the rows under a header has only names, two of them above columns of numbers."""
    if len(rows) < 3 or not all(map(str.strip, rows[0])) or not _is_header(rows[0]):
        return False
    numeric = [all(map(is_number, column)) for column in zip(*rows[1:], strict=False)]
    return sum(numeric) >= 2 and not any(cell.strip().lower() in ("na", "n/a", "-", "?") for cell in rows[0])


def _distinct(names: list[str]) -> list[str]:
    """An empty name stays blank, so that a row may lack its cell."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in map(str.strip, names):
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}.{seen[name]}" if name else " " * seen[name])
    return distinct

"""Find a table's header in its first rows, which may also hold a title, a second header, or no header at all."""

from collections import Counter
from collections.abc import Sequence

from vocabsmith.inputs.fields import USUAL_NAMES, is_number, plain_name

_MOST_TITLE_ROWS = 20
_LONGEST_NAME = 64
_MOST_WORDS_IN_A_NAME = 4
_WIDE_TABLE = 8  # Columns. In such a table, a survey's or a benchmark's, names may be long.
_MISSING_VALUES = ("na", "n/a", "-", "?")

Cells = list[str]


def usual_width(rows: Sequence[Cells]) -> tuple[int, int]:
    """Return the commonest number of cells, the larger on a tie, and how many rows have it."""
    rows_by_width = Counter(map(len, rows))
    width = max(rows_by_width, key=lambda width: (rows_by_width[width], width), default=0)
    return width, rows_by_width[width]


def count_title_rows(rows: Sequence[Cells]) -> int:
    """Count the rows above the header. A title is narrower than the table, or is padded to its width with empty cells.

    A table without a header has no title, since that could not be told from a row of data.
    """
    width, _ = usual_width(rows)
    filled_cells = [sum(1 for cell in cells if cell.strip()) for cells in rows]
    enough = min(2, max(filled_cells))
    for index, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        if len(cells) >= width and (filled_cells[index] >= enough or _has_usual_name(cells)):
            return index if could_be_header(cells) else 0
    return 0


def could_be_header(cells: Cells) -> bool:
    """Whether every cell could be a column's name. No number could, and prose only beside a name such as `text`."""
    names = [cell.strip() for cell in cells]
    if any(map(is_number, names)):
        return False
    if _has_usual_name(names):
        return True
    if any(map(_is_sentence, names)):
        return False
    return len(names) >= _WIDE_TABLE or not any(map(_is_long, names))


def starts_with_header(rows: Sequence[Cells]) -> bool:
    """Whether the first row is a header. A label that comes again in its column is a value, not the column's name."""
    first, *below = rows
    if not could_be_header(first):
        return False
    if _has_usual_name(first):
        return True
    for cells in below:
        if any(name.strip() and name == cell for name, cell in zip(first, cells, strict=False)):
            return False
    return True


def starts_with_second_header(rows: Sequence[Cells]) -> bool:
    """Whether the first of the rows under a header has only names, two of them above columns of numbers."""
    if len(rows) < 3:
        return False
    first, *below = rows
    names = [cell.strip().lower() for cell in first]
    if not all(names) or any(name in _MISSING_VALUES for name in names) or not could_be_header(first):
        return False
    numeric_columns = [column for column in zip(*below, strict=False) if all(map(is_number, column))]
    return len(numeric_columns) >= 2


def distinct_names(header: Cells) -> list[str]:
    """Return the columns' names, told apart: `a, a` gives `a, a.2`."""
    uses: Counter[str] = Counter()
    names = []
    for name in map(str.strip, header):
        uses[name] += 1
        if uses[name] == 1:
            names.append(name)
        elif name:
            names.append(f"{name}.{uses[name]}")
        else:
            names.append(" " * uses[name])  # An empty name stays blank, so that a row may lack its cell.
    return names


def _has_usual_name(cells: Cells) -> bool:
    return any(plain_name(cell) in USUAL_NAMES for cell in cells)


def _is_sentence(cell: str) -> bool:
    """Whether a cell ends as a sentence does. "No." and "Valid?" are names, so those signs need a second word."""
    return cell.endswith(("।", "。")) or (" " in cell and cell.endswith((".", "!", "?", "؟")))


def _is_long(cell: str) -> bool:
    return len(cell) > _LONGEST_NAME or len(cell.split()) > _MOST_WORDS_IN_A_NAME

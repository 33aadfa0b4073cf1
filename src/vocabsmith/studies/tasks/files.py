"""A task's files to rows of text: tables, and translations that run line by line."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import plain_name, whole_characters
from vocabsmith.inputs.formats import FORMAT_OF_SUFFIX, split_name
from vocabsmith.inputs.lines import TextStream, numbered_lines
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.inputs.reader import format_of, read_records
from vocabsmith.inputs.sources import Source, find_sources
from vocabsmith.inputs.streams import open_content
from vocabsmith.studies.tasks.task import Columns

_TOTALS = ("total", "totals", "grand total", "sum")


class TaskRow(NamedTuple):
    place: str
    texts: tuple[str, ...]
    labels: tuple[str, ...]


def find_split(folder: str, names: Sequence[str]) -> list[str]:
    """The files of the first of these splits that the folder has, such as `dev.tsv` or `dev-00000-of-00001.parquet`."""
    for name in names:
        found = [
            (suffix, os.path.join(folder, file))
            for file in sorted(os.listdir(folder))
            for stem, suffix in [split_name(file)]
            if re.fullmatch(rf"{name}(-\d+-of-\d+.*)?", stem.lower()) and suffix in FORMAT_OF_SUFFIX
        ]
        if len(found) > 1 and "-of-" not in os.path.basename(found[0][1]):
            raise VocabsmithError(f"{folder}: has several {name} files. Name the files with `train` and `test`.")
        if found:
            return [path for _, path in found]
    raise VocabsmithError(
        f"{folder}: has no {names[0]} file, such as {names[0]}.tsv. Name the files with `train` and `test`."
    )


def read_table(
    places: Sequence[str], layouts: Sequence[Columns], options: ReadOptions, ledger: Ledger
) -> tuple[Columns, list[TaskRow]]:
    """Also return the columns that were taken. Their names match in any case."""
    rows, columns = [], None
    for source in find_sources(places, []):
        for place, record in _records(source, options, ledger):
            if not isinstance(record, Mapping):
                ledger.bad(place, f"holds {type(record).__name__} where a row should be", "Mend it")
                continue
            columns = columns or _choose(source.name, list(record), layouts)
            cells = {plain_name(name): value for name, value in record.items()}
            if lacking := [name for name in columns.texts if plain_name(name) not in cells]:
                ledger.bad(place, f"has no column {lacking[0]!r}", "Mend it")
                continue
            texts, labels = (
                tuple(_cell(cells.get(plain_name(name)), ledger, place) for name in names)
                for names in (columns.texts, columns.labels)
            )
            rows.append(TaskRow(place, texts, labels))
    if rows and rows[-1].texts[0].lower().rstrip(":") in _TOTALS:
        ledger.note("row", "of totals left out", rows.pop().place)
    if columns is None:
        raise VocabsmithError(f"{places[0]}: holds no rows. Give a table with a text and a label in each.")
    return columns, rows


def _records(source: Source, options: ReadOptions, ledger: Ledger) -> Iterator[tuple[str, Any]]:
    with open_content(source) as content:
        form = format_of(source, content, options)
        if form not in ("parquet", "jsonl", "json", "csv", "tsv", "text"):
            raise VocabsmithError(f"{source.name}: is no table. Save it as CSV, TSV, JSON Lines or Parquet.")
        text = TextStream(source.name, content.text_blocks(options.encoding), ledger)
        for number, record in read_records(content, text, "tsv" if form == "text" else form):
            yield f"{source.name}, {'row' if form == 'parquet' else 'line'} {number:,}", record


def _choose(file: str, present: Sequence[str], layouts: Sequence[Columns]) -> Columns:
    names = [plain_name(name) for name in present]
    for one in layouts:
        if all(plain_name(name) in names for name in (*one.texts, *one.labels)):
            taken = {plain_name(name) for name in (*one.texts, *one.ignored, "")}
            if labels := one.labels or tuple(name for name in present if plain_name(name) not in taken):
                return Columns(one.texts, labels)
    lacking = [name for name in (*layouts[0].texts, *layouts[0].labels) if plain_name(name) not in names]
    raise VocabsmithError(
        f"{file}: has no column {repr(lacking[0]) if lacking else 'of labels'}. "
        f"Give the task `text` and `label` from: {', '.join(map(repr, present[:20]))}."
    )


def _cell(value: Any, ledger: Ledger, place: str) -> str:
    if isinstance(value, list | dict):
        raise VocabsmithError(f"{place}: holds a {type(value).__name__} where one value should be. Give each a column.")
    return "" if value is None else whole_characters(str(value), ledger, place).decode().strip()


def read_parallel(places: Sequence[str], options: ReadOptions) -> list[TaskRow]:
    """Line n of the first file is translated by line n of the second, so blank lines count here."""
    sources, targets = (_lines(place, options) for place in places)
    if len(sources) != len(targets):
        raise VocabsmithError(
            f"{places[0]}: has {len(sources):,} lines, and {places[1]} has {len(targets):,}. Align them line by line."
        )
    pairs = enumerate(zip(sources, targets, strict=True), 1)
    return [
        TaskRow(f"{places[0]}, line {number:,}", (one,), (other,)) for number, (one, other) in pairs if one or other
    ]


def _lines(place: str, options: ReadOptions) -> list[str]:
    lines = []
    for source in find_sources([place], []):
        with open_content(source) as content:
            if format_of(source, content, options) in (None, "parquet"):
                raise VocabsmithError(f"{source.name}: is binary, not text. Give a file with one sentence a line.")
            try:  # No line may be skipped, or every later one would meet the wrong translation.
                text = TextStream(source.name, content.text_blocks(options.encoding), Ledger(skip_bad=False))
                lines += [line.decode().strip() for _, line in numbered_lines(text)]
            except VocabsmithError as error:
                raise VocabsmithError(str(error).replace(", or pass --skip-bad", "")) from None
    while lines and not lines[-1]:
        lines.pop()
    return lines

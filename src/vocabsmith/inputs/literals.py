"""A list of literals from another tool."""

import os
from collections.abc import Iterable
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.json_records import read_json
from vocabsmith.inputs.lines import TextStream, numbered_lines
from vocabsmith.inputs.sources import find_sources
from vocabsmith.inputs.streams import open_content


def read_literals(literals: PathLike | Iterable[str]) -> list[str]:
    """Return the literals in a file or an iterable, each once."""
    if isinstance(literals, str | os.PathLike):
        entries = _read_entries(literals)
    else:
        entries = [(f"literal {number:,}", value) for number, value in enumerate(literals, 1)]
    for place, value in entries:
        if not isinstance(value, str):
            raise VocabsmithError(f"{place}: is {type(value).__name__}, not a string. Give a plain list of strings.")
    if not entries:
        raise VocabsmithError("--literals has none. Give at least one.")
    return list(dict.fromkeys(value for _, value in entries))


def _read_entries(path: PathLike) -> list[tuple[str, Any]]:
    """Return a file's values, each after its place: JSON in `.json` or `.jsonl`, and else lines, spaces and all."""
    source = find_sources([path], [])[0]
    with open_content(source) as content:
        text = TextStream(source.name, content.text_blocks(None), Ledger(skip_bad=False))
        if source.suffix in (".json", ".jsonl"):
            return [(text.place(number), value) for number, value in read_json(text)]
        return [(text.place(number), line.decode()) for number, line in numbered_lines(text) if line]

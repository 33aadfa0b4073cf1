"""A list of literals from another tool."""

import os
from collections.abc import Iterable

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.json_records import read_json
from vocabsmith.inputs.lines import TextStream, numbered_lines
from vocabsmith.inputs.sources import find_sources
from vocabsmith.inputs.streams import open_content


def read_literals(literals: PathLike | Iterable[str]) -> list[str]:
    """A `.json` or `.jsonl` file holds JSON strings. In any other file each line is a literal, spaces and all."""
    if isinstance(literals, str | os.PathLike):
        source = find_sources([literals], [])[0]
        with open_content(source) as content:
            text = TextStream(source.name, content.text_blocks(None), Ledger(skip_bad=False))
            lines = ((number, line.decode()) for number, line in numbered_lines(text) if line)
            found = [
                (text.place(number), value)
                for number, value in (read_json(text) if source.suffix in (".json", ".jsonl") else lines)
            ]
    else:
        found = [(f"literal {number:,}", value) for number, value in enumerate(literals, 1)]
    for place, value in found:
        if not isinstance(value, str):
            raise VocabsmithError(f"{place}: is {type(value).__name__}, not a string. Give a plain list of strings.")
    if not found:
        raise VocabsmithError("--literals has none. Give at least one.")
    return list(dict.fromkeys(value for _, value in found))

"""Records from JSON Lines and JSON, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.lines import TextStream, line_ends, numbered_lines, pieces
from vocabsmith.native.utf8 import valid_length

_SPACE = re.compile(r"\s*")


def _reason(error: Exception) -> str:
    message = error.msg if isinstance(error, json.JSONDecodeError) else "nested too deeply, or a number too long"
    return f"not valid JSON ({message.removesuffix(' at').removesuffix(' starting').lower()})"


def read_json_lines(text: TextStream) -> Iterator[tuple[int, Any]]:
    for number, line in numbered_lines(text):
        try:
            yield number, orjson.loads(line)
        except orjson.JSONDecodeError:
            if not line.strip():
                continue
            try:  # Python's parser takes what Python writes and orjson refuses: NaN and half characters.
                yield number, json.loads(line.decode())
            except (ValueError, RecursionError) as error:
                text.ledger.bad(text.place(number), _reason(error), "Mend the line")


def read_json(text: TextStream) -> Iterator[tuple[int, Any]]:
    """Yield the items of a top-level array, which is streamed, or each top-level value."""
    cursor = _Cursor(text)
    try:
        while cursor.peek():
            if not cursor.take("["):
                yield cursor.value()
                continue
            closed = cursor.take("]")
            while not closed:
                yield cursor.value()
                closed = cursor.take("]")
                if not closed and not cursor.take(","):
                    raise json.JSONDecodeError("Expecting ',' or ']'", cursor.buffer, cursor.at)
    except (ValueError, RecursionError) as error:
        # There is no next record to go on from, so --skip-bad would drop an unknown amount.
        line = cursor.line + cursor.buffer.count("\n", cursor.at, getattr(error, "pos", cursor.at))
        raise VocabsmithError(
            f"{text.place(line)}: {_reason(error)}. Mend the file. If it has one record a line, "
            "--format jsonl --skip-bad leaves out the bad ones."
        ) from None


def unwrap(records: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Where a file is one object around one list of objects, as in `{"data": [...]}`, yield those."""
    head = [record for _, record in zip(range(2), records, strict=False)]
    if len(head) == 1 and isinstance(head[0][1], dict):
        line, wrapper = head[0]
        lists = [value for value in wrapper.values() if isinstance(value, list) and value]
        if len(lists) == 1 and all(isinstance(item, dict) for item in lists[0]) and "text" not in wrapper:
            head = [(line, item) for item in lists[0]]
    yield from head
    yield from records


class _Cursor:
    def __init__(self, text: TextStream) -> None:
        self._text, self._pieces = text, pieces(text.blocks)
        self._decode = json.JSONDecoder().raw_decode
        self._lines_read = 0
        self.buffer, self.at, self.line = "", 0, 1

    def _read_more(self) -> bool:
        """At least double what is waiting, so that a long value is parsed only a few times."""
        parts = [self.buffer[self.at :]]
        if len(parts[0]) > limits.RECORD_BYTES:
            raise VocabsmithError(
                f"{self._text.place(self.line)}: the value that starts here is {limits.over(limits.RECORD_BYTES)}. "
                "Save its records as JSON Lines, or as one array."
            )
        wanted = min(len(parts[0]), limits.RECORD_BYTES - len(parts[0]))
        while wanted >= 0 and (piece := next(self._pieces, None)):
            if (valid := valid_length(piece)) < len(piece):
                place = self._text.place(self._lines_read + line_ends(piece[:valid]) + 1)
                raise VocabsmithError(f"{place}: has bytes that are not valid in the encoding. Pass --encoding.")
            self._lines_read += line_ends(piece)
            parts.append(piece.decode())
            wanted -= len(piece)
        if len(parts) > 1:
            self.buffer, self.at = "".join(parts), 0
        return len(parts) > 1

    def _move(self, to: int) -> None:
        self.line += self.buffer.count("\n", self.at, to)
        self.at = to

    def peek(self) -> str:
        while True:
            if space := _SPACE.match(self.buffer, self.at):
                self._move(space.end())
            if self.at < len(self.buffer) or not self._read_more():
                return self.buffer[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self.at += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                value, end = self._decode(self.buffer, self.at)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self.buffer) - 16
                if cut_short and self._read_more():
                    continue
                raise
            if end < len(self.buffer) or not self._read_more():  # A number may go on in the next piece.
                line = self.line
                self._move(end)
                return line, value

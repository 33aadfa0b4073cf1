"""Plain text, with a line or the whole file as a document. Neither has to fit in memory."""

from collections.abc import Iterator

from vocabsmith.common import limits
from vocabsmith.inputs.batch import Batch
from vocabsmith.inputs.framing import frame_lines
from vocabsmith.inputs.lines import LINE_END, TextStream, line_ends, pieces, split_lines
from vocabsmith.native.utf8 import valid_length

HELD_BYTES = 1 << 22


class _LongDocument:
    """A document that arrives in pieces. Unless it is very long, it is checked whole before any of it is used."""

    def __init__(self, text: TextStream) -> None:
        self._text = text
        self._held: list[bytes] = []
        self._size = 0
        self._begun = self._broken = False

    def add(self, piece: bytes, line: int) -> Iterator[Batch]:
        if self._broken:
            return
        if (valid := valid_length(piece)) < len(piece):
            self._text.undecodable(line + line_ends(piece[:valid]))
            if self._begun:
                self._text.ledger.note("long document", "kept only in part", self._text.place(line))
            self._broken = True
            return
        self._held.append(piece)
        self._size += len(piece)
        if self._size > HELD_BYTES and (piece.strip() or self._size > limits.RECORD_BYTES):
            yield Batch.of([], b"".join(self._held), self._text.place(line))
            self._held, self._begun = [], True

    def finish(self) -> Iterator[Batch]:
        if self._begun:
            yield Batch.of([b"".join(self._held)])
        elif not self._broken:
            yield Batch.of(self._text.ledger.drop_blank([b"".join(self._held)]))


def read_whole(text: TextStream) -> Iterator[Batch]:
    document, line = _LongDocument(text), 1
    for piece in pieces(text.blocks):
        yield from document.add(piece, line)
        line += line_ends(piece)
    yield from document.finish()


def read_lines(text: TextStream) -> Iterator[Batch]:
    number = 1
    long_line: _LongDocument | None = None
    for piece in pieces(text.blocks):
        if not piece.endswith((b"\n", b"\r")):
            long_line = long_line or _LongDocument(text)
            yield from long_line.add(piece, number)
            continue
        if long_line:
            rest, piece = LINE_END.split(piece, 1)
            yield from long_line.add(rest, number)
            yield from long_line.finish()
            long_line, number = None, number + 1
        if framed := frame_lines(piece):
            batch, blank = framed
            text.ledger.blank += blank
            number += batch.size + blank
        else:
            lines = split_lines(piece)
            batch = Batch.of(text.ledger.drop_blank(list(_valid_lines(text, lines, number))))
            number += len(lines)
        yield batch
    if long_line:
        yield from long_line.finish()


def _valid_lines(text: TextStream, lines: list[bytes], first: int) -> Iterator[bytes]:
    for number, line in enumerate(lines, first):
        if valid_length(line) == len(line):
            yield line
        else:
            text.undecodable(number)

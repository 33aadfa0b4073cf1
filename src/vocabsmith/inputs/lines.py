"""Blocks of bytes to checked lines. A line ends at LF, CRLF or a lone CR, and nowhere else."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from vocabsmith.common import limits
from vocabsmith.inputs.batch import Ledger
from vocabsmith.native.utf8 import valid_length

LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class TextStream:
    """The content of a source in UTF-8, with what a reader needs to report on it."""

    name: str
    blocks: Iterable[bytes]
    ledger: Ledger

    def place(self, line: int) -> str:
        return f"{self.name}, line {line:,}"

    def undecodable(self, line: int) -> None:
        remedy = "Name the file's encoding with --encoding (such as cp1252)"
        self.ledger.bad(self.place(line), "has bytes that are not valid in the encoding", remedy)


def line_ends(data: bytes) -> int:
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def split_lines(data: bytes) -> list[bytes]:
    if b"\r" in data:
        return data.splitlines()
    return data.removesuffix(b"\n").split(b"\n") if data else []  # Much quicker, where it is the same.


def pieces(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the same bytes, cut after a line end or else between characters, and never inside a CRLF."""
    rest = b""
    for block in blocks:
        at = block.rfind(b"\n") + 1
        at = block.rfind(b"\r", at, -1) + 1 or at
        if not at:
            if block and rest.endswith(b"\r"):
                yield rest
                rest = b""
            block, rest = rest + block, b""
            at = max(len(block) - 1, 0)
            while at > max(len(block) - 4, 0) and block[at] & 0xC0 == 0x80:
                at -= 1
        if at:
            yield rest + memoryview(block)[:at]
        rest = block[at:]
    if rest:
        yield rest


def numbered_lines(
    text: TextStream, *, keep_ends: bool = False, longest: int | None = None
) -> Iterator[tuple[int, bytes]]:
    """Yield each whole line with its number. Files joined by `cat` may have a byte-order mark on any line."""
    number, longest = 0, longest or limits.RECORD_BYTES
    for piece in _whole_lines(text.blocks, longest):
        if piece is None:
            number += 1
            text.ledger.bad(text.place(number), f"is {limits.over(longest)}", "Give each record a line of its own")
            continue
        lines = piece.splitlines(keepends=True) if keep_ends else split_lines(piece)
        checked = valid_length(piece) == len(piece)
        for line in lines:
            number += 1
            if checked or valid_length(line) == len(line):
                yield number, line.removeprefix(codecs.BOM_UTF8)
            else:
                text.undecodable(number)


def _whole_lines(blocks: Iterable[bytes], longest: int) -> Iterator[bytes | None]:
    """None stands for a line that is too long, as soon as that shows."""
    held: list[bytes] = []
    size = 0
    for piece in pieces(blocks):
        if piece.endswith((b"\n", b"\r")):
            yield b"".join([*held, piece]) if size <= longest else LINE_END.split(piece, 1)[1]
            held, size = [], 0
        elif size <= longest:
            held.append(piece)
            if (size := size + len(piece)) > longest:
                held = []
                yield None
    yield b"".join(held)

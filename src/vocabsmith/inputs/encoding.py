"""Bytes to text: find a file's encoding, and let the standard library decode it."""

import codecs
import io
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike


class TextEncoding(NamedTuple):
    """A codec's name, and the byte-order mark that the file starts with, if any."""

    name: str
    mark: bytes = b""


_MARKED_ENCODINGS = (
    TextEncoding("utf-8", codecs.BOM_UTF8),
    TextEncoding("utf-32-le", codecs.BOM_UTF32_LE),  # Before UTF-16, whose mark is the start of this one.
    TextEncoding("utf-32-be", codecs.BOM_UTF32_BE),
    TextEncoding("utf-16-le", codecs.BOM_UTF16_LE),
    TextEncoding("utf-16-be", codecs.BOM_UTF16_BE),
)
_LITTLE_ENDIAN = {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}

# A byte that cannot be decoded becomes half a character. That is not valid UTF-8, so the reader reports its line.
_KEEP_INVALID = "vocabsmith-mark"
codecs.register_error(_KEEP_INVALID, lambda error: ("\udc80", getattr(error, "end", 0)))


def marked_encoding(head: bytes) -> TextEncoding | None:
    """Return the encoding that a byte-order mark declares. Windows tools save text with one, and some in UTF-16."""
    for encoding in _MARKED_ENCODINGS:
        if head.startswith(encoding.mark):
            return encoding
    return None


def find_encoding(head: bytes, named: str | None = None) -> TextEncoding:
    """Return the encoding of a text that starts with `head`: its mark's, or the one named, or else UTF-8 or UTF-16."""
    if marked := marked_encoding(head):
        return marked
    if named:
        name = codecs.lookup(named).name
        return TextEncoding(_LITTLE_ENDIAN.get(name, name))
    # Unmarked UTF-16 shows in its spaces and line ends, whose zero bytes all fall on one side.
    if b"\0" in head:
        even, odd = head[::2].count(0), head[1::2].count(0)
        if max(even, odd) > max(len(head) / 50, 8 * min(even, odd), 3):
            return TextEncoding("utf-16-le" if odd > even else "utf-16-be")
    return TextEncoding("utf-8")


def to_utf8(blocks: Iterable[bytes], encoding: TextEncoding) -> Iterator[bytes]:
    """Yield a text as UTF-8 without its mark. What was not valid stays invalid, for the caller to find and place."""
    blocks = iter(blocks)
    unmarked = itertools.chain([next(blocks, b"").removeprefix(encoding.mark)], blocks)
    if encoding.name == "utf-8":
        yield from unmarked
        return
    for text in codecs.iterdecode(unmarked, encoding.name, _KEEP_INVALID):
        yield text.encode(errors="surrogatepass")


def read_text(path: PathLike) -> str:
    """Return a small local file, such as a config or a template, as text with LF line ends."""
    name = os.fsdecode(path)
    try:
        data = Path(name).read_bytes()
        encoding = find_encoding(data)
        return io.TextIOWrapper(io.BytesIO(data.removeprefix(encoding.mark)), encoding.name).read()
    except OSError as error:
        raise VocabsmithError(f"{name}: {error.strerror}. Check the path and its permissions.") from None
    except UnicodeError:
        raise VocabsmithError(f"{name}: is not UTF-8. Check that it is the right file, and save it as UTF-8.") from None

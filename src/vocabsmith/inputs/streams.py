"""Open a source: undo its compression, and bring its text to UTF-8. Both are told from the content."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, RawIOBase
from typing import IO, Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.limits import over
from vocabsmith.common.progress import Advance
from vocabsmith.inputs.sources import Source

BLOCK_BYTES = 1 << 19
HEAD_BYTES = 1 << 13
PARQUET_MAGIC = b"PAR1"

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# A byte that cannot be decoded becomes half a character. That is not valid UTF-8, so the reader reports its line.
codecs.register_error("vocabsmith-mark", lambda error: ("\udc80", getattr(error, "end", 0)))


class _Reader(RawIOBase):
    """Some bytes already read, and then the rest of a stream."""

    def __init__(self, head: bytes, read: Callable[[int], bytes]) -> None:
        self._head, self._read = head, read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head or self._read(len(buffer))
        data, self._head = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)


class Content:
    """The decompressed bytes of a source. `head` can be looked at without reading them."""

    def __init__(self, source: Source, stored: IO[bytes], advance: Advance, stack: ExitStack) -> None:
        def read_stored(size: int) -> bytes:
            data = stored.read(size)
            advance(len(data))
            return data

        self.name, self.size, self.advance = source.name, source.size, advance
        self._read: Callable[[int], bytes] = read_stored
        self.head = self._fill(HEAD_BYTES)
        self.seekable = stored if source.size is not None else None  # The same bytes, where they can be had at will.
        if decompress := _decompressor(self.head):
            self._read = stack.enter_context(decompress(BufferedReader(_Reader(self.head, read_stored)))).read
            self.head, self.seekable = self._fill(HEAD_BYTES), None
        if self.head.startswith(b"version https://git-lfs.github.com/spec/"):
            raise VocabsmithError(f"{self.name}: this is a Git LFS pointer and not the data. Run `git lfs pull`.")

    def _fill(self, size: int) -> bytes:
        data = b""
        try:
            while len(data) < size and (more := self._read(size - len(data))):
                data += more
        except Exception as error:  # Each compression and each file system has errors of its own.
            raise VocabsmithError(
                f"{self.name}: cannot be read to its end ({error}). It may be cut short or damaged: fetch it again."
            ) from None
        return data

    def blocks(self) -> Iterator[bytes]:
        yield self.head
        while block := self._fill(BLOCK_BYTES):
            yield block

    def whole(self, limit: int, kind: str) -> bytes:
        blocks, size = [], 0
        for block in self.blocks():
            blocks.append(block)
            if (size := size + len(block)) > limit:
                raise VocabsmithError(f"{self.name}: is {over(limit)} for {kind}. Check that it is the right file.")
        return b"".join(blocks)

    def is_parquet(self) -> bool:
        return self.head.startswith(PARQUET_MAGIC) and b"\0" in self.head

    def is_binary(self, encoding: str | None) -> bool:
        if self.head[257:262] == b"ustar" and b"\0" in self.head[:257]:
            return True
        if b"\0" not in self.head or self._encoding(encoding)[0].startswith(("utf-16", "utf-32")):
            return False
        return self.head.count(0) > len(self.head) / 3 or "\ufffd" in self.head.decode(errors="replace")[:-1]

    def encoding(self, given: str | None) -> str:
        """Return the name of the encoding that the text is read in."""
        return self._encoding(given)[0]

    def text_head(self, encoding: str | None) -> bytes:
        encoding, mark = self._encoding(encoding)
        return self.head[mark:].decode(encoding, "replace").encode(errors="replace")

    def text_blocks(self, encoding: str | None) -> Iterator[bytes]:
        """Yield the content as UTF-8 that has yet to be checked, without a byte-order mark."""
        encoding, mark = self._encoding(encoding)
        blocks = self.blocks()
        first = next(blocks)[mark:]
        if encoding == "utf-8":
            yield first
            yield from blocks
            return
        decode = codecs.getincrementaldecoder(encoding)("vocabsmith-mark").decode
        yield decode(first).encode(errors="surrogatepass")
        for block in blocks:
            yield decode(block).encode(errors="surrogatepass")
        yield decode(b"", True).encode(errors="surrogatepass")

    def _encoding(self, given: str | None) -> tuple[str, int]:
        for mark, encoding in _BYTE_ORDER_MARKS:
            if self.head.startswith(mark):
                return encoding, len(mark)
        if given:
            name = codecs.lookup(given).name
            return {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name), 0
        # Unmarked UTF-16 shows in its spaces and line ends, whose zero bytes all fall on one side.
        if b"\0" in self.head:
            even, odd = self.head[::2].count(0), self.head[1::2].count(0)
            if max(even, odd) > max(len(self.head) / 50, 8 * min(even, odd), 3):
                return "utf-16-le" if odd > even else "utf-16-be", 0
        return "utf-8", 0


@contextmanager
def open_stored(source: Source) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        try:
            stored = stack.enter_context(source.open())
        except FileNotFoundError:
            raise VocabsmithError(f"{source.name}: no such file, or no answer there. Check the name.") from None
        except Exception as error:  # The text of a remote error may hold the URL's secrets, so only its kind is shown.
            reason = getattr(error, "strerror", None) or getattr(error, "status", None) or type(error).__name__
            raise VocabsmithError(f"{source.name}: cannot be opened ({reason}). Check your access to it.") from None
        yield stored


@contextmanager
def open_content(source: Source, advance: Advance = lambda _: None) -> Iterator[Content]:
    with open_stored(source) as stored, ExitStack() as stack:
        yield Content(source, stored, advance, stack)


def _decompressor(head: bytes) -> Callable[[Any], Any] | None:
    if head.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.open
    if head.startswith(b"\xfd7zXZ\0"):
        import lzma

        return lzma.open
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", head):
        import bz2

        return bz2.open
    if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", head):
        import pyarrow

        return lambda stream: pyarrow.CompressedInputStream(stream, "zstd")
    return None

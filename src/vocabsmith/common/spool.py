"""Keep a great deal of text or ids at little cost in memory: past a size, it goes to a temporary file with no name."""

import contextlib
import tempfile
import weakref
from abc import abstractmethod
from array import array
from collections.abc import Iterable, Sequence
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from vocabsmith.common.errors import VocabsmithError

_BYTES_IN_MEMORY = 1 << 25
_BYTES_A_WRITE = 1 << 20

Item = TypeVar("Item")


class Spool:
    """Bytes that are only appended to, and read back by position. They are gone once this object is."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._written = 0  # So many bytes are in the file, and the rest in `_recent`.
        self._recent = bytearray()
        self._most_recent = _BYTES_IN_MEMORY
        self.size = 0

    def append(self, data: bytes) -> int:
        """Add bytes at the end, and return where they start."""
        start = self.size
        self._recent += data
        self.size += len(data)
        if len(self._recent) > self._most_recent:
            self._write_recent()
        return start

    def read(self, start: int, size: int) -> bytes:
        """Return the bytes of one `append`, or a part of them."""
        if self._file is None or start >= self._written:
            start -= self._written
            return bytes(self._recent[start : start + size])
        self._file.seek(start)
        return self._file.read(size)

    def _write_recent(self) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _close, self._file)
            self._file.seek(self._written)
            self._file.write(self._recent)
            self._file.flush()
        except OSError as error:
            raise VocabsmithError(
                f"the traffic cannot be kept in a temporary file ({error.strerror}). Point TMPDIR at a larger disk."
            ) from None
        self._written = self.size
        self._recent = bytearray()
        self._most_recent = min(_BYTES_A_WRITE, _BYTES_IN_MEMORY)


def _close(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # After a full disk, closing tries to write the rest again.
        file.close()


class _SpooledList(Sequence[Item]):
    """A list that is only appended to, and keeps its items in a spool. Each look-up makes the item anew."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._spool = Spool()
        self._starts = array("q", [0])  # By item, and then the end.
        self.lengths = array("q")  # By item: its `len`.
        self.extend(items)

    @abstractmethod
    def _to_bytes(self, item: Item) -> bytes: ...

    @abstractmethod
    def _from_bytes(self, data: bytes) -> Item: ...

    def append(self, item: Any) -> None:
        self._spool.append(self._to_bytes(item))
        self._starts.append(self._spool.size)
        self.lengths.append(len(item))

    def extend(self, items: Iterable[Item]) -> None:
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self.lengths))[index]  # This checks it, and resolves a slice or a negative one.
        if isinstance(index, range):
            return [self[number] for number in index]
        return self._from_bytes(self.packed(index))

    def packed(self, index: int) -> bytes:
        """Return an item as it is stored. The index must not be negative."""
        start = self._starts[index]
        return self._spool.read(start, self._starts[index + 1] - start)


class SpooledTexts(_SpooledList[str]):
    """A list of strings in a spool."""

    def _to_bytes(self, item: str) -> bytes:
        return item.encode(errors="surrogatepass")

    def _from_bytes(self, data: bytes) -> str:
        return data.decode(errors="surrogatepass")


class SpooledIds(_SpooledList[NDArray[Any]]):
    """A list of arrays of token ids in a spool. An array that is looked up is read-only."""

    def _to_bytes(self, item: NDArray[Any]) -> bytes:
        return np.asarray(item, np.int32).tobytes()

    def _from_bytes(self, data: bytes) -> NDArray[Any]:
        return np.frombuffer(data, np.int32)

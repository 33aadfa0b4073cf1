"""Keep each distinct part of a log once, and out of memory. A log repeats a conversation's past in every request."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from vocabsmith.common.spool import Spool
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import whole_characters

_CHUNK_BYTES = 4096

_Parser = Callable[[bytes], Any]


def content_key(data: bytes) -> bytes:
    """Return a hash that may stand for the data in a table. It is too long for two to be alike by chance."""
    return hashlib.sha256(data).digest()[:16]


class StoredMessage(Mapping[str, Any]):
    """A message that is kept as JSON in a spool. Only its role is at hand, so take `load()` to read several keys."""

    __slots__ = ("_parse", "_role", "_spool", "_start", "size")

    def __init__(self, role: str, data: bytes, parse: _Parser, spool: Spool) -> None:
        self._role = role
        self._parse = parse
        self._spool = spool
        self._start = spool.append(data)
        self.size = len(data)  # In bytes.

    def load(self) -> dict[str, Any]:
        """Return the message as a dict of its own."""
        message: dict[str, Any] = self._parse(self._spool.read(self._start, self.size))
        return message

    def __getitem__(self, key: str) -> Any:
        return self._role if key == "role" else self.load()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.load())

    def __len__(self) -> int:
        return len(self.load())

    def __repr__(self) -> str:
        return repr(self.load())


def loaded(message: Mapping[str, Any]) -> dict[str, Any]:
    """Return a message as a dict of its own, whether it is stored or not."""
    return message.load() if isinstance(message, StoredMessage) else dict(message)


@dataclass(frozen=True, slots=True, eq=False)
class _Chunk:
    spool: Spool
    start: int
    size: int

    def load(self) -> bytes:
        return self.spool.read(self.start, self.size)


@functools.total_ordering
@dataclass(frozen=True, slots=True)
class StoredPrompt:
    """A text or a list of token ids, in chunks that it shares with every other one that starts alike.

    Those of one pool sort as their bytes do.
    """

    chunks: tuple[_Chunk, ...]
    is_ids: bool

    def load(self) -> str | list[int]:
        """Return the text, or the ids."""
        data = b"".join(chunk.load() for chunk in self.chunks)
        if self.is_ids:
            return list(np.frombuffer(data, np.int32).tolist())
        return data.decode()

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(chunk.size for chunk in self.chunks)

    def startswith(self, other: "StoredPrompt") -> bool:
        if not other.chunks:
            return True
        last = len(other.chunks) - 1
        if last >= len(self.chunks) or self.chunks[:last] != other.chunks[:last]:
            return False
        return self.chunks[last].load().startswith(other.chunks[last].load())

    def __lt__(self, other: "StoredPrompt") -> bool:
        for chunk, other_chunk in zip(self.chunks, other.chunks, strict=False):
            if chunk is not other_chunk:
                return chunk.load() < other_chunk.load()
        return len(self.chunks) < len(other.chunks)


class ValuePool:
    """The distinct messages, prompts and other values of one trace. Equal ones come back as the same object."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._spool = Spool()
        self._messages: dict[bytes, StoredMessage] = {}
        self._chunks: dict[bytes, _Chunk] = {}
        self._values: dict[bytes, Any] = {}

    def message(self, message: Mapping[str, Any], place: str) -> StoredMessage:
        """Return the pool's copy of a message."""
        data, parse = self._as_json(message, place)
        key = content_key(data)
        if key not in self._messages:
            self._messages[key] = StoredMessage(self.intern(message["role"], place), data, parse, self._spool)
        return self._messages[key]

    def prompt(self, prompt: str | Sequence[int], place: str) -> StoredPrompt:
        """Return the pool's copy of a text, or of token ids that fit in 31 bits."""
        if isinstance(prompt, str):
            data = whole_characters(prompt, self._ledger, place)
        else:
            data = np.array(prompt, np.int32).tobytes()
        chunks = tuple(self._chunk(data[start : start + _CHUNK_BYTES]) for start in range(0, len(data), _CHUNK_BYTES))
        return StoredPrompt(chunks, is_ids=not isinstance(prompt, str))

    def intern(self, value: Any, place: str) -> Any:
        """Return the pool's copy of a value that many requests share, such as their tools. It stays in memory."""
        data, parse = self._as_json(value, place)
        key = content_key(data)
        if key not in self._values:
            self._values[key] = parse(data)
        return self._values[key]

    def _chunk(self, data: bytes) -> _Chunk:
        key = content_key(data)
        if key not in self._chunks:
            self._chunks[key] = _Chunk(self._spool, self._spool.append(data), len(data))
        return self._chunks[key]

    def _as_json(self, value: Any, place: str) -> tuple[bytes, _Parser]:
        """Return a value as JSON, and the function that reads it back as it was."""
        try:
            return orjson.dumps(value), orjson.loads
        except orjson.JSONEncodeError:  # Half a character, a huge number, or a value of Parquet's that JSON lacks.
            return whole_characters(json.dumps(value, ensure_ascii=False, default=str), self._ledger, place), json.loads

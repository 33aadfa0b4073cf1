"""Add up tables of pre-tokens within a bound on memory, and keep the commonest that merging has room for.

Counts stay exact: what does not fit waits in a temporary file, in parts that share no pre-token. So the outcome does
not depend on the order of the tables, or on how the work was shared out.
"""

import itertools
import pickle
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO

import numpy as np

from vocabsmith.building.bpe.table import CountTable, added
from vocabsmith.common.errors import VocabsmithError, check_whole
from vocabsmith.native import Array

LEAST_MEMORY = 320_000_000
_RESERVED = 260_000_000  # For Python, the libraries and the report.
_BYTE_COST, _WORD_COST = 56, 64  # What merging takes, in bytes, for each byte of a pre-token and for the pre-token.
_PARTS = 256


def room_in(memory_limit: int | None) -> int | None:
    """What a limit on the process leaves for pre-tokens."""
    if memory_limit is None:
        return None
    check_whole("--memory-limit", memory_limit, 1, 2**63 - 1)
    if memory_limit < LEAST_MEMORY:
        raise VocabsmithError(f"--memory-limit cannot be {memory_limit} bytes. Give {LEAST_MEMORY // 10**6}MB or more.")
    return memory_limit - _RESERVED


@dataclass(frozen=True)
class Kept:
    """The pre-tokens that fit, by falling count and then by hash, and an account of the rest."""

    table: CountTable = field(default_factory=lambda: CountTable.of({}))
    dropped_pre_tokens: int = 0  # Distinct ones.
    dropped_bytes: int = 0  # Of the corpus.
    edge: tuple[int, int] | None = None  # The negated count and the hash of the first that did not fit.

    def within(self, room: int) -> "Kept":
        table, edge = self.table, self.edge
        costs, hashes = _costs(table), table.hashes()
        order = np.lexsort((hashes, -table.counts))
        order = order[costs[order] <= room]  # One that could never fit must not shut out those after it.
        if len(late := order[np.cumsum(costs[order]) > room]):
            edge = min(filter(None, [edge, (-int(table.counts[late[0]]), int(hashes[late[0]]))]))
        if edge:
            counts = -table.counts[order]
            order = order[(counts < edge[0]) | ((counts == edge[0]) & (hashes[order] < edge[1]))]
        kept = table.take(order)
        dropped = len(table.counts) - len(order), table.total_bytes - kept.total_bytes
        return Kept(kept, self.dropped_pre_tokens + dropped[0], self.dropped_bytes + dropped[1], edge)


def _costs(table: CountTable) -> Array:
    costs: Array = _BYTE_COST * np.diff(table.borders) + _WORD_COST
    return costs


def _commonest(parts: Iterable[CountTable], room: int) -> Kept:
    kept, waiting, cost = Kept(), list[CountTable](), 0
    for part in itertools.chain(parts, [None]):
        waiting += [part] if part else []
        if part is None or (cost := cost + int(_costs(part).sum())) > room:
            kept, waiting, cost = replace(kept, table=CountTable.joined([kept.table, *waiting])).within(room), [], 0
    return kept


class Collector:
    """Takes tables from any thread. No table may hold a pre-token twice."""

    def __init__(self, room: int | None) -> None:
        self.room, self._lock = room, threading.Lock()
        self._held: list[CountTable] = []
        self._file: IO[bytes] | None = None
        self._places: list[list[int]] = [[] for _ in range(_PARTS)]

    def add(self, table: CountTable) -> None:
        with self._lock:
            self._held.append(table)
            if self.room is not None and sum(one.memory for one in self._held) > self.room // 32:
                self._spill()
            elif len(self._held) > 2 and sum(len(one.counts) for one in self._held) > 4 * len(self._held[0].counts):
                self._held = [added(self._held)]

    def parts(self) -> Iterator[CountTable]:
        """The whole sum, in tables that share no pre-token."""
        if self._file is None:
            yield self._held.pop() if len(self._held) == 1 else added(self._held)
            return
        self._spill()
        with self._file as file, _disk():
            yield from (added(_read(file, places)) for places in self._places)

    def finish(self) -> Kept:
        return Kept(next(self.parts())) if self.room is None else _commonest(self.parts(), self.room)

    def _spill(self) -> None:
        with _disk():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            while self._held:
                for places, part in zip(self._places, self._held.pop().parts(_PARTS), strict=True):
                    places.append(self._file.tell())
                    pickle.dump(part, self._file)


def _read(file: IO[bytes], places: Iterable[int]) -> Iterator[CountTable]:
    for place in places:
        file.seek(place)
        yield pickle.load(file)


@contextmanager
def _disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VocabsmithError(
            f"the counts that --memory-limit has no room for cannot be set aside ({error.strerror}). "
            "Point TMPDIR at a larger disk."
        ) from None

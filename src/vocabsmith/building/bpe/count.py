"""Count the pre-tokens of a stream of documents, on every core."""

import contextvars
import os
import queue
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from vocabsmith.building.bpe.collector import Collector
from vocabsmith.building.bpe.table import PADDING, CountTable, Tally
from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError, check_whole
from vocabsmith.inputs.batch import Batch
from vocabsmith.native.utf8 import END_BYTE
from vocabsmith.tokenizer.patterns import cut_by
from vocabsmith.tokenizer.scan import cut
from vocabsmith.tokenizer.scheme import Scheme

CHUNK_BYTES = 1 << 19
_ROOM_A_THREAD = 1 << 25


def thread_count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    check_whole("--threads", threads, 1, 1024)
    return threads


def count_pre_tokens(batches: Iterable[Batch], scheme: Scheme, *, line_ends: bool, threads: int = 1) -> CountTable:
    count_into(collector := Collector(None), batches, scheme, line_ends=line_ends, threads=threads)
    return collector.finish().table


def count_into(collector: Collector, batches: Iterable[Batch], scheme: Scheme, *, line_ends: bool, threads: int) -> int:
    """Count on `threads` threads while this one reads. Return how many special tokens were cut out.

    With `line_ends`, each document is made to end in an LF.
    """
    room = collector.room
    threads = threads if room is None else max(min(threads, room // _ROOM_A_THREAD), 1)
    counters = [_Counter(scheme) for _ in range(threads)]
    idle: queue.LifoQueue[_Counter] = queue.LifoQueue()  # Last in, so that spare threads grow no tables of their own.
    for counter in counters:
        idle.put(counter)

    def work(chunk: bytes) -> None:
        counter = idle.get()
        try:
            counter.add(chunk)
            if room is not None and counter.tally.memory > room // (6 * threads):  # Growing takes three times as much.
                collector.add(counter.take())
        finally:
            idle.put(counter)

    with ExitStack() as stack:
        pool, running = ThreadPoolExecutor(threads), deque[Future[None]]()
        stack.callback(pool.shutdown, cancel_futures=True)
        for chunk in _chunks(batches, scheme, line_ends):
            if len(running) > 2 * threads:
                running.popleft().result()
            running.append(pool.submit(contextvars.copy_context().run, work, chunk))
        for future in running:
            future.result()
    for counter in counters[:-1]:
        (counters[-1].tally.add_table if room is None else collector.add)(counter.take())
    collector.add(counters[-1].take())
    return sum(counter.special_tokens for counter in counters)


def _chunks(batches: Iterable[Batch], scheme: Scheme, line_ends: bool) -> Iterator[bytes]:
    """Join documents into chunks that can be counted apart. A long document is cut where that changes nothing."""
    parts: list[bytes] = []
    held: list[bytes] = []
    size = 0
    for text, _, unfinished, place in batches:
        if text:
            text, held = b"".join([*held, text]), []
            parts.append(_with_line_ends(text) if line_ends else text)
            size += len(text)
        if at := scheme.safe_cut(unfinished) if unfinished else 0:
            parts.append(b"".join([*held, unfinished[:at], END_BYTE]))
            size, held = size + len(parts[-1]), []
        if unfinished:
            held.append(unfinished[at:])
            if sum(map(len, held)) > (most := limits.RECORD_BYTES if scheme.byte_level else limits.SEQUENCE_BYTES):
                raise VocabsmithError(
                    f"{place}: a stretch with no place to cut it is {limits.over(most)}. Break it into lines."
                )
        if 2 * size >= CHUNK_BYTES:
            yield b"".join(parts)
            parts, size = [], 0
    if parts:
        yield b"".join(parts)


def _with_line_ends(text: bytes) -> bytes:
    ended = b"\n" + END_BYTE
    return (text.replace(ended, END_BYTE) if b"\n" in text else text).replace(END_BYTE, ended)


class _Counter:
    """One thread's share of the work."""

    def __init__(self, scheme: Scheme) -> None:
        self.tally = Tally()
        self.special_tokens = 0
        self._scheme = scheme
        self._scanner = scheme.scanner()
        self._borders = np.empty(CHUNK_BYTES // 2, np.int64)  # Most chunks in one call: each must win back the GIL.

    def take(self) -> CountTable:
        tally, self.tally = self.tally, Tally()
        return tally.table()

    def add(self, chunk: bytes) -> None:
        chunk, specials = self._scheme.prepare(chunk)
        self.special_tokens += specials
        if self._scanner is None:
            self.tally.add_table(_count_by_regex(chunk, self._scheme.regex))
            return
        text = np.frombuffer(chunk + PADDING, np.uint8)
        at, borders = 0, self._borders
        while at < len(chunk):
            pieces = cut(text, at, len(chunk), *self._scanner, borders)
            self.tally.add_pieces(text, borders[: pieces + 1])
            at = borders[pieces]


def _count_by_regex(chunk: bytes, regex: str) -> CountTable:
    counts: Counter[str] = Counter()
    for pieces in cut_by(regex, [document.decode() for document in chunk.split(END_BYTE)]):
        counts.update(pieces)
    return CountTable.of({piece.encode(): count for piece, count in counts.items() if piece})

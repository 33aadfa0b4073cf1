"""Runs of base tokens that repeat, best first, without ever listing them all."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.traffic.mining.traffic import BARRIER, TrafficIndex

Kept = TypeVar("Kept")

# `order[start : start + size]` are the slots at which a run of `pieces` tokens starts.
_RUN = np.dtype([(name, "i8") for name in ("start", "size", "pieces", "weight")])
_FOLLOWER = np.dtype([(name, "i8") for name in ("size", "weight", "spread", "next")])
_FIRST_BAND, _BAND = 16_000, 4


class Candidate(NamedTuple):
    score: int  # With no other literal in the way.
    pieces: int
    slots: Array  # In no order.


class _Search(NamedTuple):
    tokens: Array
    weights: Array
    spreads: Array
    order: Array
    scratch: Array
    followers: Array  # By token id.
    seen: Array
    stack: Array
    found: Array


class _Bounds(NamedTuple):
    least_score: int
    least_spread: int
    max_pieces: int
    by_length: int  # 1: a run scores its weight times the tokens that it removes. 0: its weight alone.


def candidates(
    traffic: TrafficIndex, weights: Array, max_pieces: int, *, by_length: bool = True
) -> Iterator[Candidate]:
    """Yield runs in descending order of score. They are found in bands, and a selector seldom needs the second."""
    tokens, spreads = traffic.tokens, traffic.by_slot(traffic.spread().astype(np.int32))
    vocabulary = int(tokens.max()) + 2
    most, least = np.inf, max(int(weights.sum()) // _FIRST_BAND, 1)
    found = np.empty(1 << 18, _RUN)
    while most > 1:
        order = np.flatnonzero((tokens[:-1] != BARRIER) & (weights > 0)).astype(np.int32)
        stack = np.empty(min(vocabulary * max_pieces, len(order)) + 1, _RUN)
        search = _Search(
            tokens,
            weights,
            spreads,
            order,
            np.empty_like(order),
            np.zeros(vocabulary, _FOLLOWER),
            np.empty(vocabulary, np.int64),
            stack,
            found,
        )
        count = _find_runs(search, _Bounds(least, traffic.min_conversations, max_pieces, by_length))
        if count > len(found):
            found = np.empty(count, _RUN)
            continue
        runs = found[:count]
        scores = runs["weight"] * (runs["pieces"] - 1 if by_length else 1)
        for index in np.lexsort((-runs["pieces"], -scores))[(scores >= most).sum() :].tolist():
            start, size, pieces, _ = runs[index].tolist()
            yield Candidate(int(scores[index]), pieces, order[start : start + size])
        most, least = least, max(least // _BAND, 1)


def lazy_greedy(waiting: Iterator[tuple[float, Kept]], gain: Callable[[Kept], float]) -> Iterator[Kept]:
    """Yield the item that gains most now, again and again (Minoux, 1978). `waiting` gives upper bounds, highest first.

    The caller applies each item before it asks for the next. Only the top of the heap is ever weighed anew.
    """
    heap: list[tuple[float, int, int, Any]] = []
    numbers, picks, ahead = itertools.count(), 0, next(waiting, None)
    while heap or ahead:
        if ahead and (not heap or ahead[0] > -heap[0][0]):
            item, number, ahead = ahead[1], next(numbers), next(waiting, None)
        else:
            _, number, weighed_at, item = heapq.heappop(heap)
            if weighed_at == picks:
                yield item
                picks += 1
                continue
        if (now := gain(item)) > 0:
            heapq.heappush(heap, (-now, number, picks, item))


@inline
def _tally(search: _Search, start: int, stop: int, offset: int) -> int:
    """Count the tokens that follow a run, and return how many kinds there are. BARRIER is the last follower."""
    kinds = 0
    for index in range(start, stop):
        slot = search.order[index]
        token = search.tokens[slot + offset]
        follower = search.followers[token]
        if follower.size == 0:
            search.seen[kinds] = token
            kinds += 1
        follower.size += 1
        follower.weight += search.weights[slot]
        follower.spread += search.spreads[slot]
    return kinds


@inline
def _regroup(search: _Search, start: int, stop: int, offset: int, kinds: int) -> None:
    at = start
    for kind in range(kinds):
        follower = search.followers[search.seen[kind]]
        follower.next, at = at, at + follower.size
    for index in range(start, stop):
        follower = search.followers[search.tokens[search.order[index] + offset]]
        search.scratch[follower.next] = search.order[index]
        follower.next += 1
    for index in range(start, stop):
        search.order[index] = search.scratch[index]


@inline
def _note(run: Any, follower: Any, pieces: int) -> None:
    run.start, run.size, run.pieces, run.weight = follower.next - follower.size, follower.size, pieces, follower.weight


@Kernel
def _find_runs(search: _Search, bounds: _Bounds) -> int:
    """Sort the slots by the tokens that follow them, only as deep as a run could still score enough."""
    first = search.stack[0]
    first.start, first.size, first.pieces = 0, len(search.order), 0
    waiting, count = 1, 0
    while waiting:
        waiting -= 1
        run = search.stack[waiting]
        start, stop, pieces = run.start, run.start + run.size, run.pieces + 1
        kinds = _tally(search, start, stop, pieces - 1)
        _regroup(search, start, stop, pieces - 1, kinds)
        for kind in range(kinds):
            follower = search.followers[search.seen[kind]]
            best = follower.weight * (bounds.max_pieces - 1 if bounds.by_length else 1)
            if search.seen[kind] != BARRIER and best >= bounds.least_score and follower.spread >= bounds.least_spread:
                if pieces > 1 and follower.weight * (pieces - 1 if bounds.by_length else 1) >= bounds.least_score:
                    if count < len(search.found):
                        _note(search.found[count], follower, pieces)
                    count += 1
                if pieces < bounds.max_pieces:
                    _note(search.stack[waiting], follower, pieces)
                    waiting += 1
            follower.size = follower.weight = follower.spread = 0
    return count

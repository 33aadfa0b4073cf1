"""Find the runs of base tokens that repeat, best first, without ever listing them all.

A slot is a token's position in the traffic (see `TrafficIndex`). A run is some tokens that follow one another.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.traffic.mining.traffic import BARRIER, TrafficIndex

# `order[start : start + size]` are the slots at which a run of `pieces` tokens starts, and `weight` is their sum.
_RUN = np.dtype([(name, "i8") for name in ("start", "size", "pieces", "weight")])
# The same sums for one token that follows a run. `next` is where its next slot goes in `order`.
_FOLLOWER = np.dtype([(name, "i8") for name in ("size", "weight", "spread", "next")])

# The first band holds the runs that score 1/16,000 of all weight or more. Each next one goes down to a quarter of that.
_FIRST_BAND_DIVISOR = 16_000
_NEXT_BAND_DIVISOR = 4
_FIRST_ROOM = 1 << 22  # In runs. Only what is used takes memory. If a band has more, it is searched again.


class Candidate(NamedTuple):
    """A run of base tokens that could become a literal."""

    score: int  # With no other literal in the way.
    pieces: int  # How many tokens it has.
    slots: Array  # Where it starts, in no order.

    def literal(self, traffic: TrafficIndex) -> str:
        return traffic.literal_at(self.slots[0], self.pieces)


class Band(NamedTuple):
    """The candidates in one range of scores, the best first, and the longer first among equals."""

    scores: Array
    pieces: Array
    firsts: Array  # Candidate i starts at the slots `slots[firsts[i] : firsts[i] + sizes[i]]`,
    sizes: Array
    slots: Array
    starts: Array  # and its text is `traffic.data[starts[i] : stops[i]]`.
    stops: Array


class _Search(NamedTuple):
    """The arrays that `_find_runs` works on."""

    tokens: Array  # By slot.
    weights: Array  # By slot.
    spreads: Array  # By slot: how many conversations hold its segment.
    order: Array  # The slots at which a run may start. They end up sorted by the tokens that follow.
    scratch: Array  # As long as `order`.
    followers: Array  # A _FOLLOWER for each token id.
    seen: Array  # The ids that follow the run at hand.
    stack: Array  # The runs that are still to be made longer.
    runs: Array  # The answer.


class _Bounds(NamedTuple):
    """Which runs `_find_runs` looks for."""

    least_score: int
    least_spread: int
    max_pieces: int
    by_length: int  # 1: a run scores its weight times the tokens that it removes. 0: its weight alone.


def candidates(
    traffic: TrafficIndex, weights: Array, max_pieces: int, *, by_length: bool = True
) -> Iterator[Candidate]:
    """Yield the runs of `bands`, one at a time."""
    for band in bands(traffic, weights, max_pieces, by_length=by_length):
        for score, pieces, first, size in zip(band.scores, band.pieces, band.firsts, band.sizes, strict=True):
            yield Candidate(score=int(score), pieces=int(pieces), slots=band.slots[first : first + size])


def bands(traffic: TrafficIndex, weights: Array, max_pieces: int, *, by_length: bool = True) -> Iterator[Band]:
    """Yield the runs of 2 to `max_pieces` tokens that the traffic might allow, in bands of descending score.

    A run scores the `weights` of the slots at which it starts: with `by_length`, times the tokens that it removes.
    On much traffic a selector seldom needs the second band.
    """
    spreads = traffic.by_slot(traffic.spread().astype(np.int32))
    room = np.empty(_FIRST_ROOM, _RUN)
    band_top: float = math.inf
    band_bottom = max(int(weights.sum()) // _FIRST_BAND_DIVISOR, 1)
    while band_top > 1:
        search = _new_search(traffic.tokens, weights=weights, spreads=spreads, runs=room, max_pieces=max_pieces)
        bounds = _Bounds(
            least_score=band_bottom, least_spread=traffic.min_conversations, max_pieces=max_pieces, by_length=by_length
        )
        count = _find_runs(search, bounds)
        if count > len(room):
            room = np.empty(count, _RUN)
            continue
        slots = search.order
        del search  # Its other arrays are large, and a selector works long on one band.
        yield _band_of(traffic, room[:count], slots, below=band_top, by_length=by_length)
        band_top = band_bottom
        band_bottom = max(band_bottom // _NEXT_BAND_DIVISOR, 1)


def _band_of(traffic: TrafficIndex, runs: Array, slots: Array, *, below: float, by_length: bool) -> Band:
    """Put runs in order, without those of earlier bands, which score `below` or more, or those that break a rule."""
    scores = runs["weight"] * (runs["pieces"] - 1) if by_length else runs["weight"]
    example_slots = slots[runs["start"]]
    starts, stops = traffic.starts[example_slots], traffic.starts[example_slots + runs["pieces"]]
    kept = np.flatnonzero(scores < below)
    kept = kept[traffic.might_allow(starts[kept], stops[kept])]
    kept = kept[np.lexsort((-runs["pieces"][kept], -scores[kept]))]
    return Band(
        scores=scores[kept],
        pieces=runs["pieces"][kept],
        firsts=runs["start"][kept],
        sizes=runs["size"][kept],
        slots=slots,
        starts=starts[kept],
        stops=stops[kept],
    )


def _new_search(tokens: Array, *, weights: Array, spreads: Array, runs: Array, max_pieces: int) -> _Search:
    """Allocate the arrays for one band. `order` is new each time, since earlier candidates still look into theirs."""
    id_count = int(tokens.max()) + 2  # BARRIER, which is -1, takes the last.
    order = np.flatnonzero((tokens[:-1] != BARRIER) & (weights > 0)).astype(np.int32)
    return _Search(
        tokens=tokens,
        weights=weights,
        spreads=spreads,
        order=order,
        scratch=np.empty_like(order),
        followers=np.zeros(id_count, _FOLLOWER),
        seen=np.empty(id_count, np.int64),
        stack=np.empty(min(id_count * max_pieces, len(order)) + 1, _RUN),
        runs=runs,
    )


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
    """Sort a run's slots by the token that follows it, with the counts from `_tally`."""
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
def _set_run(run: Any, follower: Any, pieces: int) -> None:
    """Make `run` the run of `pieces` tokens that ends in this follower, once `_regroup` has placed its slots."""
    run.start, run.size, run.pieces, run.weight = follower.next - follower.size, follower.size, pieces, follower.weight


@Kernel
def _find_runs(search: _Search, bounds: _Bounds) -> int:
    """Put the runs that score enough into `search.runs`, and return how many there are, even if not all fit.

    The slots are sorted by the tokens that follow them, but only as deep as a longer run could still score enough.
    """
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
                    if count < len(search.runs):
                        _set_run(search.runs[count], follower, pieces)
                    count += 1
                if pieces < bounds.max_pieces:
                    _set_run(search.stack[waiting], follower, pieces)
                    waiting += 1
            follower.size = follower.weight = follower.spread = 0
    return count

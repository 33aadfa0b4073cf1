"""Pick runs of base tokens greedily, where a token that one pick has taken counts for no other."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.traffic.mining.candidates import bands
from vocabsmith.traffic.mining.greedy import LazyGreedy, Queue, enter_gain, next_to_weigh
from vocabsmith.traffic.mining.traffic import TrafficIndex


def pick_without_overlap(traffic: TrafficIndex, weights: Array, max_pieces: int) -> Iterator[str]:
    """Yield the run that removes the most weight, again and again. `weights` gives each slot's token its worth.

    An occurrence of n tokens removes n - 1. A run that the traffic does not allow is yielded too, to be counted among
    the refused, but it takes no tokens from the others.
    """
    runs = _Runs.none(weights)

    def upper_bounds() -> Iterator[Array]:
        nonlocal runs
        for band in bands(traffic, weights, max_pieces):
            runs = runs._replace(
                pieces=np.concatenate([runs.pieces, band.pieces]),
                firsts=np.concatenate([runs.firsts, band.firsts + len(runs.slots)]),
                sizes=np.concatenate([runs.sizes, band.sizes]),
                slots=np.concatenate([runs.slots, band.slots]),
            )
            yield band.scores

    picks = LazyGreedy(upper_bounds(), lambda queue: _pick_run(queue, runs))
    for run in picks:
        literal = traffic.literal_at(runs.slots[runs.firsts[run]], runs.pieces[run])
        if traffic.allows(literal):
            _take(runs, run)
            picks.gains_changed()
        yield literal


class _Runs(NamedTuple):
    """The candidates of all bands so far, as a `Band` has them, and the tokens that picks have taken."""

    pieces: Array
    firsts: Array
    sizes: Array
    slots: Array
    weights: Array  # By slot.
    taken: Array  # By slot.
    is_free: Array  # By slot, while one run is weighed: it starts here, and overlaps no pick.

    @classmethod
    def none(cls, weights: Array) -> "_Runs":
        empty = np.empty(0, np.int64)
        taken, is_free = np.zeros((2, len(weights)), np.uint8)
        return cls(empty, empty, empty, np.empty(0, np.int32), weights=weights, taken=taken, is_free=is_free)


@inline
def _any_set(flags: Array, start: int, stop: int) -> bool:
    while start < stop and not flags[start]:
        start += 1
    return start < stop


@inline
def _chain_weight(runs: _Runs, start: int, pieces: int, take: int) -> int:
    """Sum a chain of free occurrences that overlap one another, from the left, and clear their `is_free`.

    In "aaaaa" the run "aa" starts at 0, 1, 2 and 3. Those at 0 and 2 count.
    """
    total = counted_until = 0
    slot, chain_stop = start, start + 1
    while slot < chain_stop:
        if runs.is_free[slot]:
            runs.is_free[slot] = False
            chain_stop = slot + pieces
            if slot >= counted_until:
                total += runs.weights[slot]
                counted_until = chain_stop
        if take and slot < counted_until:
            runs.taken[slot] = True
        slot += 1
    return total


@inline
def _free_weight(runs: _Runs, run: int, take: int) -> int:
    """Sum the occurrences that overlap no earlier pick and no earlier occurrence. With `take`, they become a pick."""
    pieces = runs.pieces[run]
    slots = runs.slots[runs.firsts[run] : runs.firsts[run] + runs.sizes[run]]  # In no order.
    for slot in slots:
        runs.is_free[slot] = not _any_set(runs.taken, slot, slot + pieces)
    total = 0
    for slot in slots:
        if runs.is_free[slot] and not _any_set(runs.is_free, max(slot - pieces + 1, 0), slot):
            total += _chain_weight(runs, slot, pieces, take)
    return total


@Kernel
def _take(runs: _Runs, run: int) -> int:
    return _free_weight(runs, run, True)


@Kernel
def _pick_run(queue: Queue, runs: _Runs) -> int:
    """Weigh the queue's runs until it has an answer, and return that."""
    while True:
        run = next_to_weigh(queue)
        if run < 0:
            return run
        enter_gain(queue, run, _free_weight(runs, run, False) * (runs.pieces[run] - 1))

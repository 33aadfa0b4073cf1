"""Pick runs of base tokens greedily, where a token that one pick has taken counts for no other."""

from collections.abc import Iterator

import numpy as np

from vocabsmith.native import Array, Kernel
from vocabsmith.traffic.mining.candidates import Candidate, candidates, lazy_greedy
from vocabsmith.traffic.mining.traffic import TrafficIndex


def pick_without_overlap(traffic: TrafficIndex, weights: Array, max_pieces: int) -> Iterator[str]:
    """Yield the run that removes the most weight, again and again. `weights` gives each slot's token its worth.

    An occurrence of n tokens removes n - 1. A run that the traffic does not allow is yielded too, to be counted among
    the refused, but it takes no tokens from the others.
    """
    taken = np.zeros(len(weights), np.uint8)

    def free_weight(run: Candidate, *, take: bool) -> int:
        return _free_weight(np.sort(run.slots), run.pieces, weights, taken, take)

    def gain(run: Candidate) -> int:
        return free_weight(run, take=False) * (run.pieces - 1)

    runs = candidates(traffic, weights, max_pieces)
    upper_bounds = ((run.score, run) for run in runs if traffic.might_allow(run.literal(traffic)))
    for run in lazy_greedy(upper_bounds, gain):
        literal = run.literal(traffic)
        if traffic.allows(literal):
            free_weight(run, take=True)
        yield literal


@Kernel
def _free_weight(slots: Array, pieces: int, weights: Array, taken: Array, take: int) -> int:
    """Sum the occurrences that overlap no earlier pick and no earlier occurrence. With `take`, they become a pick."""
    total = 0
    free_from = 0  # The end of the last occurrence that was counted.
    for index in range(len(slots)):
        start = slots[index]
        stop = start
        while start >= free_from and stop < start + pieces and not taken[stop]:
            stop += 1
        if stop == start + pieces:
            total += weights[start]
            free_from = stop
            if take:
                for slot in range(start, stop):
                    taken[slot] = 1
    return total

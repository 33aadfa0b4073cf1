"""Selectors that count runs of base tokens: `frequency`, `adaptivocab`, `prefill-value` and `uniform`."""

from collections.abc import Iterator

import numpy as np

from vocabsmith.native import Array, Kernel
from vocabsmith.traffic.mining.candidates import Candidate, candidates, lazy_greedy
from vocabsmith.traffic.mining.traffic import TrafficIndex


def frequency(traffic: TrafficIndex, budget: int, max_pieces: int = 32) -> Iterator[str]:
    """The commonest runs in whole prompts: VocabPerf's control."""
    for one in candidates(traffic, traffic.by_slot(traffic.counts), max_pieces, by_length=False):
        yield traffic.literal_at(one.slots[0], one.pieces)


def adaptivocab(traffic: TrafficIndex, budget: int, max_pieces: int = 3) -> Iterator[str]:
    """Tokens removed from whole prompts, after Nakash et al. (2025)."""
    return _without_overlap(traffic, traffic.by_slot(traffic.counts), max_pieces)


def prefill_value(traffic: TrafficIndex, budget: int, max_pieces: int = 32) -> Iterator[str]:
    """Prefill time removed from fresh tokens, after VocabPerf."""
    return _without_overlap(traffic, traffic.fresh_time, max_pieces)


def uniform(traffic: TrafficIndex, budget: int, max_pieces: int = 32) -> Iterator[str]:
    """Fresh tokens removed: VocabPerf's ablation of `prefill-value`."""
    return _without_overlap(traffic, traffic.fresh, max_pieces)


def _without_overlap(traffic: TrafficIndex, weights: Array, max_pieces: int) -> Iterator[str]:
    taken = np.zeros(len(weights), np.uint8)

    def gain(one: Candidate, take: bool = False) -> int:
        return _free_weight(np.sort(one.slots), one.pieces, weights, taken, take) * (one.pieces - 1)

    def literal_of(one: Candidate) -> str:
        return traffic.literal_at(one.slots[0], one.pieces)

    possible = (
        (one.score, one) for one in candidates(traffic, weights, max_pieces) if traffic.might_allow(literal_of(one))
    )
    for one in lazy_greedy(possible, gain):
        if traffic.allows(literal_of(one)):
            gain(one, take=True)
        yield literal_of(one)


@Kernel
def _free_weight(slots: Array, pieces: int, weights: Array, taken: Array, take: int) -> int:
    """Sum the occurrences that overlap no earlier pick and no earlier occurrence. With `take`, they become a pick."""
    total = free_from = 0
    for index in range(len(slots)):
        at = slot = slots[index]
        while slot >= free_from and at < slot + pieces and not taken[at]:
            at += 1
        if at == slot + pieces:
            total, free_from = total + weights[slot], at
            for at in range(slot, free_from if take else slot):
                taken[at] = 1
    return total

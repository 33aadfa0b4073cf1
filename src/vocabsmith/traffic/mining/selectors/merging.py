"""Run BPE over parts of the traffic, starting from the base's tokens. `continued-bpe` and `agentvocab` build on it."""

from collections.abc import Iterator

import numpy as np

from vocabsmith.building.bpe.continued import NewToken, continue_merging
from vocabsmith.building.bpe.merge import Words
from vocabsmith.native import Array
from vocabsmith.traffic.mining.selectors.interface import SelectorSettings
from vocabsmith.traffic.mining.traffic import TrafficIndex

# Far more merges are learned than literals are wanted, since the screen refuses many.
_MERGES_PER_LITERAL = 8
_SPARE_MERGES = 1000


def find_spans(included: Array, *, breaks: Array | None = None) -> tuple[Array, Array]:
    """Return the starts and the stops of the spans of two or more included slots. A slot in `breaks` starts a new one.

    With included = [1, 1, 1, 0, 1, 0, 1, 1], the starts are [0, 6] and the stops are [3, 8].
    """
    joins_previous = included[:-1] & included[1:]
    if breaks is not None:
        joins_previous &= ~breaks[1:]
    joined = np.concatenate([[False], joins_previous, [False]])  # joined[n]: slots n - 1 and n are in one span.
    starts = np.flatnonzero(joined[1:] & ~joined[:-1])
    stops = np.flatnonzero(joined[:-1] & ~joined[1:]) + 1
    return starts, stops


def merge_within(traffic: TrafficIndex, starts: Array, stops: Array, settings: SelectorSettings) -> Iterator[NewToken]:
    """Yield the tokens that BPE learns, in order, when each span of slots is a word. Whole prompts are counted."""
    lengths = stops - starts
    offsets = np.cumsum(lengths) - lengths  # Where each span starts once they are laid end to end.
    slots = np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())
    counts = traffic.by_slot(traffic.counts)[starts]
    words = Words(symbols=traffic.tokens[slots], lengths=lengths, counts=counts, unknown=0)
    pieces_by_id = np.ones(traffic.tokens.max() + 1, np.int32)
    limit = _MERGES_PER_LITERAL * settings.budget + _SPARE_MERGES
    return continue_merging(words, pieces_by_id, limit=limit, max_length=settings.max_pieces)

"""Where the literals that `exact` has chosen match the traffic, and what one more would gain."""

import functools
import math

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.mining.selectors.cells import build_cells
from vocabsmith.traffic.mining.selectors.match_kernel import SEGMENT, MatchState, try_literal
from vocabsmith.traffic.mining.traffic import TrafficIndex

CAUTION = 2.0  # A gain is lowered by about this many standard errors, taken over conversations.
_SEARCHES_KEPT = 256


class Matches:
    """The traffic under the literals chosen so far."""

    def __init__(self, traffic: TrafficIndex) -> None:
        self._traffic = traffic
        self._find = functools.lru_cache(maxsize=_SEARCHES_KEPT)(traffic.finder.find)
        self._reply_hits = None if traffic.written is None else _ReplyHits(traffic, traffic.written)
        owners = traffic.owners()
        segments = np.empty(len(owners), SEGMENT)
        segments["stop"] = traffic.first_bytes[1:]
        segments["owner"] = owners
        segments["spread"] = traffic.spread()
        self._state = MatchState(
            cells=build_cells(traffic),
            segments=segments,
            gain_by_owner=np.zeros(owners.max() + 1, np.int64),
            shared_squares=np.zeros(1),
        )

    def worth(self, literal: str) -> float:
        """Return the fresh tokens that a literal would remove, discounted if they come from few conversations.

        A gain of 100 is worth 33 if one conversation gives it all, and 83 if a hundred give 1 each.
        """
        gain = self._try(literal, keep=False)
        if gain <= 0:
            return 0
        owner_squares = float(np.square(self._state.gain_by_owner, dtype=float).sum())
        standard_error = math.sqrt(self._state.shared_squares[0] + owner_squares)
        return gain / (1 + CAUTION * standard_error / gain)

    def add(self, literal: str) -> int:
        """Choose a literal, and return the fresh tokens that it removes. Below 0, it does harm."""
        return self._try(literal, keep=True)

    def replaced(self, literal: str) -> int:
        """Return the fresh base tokens that a chosen literal still stands for, less its own."""
        data = literal.encode()
        cells = self._state.cells[self._find(data)]
        is_used = (cells["longest"] == len(data)) & (cells["inside"] == 0)
        (pieces,) = self._traffic.base.ids([literal])
        return int(cells["weight"][is_used].sum()) * (len(pieces) - 1)

    def clear(self) -> None:
        """Forget every literal that was chosen."""
        self._state.cells["longest"] = 0
        self._state.cells["inside"] = 0
        if self._reply_hits is not None:
            self._reply_hits.clear()

    def _try(self, literal: str, *, keep: bool) -> int:
        """Return the fresh tokens that a literal removes, less the cache hits that it loses. With `keep`, choose it."""
        data = literal.encode()
        places = self._find(data)
        self._state.gain_by_owner[:] = 0
        self._state.shared_squares[0] = 0
        gain = try_literal(self._state, places, len(data), keep)
        if self._reply_hits is not None:
            gain -= self._reply_hits.lost_to(places, keep=keep)
        return gain


class _ReplyHits:
    """The cache hits on what the model wrote, where outputs are cached.

    The model writes in the base's tokens. So when a reply comes back in a prompt, it hits only up to its first literal.
    """

    def __init__(self, traffic: TrafficIndex, hits_by_slot: Array) -> None:
        self._traffic = traffic
        self._first_bytes = traffic.first_bytes.astype(np.int32)
        self._hits_before = np.concatenate([[0], np.cumsum(np.maximum(hits_by_slot, 0))])
        self.clear()

    def clear(self) -> None:
        self._hits_until = self._traffic.first_slots[1:].copy()  # By segment: the first slot that no longer hits.

    def lost_to(self, places: Array, *, keep: bool) -> int:
        """Return the tokens that a literal at these bytes turns from cached to fresh. With `keep`, they stay lost."""
        segments, first_places = self._first_in_each_segment(places)
        old_ends = self._hits_until[segments]
        new_ends = np.minimum(np.searchsorted(self._traffic.starts, first_places, "right") - 1, old_ends)
        if keep:
            self._hits_until[segments] = new_ends
        return int((self._hits_before[old_ends] - self._hits_before[new_ends]).sum())

    def _first_in_each_segment(self, places: Array) -> tuple[Array, Array]:
        """Return the segments that hold some of these sorted places, and the first place in each."""
        if len(places) > len(self._first_bytes):  # It is quicker to look up the shorter list in the longer.
            borders = np.searchsorted(places, self._first_bytes)
            segments = np.flatnonzero(np.diff(borders))
            return segments, places[borders[segments]]
        segment_of_place = np.searchsorted(self._first_bytes, places, "right") - 1
        segments, first_indexes = np.unique(segment_of_place, return_index=True)
        return segments, places[first_indexes]

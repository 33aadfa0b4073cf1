"""Where the literals that `exact` has chosen match the traffic, and what one more would gain."""

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.mining.greedy import Queue
from vocabsmith.traffic.mining.selectors.cells import build_cells
from vocabsmith.traffic.mining.selectors.match_kernel import (
    OWNER,
    TRIAL,
    MatchState,
    ReplyHits,
    pick_literal,
    try_literal,
)
from vocabsmith.traffic.mining.traffic import TrafficIndex


class Matches:
    """The traffic under the literals chosen so far."""

    def __init__(self, traffic: TrafficIndex) -> None:
        self._traffic = traffic
        owners = traffic.owners()
        self._state = MatchState(
            cells=build_cells(traffic),
            segment_stops=traffic.first_bytes[1:],
            segment_owners=owners,
            segment_spreads=traffic.spread(),
            replies=_reply_hits(traffic),
            owners=np.zeros(owners.max() + 1, OWNER),
            trial=np.zeros(1, TRIAL),
        )
        self._all_hits_until = self._state.replies.hits_until.copy()
        self._add_kept()

    def worth(self, literal: str) -> float:
        """Return the fresh tokens that a literal would remove, discounted if they come from few conversations."""
        self._try(literal, keep=False)
        return float(self._state.trial["worth"][0])

    def weigh(self, queue: Queue, starts: Array, stops: Array, discounts: Array) -> int:
        """Give a `LazyGreedy` the worth of its items, which are the texts from `starts` to `stops` in the traffic."""
        return pick_literal(queue, self._state, self._traffic.finder.index, starts, stops, discounts)

    def add(self, literal: str) -> int:
        """Choose a literal, and return the fresh tokens that it removes. Below 0, it does harm."""
        return self._try(literal, keep=True)

    def replaced(self, literal: str) -> int:
        """Return the fresh base tokens that a chosen literal still stands for, less its own."""
        data = literal.encode()
        cells = self._state.cells[self._traffic.finder.find(data)]
        is_used = (cells["longest"] == len(data)) & (cells["inside"] == 0)
        (pieces,) = self._traffic.base.ids([literal])
        return int(cells["weight"][is_used].sum()) * (len(pieces) - 1)

    def clear(self) -> None:
        """Forget every literal that was chosen, but for those of an earlier patch."""
        self._state.cells["longest"] = 0
        self._state.cells["inside"] = 0
        self._state.trial["chosen"] = 0
        self._state.replies.hits_until[:] = self._all_hits_until
        self._add_kept()

    def _add_kept(self) -> None:
        for literal in self._traffic.kept:
            self.add(literal)

    def _try(self, literal: str, *, keep: bool) -> int:
        """Return the fresh tokens that a literal removes, less the cache hits that it loses. With `keep`, choose it."""
        data = literal.encode()
        return try_literal(self._state, self._traffic.finder.find(data), len(data), keep)


def _reply_hits(traffic: TrafficIndex) -> ReplyHits:
    """Return the hits on replies, with no literal chosen yet. There are none unless replies are kept or spared."""
    hits_before = np.zeros(1, np.int64)
    first_slots = stop_slots = np.empty(0, np.int64)
    if traffic.written is not None:
        hits_before = np.zeros(len(traffic.written) + 1, np.int64)
        np.maximum(traffic.written, 0, out=hits_before[1:])
        np.cumsum(hits_before, out=hits_before)
        borders = traffic.reply_borders
        has_hits = np.diff(hits_before[borders]) > 0
        first_slots, stop_slots = borders[:-1][has_hits], borders[1:][has_hits]
    hits = (hits_before[stop_slots] - hits_before[first_slots]).astype(float)
    usual_loss = 0
    if traffic.charges_for_later_replies and len(hits):
        # A random token is likelier to be in a long reply, and on average stands at its middle.
        usual_loss = int(np.average(hits, weights=hits) / 2)
    return ReplyHits(
        starts=traffic.starts[first_slots],
        stops=traffic.starts[stop_slots],
        first_slots=first_slots,
        hits_until=stop_slots,
        slot_starts=traffic.starts,
        hits_before=hits_before,
        usual_loss=usual_loss,
    )

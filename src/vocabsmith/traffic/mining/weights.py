"""How often the engine computes each token of the traffic. A slot is a token's position (see `TrafficIndex`)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.workload.caches import PrefixCache
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.encoded import Encoded
from vocabsmith.traffic.workload.tree import Tree

_TIME_SCALE = 1000  # The weight of a token in the longest prompt. Weights are whole numbers, so that sums are exact.


@dataclass(frozen=True, kw_only=True)
class FreshRuns:
    """All that a cache leaves to compute. Run i is the slots `starts[i]` to `stops[i]`, of one node of one request."""

    requests: Array
    nodes: Array
    starts: Array
    stops: Array
    prompt_lengths: Array  # By request.
    slot_count: int

    @classmethod
    def of(cls, encoded: Encoded, tree: Tree, cache: PrefixCache, *, first_slots: Array) -> "FreshRuns":
        """Serve the tree of these prompts. `first_slots` is by segment."""
        lengths = tree.lengths()
        tails = np.fromiter(encoded.tails(lengths - cache.unrounded_hits(tree)), np.dtype((np.int64, 3)))
        requests, nodes, first_tokens = tails.T
        segments = np.array(encoded.prompts.segment_of)[nodes]
        stops = first_slots[segments + 1]
        starts = np.minimum(first_slots[segments] + first_tokens, stops)  # Ids that stand for no text have no slots.
        return cls(
            requests=requests,
            nodes=nodes,
            starts=starts,
            stops=stops,
            prompt_lengths=lengths,
            slot_count=int(first_slots[-1]),
        )

    def counts(self) -> Array:
        """Return, by slot, how often it is computed."""
        return self._sum_by_slot(self.starts, self.stops, 1)

    def times(self, profile: Profile) -> Array:
        """Return, by slot and to scale, the time that it takes to compute it so often."""
        marginal = profile.marginal(self.prompt_lengths)
        token_times = np.rint(_TIME_SCALE * marginal / marginal.max()).astype(np.int64)  # By request.
        return self._sum_by_slot(self.starts, self.stops, token_times[self.requests])

    def counts_within(self, spans: Mapping[int, Sequence[tuple[int, int]]]) -> Array:
        """Return `counts` for only some spans of slots, which are given by node and do not overlap."""
        overlaps = [
            (max(start, span_start), span_stop)
            for node, start in zip(self.nodes.tolist(), self.starts.tolist(), strict=True)
            for span_start, span_stop in spans.get(node, ())
            if span_stop > start
        ]
        starts, stops = np.array(overlaps, np.int64).reshape(-1, 2).T
        return self._sum_by_slot(starts, stops, 1)

    def _sum_by_slot(self, starts: Array, stops: Array, weights: Array | int) -> Array:
        """Add each run's weight to all of its slots, as a step up at its start and a step down at its stop."""
        steps = np.zeros(self.slot_count + 1, np.int64)
        np.add.at(steps, starts, weights)
        np.subtract.at(steps, stops, weights)
        return np.cumsum(steps, out=steps)[:-1]

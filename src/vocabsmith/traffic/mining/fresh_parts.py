"""Which text the fresh tokens are: by role, by token, and as the text itself."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from vocabsmith.native import Array
from vocabsmith.native.utf8 import END_BYTE
from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.traffic.workload.encoded import Encoded

_BATCH_TOKENS = 1 << 18


class FreshParts:
    """The ends of the prompts that a server computes. A *part* is a segment's tokens from some start on."""

    def __init__(self, encoded: Encoded, fresh: Array) -> None:
        """`fresh` is how many of each request's last tokens are computed."""
        self._encoded = encoded
        prompts = encoded.prompts
        parents = np.array(prompts.parents, np.int64)
        sizes = np.array(encoded.ids.lengths, np.int64)[prompts.segment_of]
        nodes = np.array([request.node for request in prompts.requests], np.int64)[fresh > 0]
        remaining = fresh[fresh > 0]

        # All requests step back through their segments together, since a small cache leaves many of each to compute.
        times_whole = np.zeros(len(parents), np.int64)
        self._times = Counter[tuple[int, int]]()  # By node of the prompts, and start.
        while len(nodes):
            starts = sizes[nodes] - remaining
            np.add.at(times_whole, nodes[starts <= 0], 1)
            self._times.update(zip(nodes[starts > 0].tolist(), starts[starts > 0].tolist(), strict=True))
            nodes, remaining = parents[nodes[starts < 0]], -starts[starts < 0]
        self._times.update({(node, 0): times for node, times in enumerate(times_whole.tolist()) if times})

    def by_role(self) -> dict[str, int]:
        """Return the fresh tokens of each role, the most first."""
        prompts, lengths = self._encoded.prompts, self._encoded.ids.lengths
        roles = Counter[str]()
        for (node, start), times in self._times.items():
            roles[prompts.roles[node]] += times * (lengths[prompts.segment_of[node]] - start)
        return dict(roles.most_common())

    def by_id(self, id_limit: int) -> Array:
        """Return how often each token is computed."""
        uses = np.zeros(id_limit, np.int64)
        for parts, times in self._batches():
            ids = np.concatenate([self._encoded.ids[segment][start:] for segment, start in parts])
            uses += times * np.bincount(ids, minlength=id_limit)[:id_limit]
        return uses

    def texts(self, tokenizer: LoadedTokenizer) -> Iterator[tuple[bytes, int]]:
        """Yield all the text in pieces, each with how often it is computed. No literal spans two parts in a piece."""
        encoded = self._encoded
        for parts, times in self._batches():
            texts = [encoded.prompts.segments[segment] for segment, start in parts if start == 0]
            texts += tokenizer.decode([encoded.ids[segment][start:].tolist() for segment, start in parts if start > 0])
            yield END_BYTE.join(map(str.encode, texts)), times

    def _batches(self) -> Iterator[tuple[list[tuple[int, int]], int]]:
        """Yield the distinct parts, as (segment, start), in small batches of those that are computed equally often."""
        times_of_part = Counter[tuple[int, int]]()
        for (node, start), times in self._times.items():
            times_of_part[self._encoded.prompts.segment_of[node], start] += times
        batches = defaultdict(list)
        tokens = Counter[int]()
        for (segment, start), times in times_of_part.items():
            batches[times].append((segment, start))
            tokens[times] += self._encoded.ids.lengths[segment] - start
            if tokens[times] >= _BATCH_TOKENS:
                del tokens[times]
                yield batches.pop(times), times
        for times, parts in batches.items():
            yield parts, times

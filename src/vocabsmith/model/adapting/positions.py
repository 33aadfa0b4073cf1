"""Where in a set of passages the next window falls."""

import functools
import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vocabsmith.model.passages import Passage
from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch
from vocabsmith.traffic.workload.encoded import encode_all

_COMMONNESS_POWER = 0.75  # A token is trained about as often as this power of its count in the data,
_READ_BACK_POWER = 0.25  # and read back about as often as this one. A rare token's text is no easier to learn.
_CACHED_PASSAGES = 512


class TokenPosition(NamedTuple):
    """A passage's number in its set, and a token's number in that passage's patched spelling."""

    passage: int
    token: int


class _QueuedToken(NamedTuple):
    """A new token in a heap. The least trained comes first, and of those the most common."""

    exposure: float  # How often it had been trained when it was queued, for how common it is.
    negated_count: int
    id: int


class PositionPicker:
    """Picks the tokens of one set that windows are laid over. An *offset* counts tokens through all its passages."""

    def __init__(
        self, passages: Sequence[Passage], patch: Patch, random: np.random.Generator, *, urgency: Mapping[int, int]
    ) -> None:
        """A token is read back `urgency` times as often as another that is as common. The default is 1."""
        self._random = random
        self.aligned = functools.lru_cache(_CACHED_PASSAGES)(lambda number: Aligned.of(passages[number].text, patch))
        ids = encode_all([passage.text for passage in passages], patch.patched)
        self._passage_offsets = np.cumsum([0] + [len(passage_ids) for passage_ids in ids])
        self._unused_offsets = _shuffled_offsets(np.concatenate(ids), patch.ids, random)
        self._offsets = [np.array(offsets) for offsets in self._unused_offsets.values()]
        self._read_back_bounds = np.cumsum(
            [
                urgency.get(token_id, 1) * len(offsets) ** _READ_BACK_POWER
                for token_id, offsets in self._unused_offsets.items()
            ]
        )
        self._queue = [_QueuedToken(0.0, -len(offsets), token_id) for token_id, offsets in self._unused_offsets.items()]
        heapq.heapify(self._queue)

    def anywhere(self) -> TokenPosition:
        """Return any of the set's tokens, each as likely as another."""
        token_count = max(self._passage_offsets[-1], 1)
        return self._locate(int(self._random.integers(token_count)))

    @property
    def has_new_tokens(self) -> bool:
        return bool(self._offsets)

    def at_token_to_read_back(self) -> TokenPosition:
        """Return any position of a random new token. The set must have one."""
        drawn = self._random.random() * self._read_back_bounds[-1]
        offsets = self._offsets[int(np.searchsorted(self._read_back_bounds, drawn))]
        return self._locate(int(self._random.choice(offsets)))

    def at_least_trained_token(self, times_trained: Array) -> TokenPosition:
        """Return a position of the new token that has been trained least, for how common it is.

        No position is chosen twice, or a token that is rare here would be learnt by rote. When all have been chosen,
        windows fall anywhere.
        """
        while self._queue:
            queued = heapq.heappop(self._queue)
            unused_offsets = self._unused_offsets[queued.id]
            if not unused_offsets:
                continue
            exposure = times_trained[queued.id] / (-queued.negated_count) ** _COMMONNESS_POWER
            heapq.heappush(self._queue, queued._replace(exposure=exposure))
            if exposure == queued.exposure:  # Otherwise it has stood in a window since, and may no longer be first.
                return self._locate(unused_offsets.pop())
        return self.anywhere()

    def _locate(self, offset: int) -> TokenPosition:
        passage = int(np.searchsorted(self._passage_offsets[:-1], offset, "right")) - 1
        return TokenPosition(passage, offset - int(self._passage_offsets[passage]))


def _shuffled_offsets(ids: Array, new_ids: Sequence[int], random: np.random.Generator) -> dict[int, list[int]]:
    """Return, for each of `new_ids` that occurs in `ids`, the offsets at which it stands, in a random order."""
    offsets = random.permutation(np.flatnonzero(np.isin(ids, new_ids)))
    offsets = offsets[np.argsort(ids[offsets], kind="stable")]
    present, starts, counts = np.unique(ids[offsets], return_index=True, return_counts=True)
    return {
        token_id: offsets[start : start + count].tolist()
        for token_id, start, count in zip(present.tolist(), starts, counts, strict=True)
    }

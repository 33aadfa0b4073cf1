"""Read prompts that go on from one another, computing each shared token once, as a serving engine does."""

import inspect
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from vocabsmith.common.threads import GLOBAL_STATE
from vocabsmith.model.gating.measures.scoring import Choices, forward, last_logits

_CACHE_NAMES = ("cache", "past_key_values")  # What transformers calls it, and what its earlier releases do.
_TOKENS_A_PASS = 512  # This bounds the memory of the attention mask and of the logits.


def _shared_ids(first: Sequence[int], second: Sequence[int]) -> int:
    """Return how many ids two sequences have in common at their start."""
    length = min(len(first), len(second))
    differences = np.flatnonzero(np.array(first[:length]) != np.array(second[:length]))
    return int(differences[0]) if len(differences) else length


class CachedReader:
    """A model with the keys and values of the last sequence that it read.

    A recurrent layer's state cannot be wound back. A model that has one reads each prompt from its start, and uses its
    cache only to write.
    """

    def __init__(self, network: Any) -> None:
        with GLOBAL_STATE:
            from transformers import cache_utils

        self._network = network
        parameters = inspect.signature(network.forward).parameters
        self._cache_name = next((name for name in _CACHE_NAMES if name in parameters), None)
        self._cache: Any = None
        self._cached_ids: list[int] = []

        self._forward([0], count=1)  # To see which kind of cache the model makes.
        attention_layers = (cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer)
        own_cache: Any = self._cache
        is_plain = type(own_cache) is cache_utils.DynamicCache
        self._can_rewind = is_plain and all(type(layer) in attention_layers for layer in own_cache.layers)
        # With no config, a cache keeps all of a sliding layer's past, which the model's mask then hides.
        self._cache = cache_utils.DynamicCache() if self._can_rewind else None

    def score(self, prompt: list[int], reply: list[int], unshared: Sequence[int]) -> Choices:
        """Return the model's choices at each token of a reply."""
        parts = []
        done = 0
        for logits in self._read(prompt + reply[:-1], count=len(reply)):
            parts.append(Choices.of(logits, reply[done : done + len(logits)], unshared))
            done += len(logits)
        return Choices.join(parts)

    def write(self, prompt: list[int], *, most_tokens: int, end_ids: Collection[int]) -> list[int]:
        """Return the model's greedy reply, up to and with its end id. No id is suppressed."""
        written: list[int] = []
        while len(written) < most_tokens and not (written and written[-1] in end_ids):
            (logits,) = self._read(prompt + written, count=1)
            written.append(int(logits[0].argmax()))
        return written

    def _read(self, ids: list[int], *, count: int) -> Iterator[Tensor]:
        """Yield the logits of the last `count` positions of a sequence, in runs."""
        first_wanted = len(ids) - count
        self._rewind(ids, first_wanted)
        step = _TOKENS_A_PASS if self._can_rewind else len(ids)
        for start in range(len(self._cached_ids), len(ids), step):
            stop = min(start + step, len(ids))
            wanted = stop - max(start, first_wanted)
            logits = self._forward(ids[start:stop], count=max(wanted, 1))
            self._cached_ids = [] if self._cache is None else ids[:stop]
            if wanted > 0:
                yield logits

    def _forward(self, ids: list[int], *, count: int) -> Tensor:
        """Read ids after those in the cache, and return the logits of the last `count`."""
        if self._cache_name is None:
            return last_logits(self._network, [ids], count=count)[0]
        output = forward(self._network, [ids], count=count, use_cache=True, **{self._cache_name: self._cache})
        self._cache = output.get(self._cache_name)
        logits: Tensor = output.logits[0, -count:]
        return logits

    def _rewind(self, ids: list[int], first_wanted: int) -> None:
        """Keep only as much of the cache as `ids` can go on from."""
        kept = min(_shared_ids(self._cached_ids, ids), first_wanted)
        if self._can_rewind:
            if kept < len(self._cached_ids):
                self._cache.crop(kept - len(self._cached_ids))
            self._cached_ids = ids[:kept]
        elif not kept == len(self._cached_ids) == len(ids) - 1:
            self._cache = None
            self._cached_ids = []

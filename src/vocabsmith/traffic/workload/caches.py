"""How many of each prompt's tokens an engine finds in its prefix cache. `docs/replay.md` has the rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.workload.block_cache import block_hits
from vocabsmith.traffic.workload.options import STICKY
from vocabsmith.traffic.workload.radix_cache import radix_hits
from vocabsmith.traffic.workload.tree import Tree, numbered


@dataclass(frozen=True, kw_only=True)
class CacheRule:
    """How one kind of cache finds tokens and evicts them. An engine's record names its rule."""

    # By request: how many of its first tokens the cache has, if it never runs out of room.
    matches: Callable[[Tree], list[int]]
    # By request: its cached tokens, given the block size and the number of blocks. None if the cache never has to
    # choose what to evict. Its capacity then only limits a request's length, and there is no sweep over capacities.
    hits_under_eviction: Callable[[Tree, int, int], Array] | None
    has_blocks: bool = True  # If not, it reuses single tokens, and `--block-size` is refused.


def match_any_earlier(tree: Tree) -> list[int]:
    """Return the length of each prompt's longest common prefix with any earlier request."""
    is_cached = [True] + [False] * len(tree.parents)  # By node. The root always is.
    matches = []
    for prompt, stored in zip(tree.prompts, tree.stored, strict=True):
        while not is_cached[prompt]:
            prompt = tree.parents[prompt]
        matches.append(tree.depths[prompt])
        while not is_cached[stored]:
            is_cached[stored] = True
            stored = tree.parents[stored]
    return matches


def match_previous(tree: Tree) -> list[int]:
    """Return the length of each prompt's common prefix with the request just before it."""
    previous_nodes = [0, *tree.stored]  # The first request finds only the root.
    return [tree.shared(prompt, previous) for prompt, previous in zip(tree.prompts, previous_nodes, strict=False)]


BLOCK_POOL = CacheRule(matches=match_any_earlier, hits_under_eviction=block_hits)
RADIX_TREE = CacheRule(matches=match_any_earlier, hits_under_eviction=radix_hits)
SINGLE_SLOT = CacheRule(matches=match_previous, hits_under_eviction=None, has_blocks=False)


@dataclass(frozen=True)
class CacheSettings:
    """What a user can set of a cache. It is a result's `engine` field."""

    name: str  # The engine's.
    block_size: int
    capacity: int | None = None  # In tokens.
    warm: bool = False  # The same requests have just been served once.
    cache_outputs: bool = False
    replicas: int = 1  # Of each model. Each has this capacity.
    routing: str = STICKY

    @property
    def usable_tokens(self) -> int | None:
        """The capacity, cut down to whole blocks."""
        if self.capacity is None:
            return None
        return self.capacity // self.block_size * self.block_size


@dataclass(frozen=True)
class CacheOutcome:
    """Each request's cached and fresh tokens, under one tokenizer and one cache."""

    tree: Tree
    cached: Array
    fresh: Array


@dataclass(frozen=True)
class PrefixCache:
    """A simulated cache: an engine's rule, with the user's settings. Nothing is kept from one call to the next."""

    rule: CacheRule
    settings: CacheSettings

    def with_settings(self, **changes: Any) -> "PrefixCache":
        return replace(self, settings=replace(self.settings, **changes))

    def serve(self, tree: Tree) -> CacheOutcome:
        """Serve the tree's requests in order, and return what was cached and what was computed."""
        cached = self.cached_tokens(tree)
        return CacheOutcome(tree, cached, tree.lengths() - cached)

    def cached_tokens(self, tree: Tree) -> Array:
        """Return each request's hit in tokens. One that does not fit has none, and leaves the cache as it was."""
        hits = np.zeros(len(tree.prompts), np.int64)
        servers = self.servers(tree)
        fits = self.fits(tree)
        passes = 2 if self.settings.warm else 1
        for server in np.unique(servers[fits]):
            requests = np.flatnonzero(fits & (servers == server)).tolist()
            prompts = [tree.prompts[request] for request in requests]
            stored = [tree.stored[request] for request in requests]
            served = Tree(tree.parents, tree.depths, prompts * passes, stored * passes)
            hits[requests] = self._hits(served)[-len(requests) :]
        return hits

    def servers(self, tree: Tree) -> Array:
        """Return the number of the server that gets each request. Each model has replicas of its own."""
        models = np.array(tree.models or [0] * len(tree.prompts), np.int64)
        conversations = np.array(tree.conversations or [0] * len(tree.prompts), np.int64)
        servers = models * self.settings.replicas
        for model in np.unique(models):
            requests = np.flatnonzero(models == model)
            turns = (
                numbered(conversations[requests].tolist()) if self.settings.routing == STICKY else range(len(requests))
            )
            servers[requests] += np.array(turns, np.int64) % self.settings.replicas
        return servers

    def fits(self, tree: Tree) -> Array:
        """Return, for each request, whether the cache is large enough to hold it."""
        usable = self.settings.usable_tokens
        return np.array([usable is None or tree.depths[node] <= usable for node in tree.stored], bool)

    def unrounded_hits(self, tree: Tree) -> Array:
        """Return the hits before they are cut down to whole blocks. The rest of a block costs any tokenizer as much.

        With blocks of 16, a match of 37 tokens hits 32, and this gives 37. If eviction cut the hit to 16, it gives 16.
        """
        hits = self.cached_tokens(tree)
        ideal = self.with_settings(block_size=1, capacity=None).cached_tokens(tree)
        unrounded: Array = np.where(ideal - hits < self.settings.block_size, ideal, hits)
        return unrounded

    def _hits(self, tree: Tree) -> Array:
        """Return the hits of requests that all fit. Eviction, which is slow, is simulated only if it may occur."""
        block_size, usable = self.settings.block_size, self.settings.usable_tokens
        if self.rule.hits_under_eviction is not None and usable is not None:
            most_needed = sum(tree.depths[node] + block_size for node in tree.stored)
            if usable < most_needed:
                return self.rule.hits_under_eviction(tree, block_size, usable // block_size)
        # The last token is always computed, since the first output comes from it.
        hits: Array = np.minimum(np.array(self.rule.matches(tree), np.int64), np.maximum(tree.lengths() - 1, 0))
        hits -= hits % block_size
        return hits

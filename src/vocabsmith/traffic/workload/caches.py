"""How many of each prompt's tokens an engine finds in its prefix cache. `docs/engines.md` has the rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.workload.block_pool import block_hits
from vocabsmith.traffic.workload.options import STICKY
from vocabsmith.traffic.workload.radix_tree import radix_hits
from vocabsmith.traffic.workload.servers import ServerShare, route, shares_of
from vocabsmith.traffic.workload.tree import Tree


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
        hits: Array = self.cached_tokens_at(self.shares(tree), [self.settings.capacity])[0]
        return hits

    def cached_tokens_at(self, shares: Sequence[ServerShare], capacities: Sequence[int | None]) -> Array:
        """Return the same for the requests of some `shares`, with a row for each of several capacities."""
        hits = np.zeros((len(capacities), sum(len(share.requests) for share in shares)), np.int64)
        for share in shares:
            hits[:, share.requests] = list(self._hits_on_one_server(share.tree, capacities))
        return hits

    def servers(self, tree: Tree) -> Array:
        """Return the number of the server that gets each request. Each model has replicas of its own."""
        return route(tree, replicas=self.settings.replicas, routing=self.settings.routing)

    def shares(self, tree: Tree) -> list[ServerShare]:
        """Return the requests that each server gets."""
        return shares_of(tree, self.servers(tree))

    def fits(self, tree: Tree) -> Array:
        """Return, for each request, whether the cache is large enough to hold it."""
        usable = self.settings.usable_tokens
        return np.full(len(tree.stored), True) if usable is None else _stored_lengths(tree) <= usable

    def unrounded_hits(self, tree: Tree) -> Array:
        """Return the hits before they are cut down to whole blocks. The rest of a block costs any tokenizer as much.

        With blocks of 16, a match of 37 tokens hits 32, and this gives 37. If eviction cut the hit to 16, it gives 16.
        """
        hits = self.cached_tokens(tree)
        ideal = self.with_settings(block_size=1, capacity=None).cached_tokens(tree)
        unrounded: Array = np.where(ideal - hits < self.settings.block_size, ideal, hits)
        return unrounded

    def _hits_on_one_server(self, tree: Tree, capacities: Sequence[int | None]) -> Iterator[Array]:
        """Yield the hits at each capacity. Eviction is simulated only where it may occur."""
        block_size = self.settings.block_size
        count = len(tree.prompts)
        if self.settings.warm:
            tree = Tree(tree.parents, tree.depths, tree.prompts * 2, tree.stored * 2)
        unlimited_hits = self._hits_without_eviction(tree)
        stored_lengths = _stored_lengths(tree)
        # Each request may leave an unfilled block behind, and the running one may ask for a spare.
        room_for_all = int((stored_lengths - unlimited_hits + block_size).sum()) + block_size

        for capacity in capacities:
            if capacity is None or capacity >= room_for_all:
                yield unlimited_hits[-count:]
                continue
            blocks = capacity // block_size
            fits = stored_lengths <= blocks * block_size
            fitting = tree if fits.all() else _only(tree, fits)
            hits = np.zeros_like(unlimited_hits)
            if self.rule.hits_under_eviction is None:
                hits[fits] = self._hits_without_eviction(fitting)
            elif fits.any():
                hits[fits] = self.rule.hits_under_eviction(fitting, block_size, blocks)
            yield hits[-count:]

    def _hits_without_eviction(self, tree: Tree) -> Array:
        # The last token is always computed, since the first output comes from it.
        hits: Array = np.minimum(np.array(self.rule.matches(tree), np.int64), np.maximum(tree.lengths() - 1, 0))
        hits -= hits % self.settings.block_size
        return hits


def _stored_lengths(tree: Tree) -> Array:
    """Return the number of tokens that each request leaves in the cache."""
    return np.array(tree.depths, np.int64)[tree.stored]


def _only(tree: Tree, kept: Array) -> Tree:
    """Return the tree with just the requests that `kept` marks."""
    return Tree(tree.parents, tree.depths, list(compress(tree.prompts, kept)), list(compress(tree.stored, kept)))

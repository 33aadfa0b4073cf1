"""How many of each prompt's tokens an engine finds in its prefix cache. `docs/replay.md` has the rules."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from vocabsmith.common.errors import VocabsmithError, check_choice, check_whole
from vocabsmith.native import Array
from vocabsmith.traffic.workload.block_cache import block_hits
from vocabsmith.traffic.workload.radix_cache import radix_hits
from vocabsmith.traffic.workload.tree import Tree

BLOCK_SIZES = {"vllm": 16, "sglang": 1, "llama.cpp": 1}


@dataclass(frozen=True)
class CacheSettings:
    name: str
    block_size: int
    capacity: int | None = None  # In tokens.
    warm: bool = False  # The same requests have just been served once.
    cache_outputs: bool = False

    @classmethod
    def of(
        cls, name: str, block_size: int | None, capacity: int | None, warm: bool, cache_outputs: bool
    ) -> "CacheSettings":
        check_choice("--engine", name, BLOCK_SIZES)
        block_size = BLOCK_SIZES[name] if block_size is None else block_size
        check_whole("--block-size", block_size, 1, 1 << 20)
        if name == "llama.cpp" and block_size != 1:
            raise VocabsmithError("llama.cpp has no blocks. Leave out --block-size.")
        if capacity is not None:
            check_whole("--capacity", capacity, 0, 1 << 48)
        return cls(name, block_size, capacity, warm, cache_outputs)

    @property
    def room(self) -> int | None:
        return None if self.capacity is None else self.capacity // self.block_size * self.block_size


def cached_tokens(tree: Tree, engine: CacheSettings) -> Array:
    """A request that does not fit in the capacity is counted as all fresh, and leaves the cache as it was."""
    if engine.warm:
        twice = replace(tree, prompts=tree.prompts * 2, stored=tree.stored * 2)
        return cached_tokens(twice, replace(engine, warm=False))[len(tree.prompts) :]
    fits = fitting(tree, engine)
    served = Tree(
        tree.parents,
        tree.depths,
        list(itertools.compress(tree.prompts, fits)),
        list(itertools.compress(tree.stored, fits)),
    )
    block, hits = engine.block_size, np.zeros(len(fits), np.int64)
    if engine.name == "llama.cpp":
        matches = [served.shared(*pair) for pair in zip(served.prompts, [0, *served.stored], strict=False)]
        hits[fits] = _reusable(served, matches, 1)
    elif engine.room is None or engine.room >= sum(tree.depths[node] + block for node in served.stored):
        hits[fits] = _reusable(served, _longest_matches(served), block)
    else:
        hits[fits] = (block_hits if engine.name == "vllm" else radix_hits)(served, block, engine.room // block)
    return hits


def fitting(tree: Tree, engine: CacheSettings) -> Array:
    return np.array([engine.room is None or tree.depths[node] <= engine.room for node in tree.stored], bool)


def unrounded(tree: Tree, engine: CacheSettings) -> Array:
    """The hits before they are cut down to whole blocks. The rest of a block costs any tokenizer as much."""
    hits, ideal = (cached_tokens(tree, one) for one in (engine, replace(engine, block_size=1, capacity=None)))
    finer: Array = np.where(ideal - hits < engine.block_size, ideal, hits)
    return finer


def _reusable(tree: Tree, matches: list[int], block: int) -> Array:
    """The last token is always computed, since the first output comes from it."""
    usable: Array = np.minimum(np.array(matches, np.int64), np.maximum(tree.lengths() - 1, 0))
    usable -= usable % block
    return usable


def _longest_matches(tree: Tree) -> list[int]:
    seen = [True] + [False] * len(tree.parents)
    matches = []
    for prompt, stored in zip(tree.prompts, tree.stored, strict=True):
        while not seen[prompt]:
            prompt = tree.parents[prompt]
        matches.append(tree.depths[prompt])
        while not seen[stored]:
            seen[stored], stored = True, tree.parents[stored]
    return matches

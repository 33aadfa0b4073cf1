"""vLLM's cache when it has to evict: a pool of blocks, a key for each full one, and a queue of the free ones.

Requests run one at a time, so between them every block is free. The queue's head is reused first. A finished request
puts its blocks at the tail, last block first, and its unfilled block at the head. Before vLLM 0.24, that one went to
the tail as well, where it took up room until its turn came.
"""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.traffic.workload.tree import Tree

NONE = -1
# Block 0 is the queue's two ends. `twin` is a later block with the same key: vLLM keeps both.
_BLOCK = np.dtype([("before", "i8"), ("after", "i8"), ("key", "i8"), ("twin", "i8")])
# The blocks that end in a node have the keys from `first_key` on. A key stands for a block and all before it.
_NODE = np.dtype([("parent", "i8"), ("depth", "i8"), ("first_key", "i8")])


class _Pool(NamedTuple):
    """The cache's state, and two scratch arrays for the running request."""

    blocks: Array
    holders: Array  # By key: the oldest block that has it.
    keys: Array  # Of the running request's full blocks.
    held: Array  # The running request's blocks.


def block_hits(tree: Tree, block_size: int, blocks: int, *, reuses_unfilled_first: bool = True) -> Array:
    """Return each request's cached tokens, in a pool of so many blocks. Every request must fit in it."""
    nodes = np.empty(len(tree.parents), _NODE)
    nodes["parent"] = tree.parents
    nodes["depth"] = tree.depths
    blocks_ending = nodes["depth"] // block_size - nodes["depth"][nodes["parent"]] // block_size
    nodes["first_key"] = np.cumsum(blocks_ending) - blocks_ending

    queue = np.full(blocks + 1, np.array((0, 0, NONE, NONE), _BLOCK))
    queue["before"] = np.roll(np.arange(blocks + 1), 1)
    queue["after"] = np.roll(np.arange(blocks + 1), -1)
    most_blocks = max(tree.depths) // block_size + 1
    pool = _Pool(
        blocks=queue,
        holders=np.full(blocks_ending.sum(), NONE, np.int64),
        keys=np.empty(most_blocks, np.int64),
        held=np.empty(most_blocks, np.int64),
    )
    hits = np.zeros(len(tree.prompts), np.int64)
    stored = np.array(tree.stored, np.int64)
    _serve_all(pool, nodes, tree.lengths(), stored, block_size, int(reuses_unfilled_first), hits)
    return hits


@inline
def _take(blocks: Array, block: int) -> None:
    """Take a block out of the free queue."""
    blocks[blocks[block].before].after = blocks[block].after
    blocks[blocks[block].after].before = blocks[block].before


@inline
def _put_after(blocks: Array, block: int, before: int) -> None:
    """Put a block into the free queue, just behind the block `before`."""
    after = blocks[before].after
    blocks[block].before, blocks[block].after = before, after
    blocks[before].after = blocks[after].before = block


@inline
def _forget(pool: _Pool, block: int) -> None:
    """Evict what a block holds: it loses its key, which a twin may still have."""
    key = pool.blocks[block].key
    if key != NONE:
        holder = pool.holders[key]
        if holder == block:
            pool.holders[key] = pool.blocks[block].twin
        else:
            while pool.blocks[holder].twin != block:
                holder = pool.blocks[holder].twin
            pool.blocks[holder].twin = pool.blocks[block].twin
        pool.blocks[block].key = pool.blocks[block].twin = NONE


@inline
def _remember(pool: _Pool, block: int, key: int) -> None:
    """Give a full block its key. If other blocks have that key, it becomes their last twin."""
    pool.blocks[block].key = key
    holder = pool.holders[key]
    if holder == NONE:
        pool.holders[key] = block
    else:
        while pool.blocks[holder].twin != NONE:
            holder = pool.blocks[holder].twin
        pool.blocks[holder].twin = block


@inline
def _list_keys(keys: Array, nodes: Array, node: int, block_size: int) -> None:
    """Fill `keys` with those of the full blocks of the sequence that ends at `node`."""
    while node:
        parent = nodes[node].parent
        first = nodes[parent].depth // block_size
        for index in range(first, nodes[node].depth // block_size):
            keys[index] = nodes[node].first_key + index - first
        node = parent


@Kernel
def _serve_all(
    pool: _Pool, nodes: Array, lengths: Array, stored: Array, block_size: int, reuses_unfilled_first: int, hits: Array
) -> int:
    """Serve each request, and fill `hits`. It takes the blocks that hit, then free ones, and then releases them all."""
    blocks, keys, held = pool.blocks, pool.keys, pool.held
    for request in range(len(hits)):
        _list_keys(keys, nodes, stored[request], block_size)
        depth = nodes[stored[request]].depth
        full, needed, hit = depth // block_size, (depth + block_size - 1) // block_size, 0
        while hit < (lengths[request] - 1) // block_size and pool.holders[keys[hit]] != NONE:
            held[hit] = pool.holders[keys[hit]]
            _take(blocks, held[hit])
            hit += 1
        for index in range(hit, needed):
            held[index] = blocks[0].after
            _take(blocks, held[index])
            _forget(pool, held[index])
        for index in range(hit, full):
            _remember(pool, held[index], keys[index])
        for index in range(needed - 1, -1, -1):
            to_head = index == full and reuses_unfilled_first != 0
            _put_after(blocks, held[index], 0 if to_head else blocks[0].before)
        hits[request] = hit * block_size
    return 0

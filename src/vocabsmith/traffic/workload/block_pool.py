"""vLLM's cache when it has to evict: a pool of blocks, and a queue of the free ones whose head is reused first.

Requests run one at a time, so between them every block is free. A finished request puts its full blocks at the tail,
last block first. Its unfilled block goes to the head, so the blocks that hold nothing are only counted. Before
vLLM 0.24 it went to the tail, where it took up room until its turn came.

The queue's entries are *copies* of spans. A copy is evicted from its end, so it always holds its span's first blocks.
A span may have several, since vLLM keeps a block that it computes again beside the one that it had.
"""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.traffic.workload.spans import QUEUE_ENDS, ROOT_SPAN, Spans, join_queue, leave_queue, list_path, spans_of
from vocabsmith.traffic.workload.tree import Tree

_NO_COPY = QUEUE_ENDS
_COPY = np.dtype([(name, "i8") for name in ("before", "after", "span", "blocks", "older", "newer")])
_COPIES_OF_SPAN = np.dtype([("oldest", "i8"), ("newest", "i8")])
_STOCK = np.dtype([("last_used", "i8"), ("spare", "i8")])


class _BlockPool(NamedTuple):
    """The cache's state."""

    copies: Array  # Those of free blocks are the queue.
    of_span: Array
    stock: Array  # One record: how far `copies` has been used, and a list of spare entries, linked by `after`.
    held: Array  # Scratch: the running request's copy of each span on its path.


def block_hits(tree: Tree, block_size: int, blocks: int, *, reuses_unfilled_first: bool = True) -> Array:
    """Return each request's cached tokens, in a pool of so many blocks. Every request must fit in it."""
    spans = spans_of(tree, block_size)
    pool = _BlockPool(
        copies=np.zeros(blocks + 1, _COPY),  # A copy has at least one block. Only entries that are used take memory.
        of_span=np.zeros(len(spans.sizes), _COPIES_OF_SPAN),
        stock=np.zeros(1, _STOCK),
        held=np.empty_like(spans.path),
    )
    hits = np.zeros(len(tree.prompts), np.int64)
    _serve_from_pool(pool, spans, blocks, int(reuses_unfilled_first), hits)
    return hits * block_size


@inline
def _add_copy(pool: _BlockPool, span: int) -> int:
    """Return a new copy of a span, as its newest. It is not in the queue."""
    copies, stock = pool.copies, pool.stock[0]
    copy: int = stock.spare
    if copy == _NO_COPY:
        stock.last_used += 1
        copy = stock.last_used
    else:
        stock.spare = copies[copy].after
    older = pool.of_span[span].newest
    copies[copy].span = span
    copies[copy].older = older
    copies[copy].newer = _NO_COPY
    if older == _NO_COPY:
        pool.of_span[span].oldest = copy
    else:
        copies[older].newer = copy
    pool.of_span[span].newest = copy
    return copy


@inline
def _drop_copy(pool: _BlockPool, copy: int) -> None:
    """Take a copy out of the queue and out of its span's list, and keep its entry as a spare."""
    copies = pool.copies
    leave_queue(copies, copy)
    older, newer = copies[copy].older, copies[copy].newer
    if older == _NO_COPY:
        pool.of_span[copies[copy].span].oldest = newer
    else:
        copies[older].newer = newer
    if newer == _NO_COPY:
        pool.of_span[copies[copy].span].newest = older
    else:
        copies[newer].older = older
    copies[copy].after = pool.stock[0].spare
    pool.stock[0].spare = copy


@inline
def _take_hits(pool: _BlockPool, oldest: int, span_size: int) -> int:
    """Take a span's oldest copy out of the queue, with the blocks that only newer ones have. Return its blocks.

    Of two blocks with the same tokens, vLLM hits the older. So copies of 2 and 5 blocks become copies of 5 and 2.
    """
    copies = pool.copies
    leave_queue(copies, oldest)
    blocks: int = copies[oldest].blocks
    copy = copies[oldest].newer
    while copy != _NO_COPY and blocks < span_size:
        if copies[copy].blocks > blocks:
            blocks, copies[copy].blocks = copies[copy].blocks, blocks
        copy = copies[copy].newer
    return blocks


@inline
def _evict(pool: _BlockPool, blocks: int) -> None:
    """Take so many blocks from the head of the queue."""
    copies = pool.copies
    while blocks > 0:
        head = copies[QUEUE_ENDS].after
        taken = min(blocks, copies[head].blocks)
        blocks -= taken
        copies[head].blocks -= taken
        if copies[head].blocks == 0:
            _drop_copy(pool, head)


@Kernel
def _serve_from_pool(pool: _BlockPool, spans: Spans, empty_blocks: int, reuses_unfilled_first: int, hits: Array) -> int:
    """Serve each request, and fill `hits`. It takes the blocks that hit, then free ones, and then releases them all."""
    for request in range(len(hits)):
        steps = list_path(spans, request)
        hit = 0
        full = 0
        for step in range(steps - 1, -1, -1):
            span = spans.path[step]
            pool.held[step] = _NO_COPY
            if hit == full and hit < spans.most_hits[request] and pool.of_span[span].oldest != _NO_COPY:
                pool.held[step] = pool.of_span[span].oldest
                hit += _take_hits(pool, pool.held[step], spans.sizes[span])
            full += spans.sizes[span]
        hits[request] = hit

        needed = full - hit + spans.unfilled[request]
        _evict(pool, needed - empty_blocks)
        empty_blocks = max(empty_blocks - needed, 0)

        if reuses_unfilled_first:
            empty_blocks += spans.unfilled[request]
        elif spans.unfilled[request]:
            copy = _add_copy(pool, ROOT_SPAN)  # No request can hit it.
            pool.copies[copy].blocks = 1
            join_queue(pool.copies, copy)
        for step in range(steps):
            span = spans.path[step]
            copy = pool.held[step]
            if copy == _NO_COPY:
                copy = _add_copy(pool, span)
            pool.copies[copy].blocks = spans.sizes[span]
            join_queue(pool.copies, copy)
    return 0

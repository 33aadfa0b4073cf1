"""A binary heap of pairs: the highest count first, and on a tie the smallest (left id, right id)."""

import numpy as np

from vocabsmith.native import Array, inline

# `order` is `left << 32 | right`, which breaks ties, and `pair` is the index of the pair's record.
ENTRY = np.dtype([("count", "i8"), ("order", "i8"), ("pair", "i8")])


@inline
def _goes_before(count: int, order: int, other_count: int, other_order: int) -> bool:
    return count > other_count or (count == other_count and order < other_order)


@inline
def push(heap: Array, size: int, count: int, order: int, pair: int) -> None:
    """Add an entry to a heap that holds `size` of them."""
    at = size
    while at > 0:
        parent = (at - 1) >> 1
        if not _goes_before(count, order, heap[parent].count, heap[parent].order):
            break
        heap[at] = heap[parent]
        at = parent
    heap[at].count, heap[at].order, heap[at].pair = count, order, pair


@inline
def replace_top(heap: Array, size: int, count: int, order: int, pair: int) -> None:
    """Put an entry in the place of the first, and sift it down to where it belongs."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _goes_before(heap[child + 1].count, heap[child + 1].order, heap[child].count, heap[child].order)
        if not _goes_before(heap[child].count, heap[child].order, count, order):
            break
        heap[at] = heap[child]
        at = child
    heap[at].count, heap[at].order, heap[at].pair = count, order, pair

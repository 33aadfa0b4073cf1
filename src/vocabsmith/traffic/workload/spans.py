"""A tree's blocks in *spans*: runs of full blocks that every request has either whole or not at all.

A cache that evicts is simulated a span at a time. A prompt of a thousand blocks has about as many spans as turns.
"""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, inline
from vocabsmith.traffic.workload.tree import Tree

ROOT_SPAN = 0  # It has no blocks.
QUEUE_ENDS = 0  # The entry of a queue that comes before its head and after its tail.


class Spans(NamedTuple):
    """The spans as a tree, and what each request asks of a cache. Sizes are in blocks."""

    parents: Array  # By span.
    sizes: Array  # By span.
    last: Array  # By request: the last span of what it stores.
    most_hits: Array  # By request. The last token of a prompt is always computed.
    unfilled: Array  # By request: 1 if what it stores ends in part of a block, else 0.
    path: Array  # Scratch, for the spans of the running request.


def spans_of(tree: Tree, block_size: int) -> Spans:
    """Cut the blocks at each node of the tree, and wherever a request's hit must end.

    Node n has the blocks that end in it, as span 2n. A prompt that ends just where a block does cannot hit that block,
    which is then span 2n + 1. With blocks of 4, a lone prompt of 12 tokens has spans of 2 blocks and 1.
    """
    node_parents, depths = np.array(tree.parents, np.int64), np.array(tree.depths, np.int64)
    prompts, stored = np.array(tree.prompts, np.int64), np.array(tree.stored, np.int64)
    lengths = depths[prompts]

    sizes = np.zeros(2 * len(depths), np.int64)
    sizes[2 * prompts[(lengths > 0) & (lengths % block_size == 0)] + 1] = 1
    sizes[0::2] = depths // block_size - depths[node_parents] // block_size - sizes[1::2]
    parents = np.arange(len(sizes)) - 1
    parents[0::2] = 2 * node_parents + 1
    parents[ROOT_SPAN] = ROOT_SPAN

    # An empty span stands for the nearest one above it that has blocks.
    stands_for = np.where(sizes > 0, np.arange(len(sizes)), parents)
    while not np.array_equal(stands_for, stands_for[stands_for]):
        stands_for = stands_for[stands_for]
    return Spans(
        parents=stands_for[parents],
        sizes=sizes,
        last=stands_for[2 * stored + 1],
        most_hits=np.maximum(lengths - 1, 0) // block_size,
        unfilled=(depths[stored] % block_size > 0).astype(np.int64),
        path=np.empty(len(sizes), np.int64),
    )


@inline
def list_path(spans: Spans, request: int) -> int:
    """Fill `spans.path` with a request's spans, from the last to the first, and return how many there are."""
    count = 0
    span = spans.last[request]
    while span != ROOT_SPAN:
        spans.path[count] = span
        count += 1
        span = spans.parents[span]
    return count


@inline
def leave_queue(queue: Array, entry: int) -> None:
    """Take an entry out of a queue, which is an array of records that link to those `before` and `after` them."""
    queue[queue[entry].before].after = queue[entry].after
    queue[queue[entry].after].before = queue[entry].before


@inline
def join_queue(queue: Array, entry: int) -> None:
    """Put an entry at the tail of a queue."""
    tail = queue[QUEUE_ENDS].before
    queue[entry].before = tail
    queue[entry].after = QUEUE_ENDS
    queue[tail].after = entry
    queue[QUEUE_ENDS].before = entry

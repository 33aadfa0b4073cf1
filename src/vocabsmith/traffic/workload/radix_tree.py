"""SGLang's cache when it has to evict: a radix tree of pages that frees whole leaves, the least recently used first.

A node of that tree is a chain of spans. A node is used whenever one below it is, so if each request puts its spans at
the tail of a queue, last span first, the head is always the end of the least recently used leaf.
"""

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.traffic.workload.spans import QUEUE_ENDS, Spans, join_queue, leave_queue, list_path, spans_of
from vocabsmith.traffic.workload.tree import Tree

_NODE_END = 0
# By span. `goes_on_to` is the next span of the same node, or _NODE_END. The root's entry is the queue's ends.
_ENTRY = np.dtype([(name, "i8") for name in ("before", "after", "is_cached", "goes_on_to")])


def radix_hits(tree: Tree, page_size: int, pages: int) -> Array:
    """Return each request's cached tokens, in a cache of so many pages. Every request must fit in it."""
    spans = spans_of(tree, page_size)
    hits = np.zeros(len(tree.prompts), np.int64)
    _serve_from_radix_tree(np.zeros(len(spans.sizes), _ENTRY), spans, pages, hits)
    return hits * page_size


@inline
def _use(entries: Array, span: int) -> None:
    leave_queue(entries, span)
    join_queue(entries, span)


@inline
def _split_after(entries: Array, spans: Spans, last_matched: int) -> None:
    """End a node where a match ends. The rest of it becomes a node of its own, which counts as used too."""
    span = last_matched
    while entries[span].goes_on_to != _NODE_END:
        span = entries[span].goes_on_to
    while span != last_matched:
        _use(entries, span)
        span = spans.parents[span]
    entries[last_matched].goes_on_to = _NODE_END


@inline
def _match(entries: Array, spans: Spans, steps: int, most_pages: int) -> int:
    """Follow the request's path through the cache for up to so many pages. Return how many of its spans are left."""
    pages = 0
    while steps > 0 and pages < most_pages and entries[spans.path[steps - 1]].is_cached:
        steps -= 1
        pages += spans.sizes[spans.path[steps]]
    if pages > 0:
        _split_after(entries, spans, spans.path[steps])
    return steps


@inline
def _pages_of(spans: Spans, start: int, stop: int) -> int:
    """Return the number of pages in a part of the request's path."""
    pages = 0
    for step in range(start, stop):
        pages += spans.sizes[spans.path[step]]
    return pages


@inline
def _evict_leaf(entries: Array, spans: Spans) -> int:
    """Free the whole of the least recently used leaf, and return its number of pages."""
    pages = 0
    span = entries[QUEUE_ENDS].after
    in_leaf = True
    while in_leaf:
        leave_queue(entries, span)
        entries[span].is_cached = False
        pages += spans.sizes[span]
        in_leaf = entries[spans.parents[span]].goes_on_to == span
        span = spans.parents[span]
    return pages


@Kernel
def _serve_from_radix_tree(entries: Array, spans: Spans, free_pages: int, hits: Array) -> int:
    """Serve each request, and fill `hits`. It matches its prompt, makes room, and then inserts what it stores."""
    for request in range(len(hits)):
        steps = list_path(spans, request)
        missed = _match(entries, spans, steps, spans.most_hits[request])
        for step in range(missed, steps):  # At the tail, what it matched is safe from eviction.
            _use(entries, spans.path[step])
        hits[request] = _pages_of(spans, missed, steps)

        needed = _pages_of(spans, 0, missed) + spans.unfilled[request]  # An unfilled page takes room while it runs.
        while free_pages < needed:
            free_pages += _evict_leaf(entries, spans)

        new = _match(entries, spans, steps, hits[request] + needed)
        free_pages -= _pages_of(spans, 0, new)
        below = _NODE_END
        for step in range(new):
            span = spans.path[step]
            entries[span].is_cached = True
            entries[span].goes_on_to = below
            join_queue(entries, span)
            below = span
        for step in range(new, steps):
            _use(entries, spans.path[step])
    return 0

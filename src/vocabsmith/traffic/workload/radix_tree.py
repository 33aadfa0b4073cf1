"""SGLang's cache when it has to evict: a radix tree of pages that frees whole leaves, the least recently used first.

A node of that tree is a chain of spans. A node is used whenever one below it is, so if each request puts its spans at
the tail of a queue, last span first, the head is always the end of the least recently used leaf.

A prompt is inserted before its output is written. So the two are separate nodes, and are evicted apart.
"""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.traffic.workload.spans import QUEUE_ENDS, Spans, join_queue, leave_queue, list_path, spans_of
from vocabsmith.traffic.workload.tree import Tree

_NODE_END = 0
# By span. `goes_on_to` is the next span of the same node, or _NODE_END. The root's entry is the queue's ends.
_ENTRY = np.dtype([(name, "i8") for name in ("before", "after", "is_cached", "goes_on_to")])


class _Needs(NamedTuple):
    """By request, in pages. The room that a step asks for includes what the request already holds."""

    prompt_pages: Array  # That are full.
    to_prefill: Array
    to_decode: Array  # For the last step. It is 0 if no output is stored.


def radix_hits(tree: Tree, page_size: int, pages: int) -> Array:
    """Return each request's cached tokens, in a cache of so many pages. Every request must fit in it."""
    spans = spans_of(tree, page_size)
    lengths, stored_lengths = tree.lengths(), np.array(tree.depths, np.int64)[tree.stored]
    # With pages of several tokens, each step makes room for one page more than it has begun, needed or not.
    spare_pages = 1 if page_size > 1 else 0
    needs = _Needs(
        prompt_pages=lengths // page_size,
        to_prefill=_pages_begun(lengths, page_size) + spare_pages,
        to_decode=np.where(stored_lengths > lengths, _pages_begun(stored_lengths - 1, page_size) + 1, 0),
    )
    hits = np.zeros(len(tree.prompts), np.int64)
    _serve_from_radix_tree(np.zeros(len(spans.sizes), _ENTRY), spans, needs, pages, hits)
    return hits * page_size


def _pages_begun(tokens: Array, page_size: int) -> Array:
    """Return the pages that so many tokens take up. An unfilled one takes room while its request runs."""
    pages: Array = (tokens + page_size - 1) // page_size
    return pages


@inline
def _use(entries: Array, span: int) -> None:
    leave_queue(entries, span)
    join_queue(entries, span)


@inline
def _use_path(entries: Array, spans: Spans, start: int, stop: int) -> None:
    for step in range(start, stop):
        _use(entries, spans.path[step])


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
def _insert(entries: Array, spans: Spans, steps: int, pages: int) -> int:
    """Cache the first so many pages of the request's path. Those that are new become one node. Return how many."""
    missed = _match(entries, spans, steps, pages)
    matched_pages = _pages_of(spans, missed, steps)
    last = missed
    new_pages = 0
    while matched_pages + new_pages < pages:
        last -= 1
        new_pages += spans.sizes[spans.path[last]]
    below = _NODE_END
    for step in range(last, missed):
        span = spans.path[step]
        entries[span].is_cached = True
        entries[span].goes_on_to = below
        join_queue(entries, span)
        below = span
    _use_path(entries, spans, missed, steps)
    return new_pages


@inline
def _evict(entries: Array, spans: Spans, pages: int, evictable: int) -> int:
    """Free whole leaves until they have so many pages, or all that is `evictable`. Return how many they had."""
    freed = 0
    while freed < min(pages, evictable):
        span = entries[QUEUE_ENDS].after
        in_leaf = True
        while in_leaf:
            leave_queue(entries, span)
            entries[span].is_cached = False
            freed += spans.sizes[span]
            in_leaf = entries[spans.parents[span]].goes_on_to == span
            span = spans.parents[span]
    return freed


@Kernel
def _serve_from_radix_tree(entries: Array, spans: Spans, needs: _Needs, pages: int, hits: Array) -> int:
    """Serve each request, and fill `hits`. What it has matched or inserted is at the tail, and is not evicted."""
    free = pages
    for request in range(len(hits)):
        steps = list_path(spans, request)
        missed = _match(entries, spans, steps, spans.most_hits[request])
        _use_path(entries, spans, missed, steps)
        hit = _pages_of(spans, missed, steps)
        hits[request] = hit

        prompt_pages = needs.prompt_pages[request]
        free += _evict(entries, spans, needs.to_prefill[request] - hit - free, pages - free - hit)
        free -= _insert(entries, spans, steps, prompt_pages)
        if needs.to_decode[request] > 0:
            free += _evict(entries, spans, needs.to_decode[request] - prompt_pages - free, pages - free - prompt_pages)
            free -= _insert(entries, spans, steps, _pages_of(spans, 0, steps))
    return 0

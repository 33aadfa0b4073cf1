"""SGLang's cache when it has to evict: a radix tree of pages that frees whole leaves, the least recently used first."""

import heapq
import itertools
from dataclasses import dataclass, field

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.workload.tree import Tree


@dataclass(slots=True, eq=False)
class _Node:
    """Pages `start` to `stop` of the sequence that ends at the tree's node `tip`."""

    parent: "_Node | None"
    key: int  # The tree's node in which its first page ends, which tells it from its siblings.
    start: int
    stop: int
    tip: int
    used: int = 0  # When it was last matched.
    children: dict[int, "_Node"] = field(default_factory=dict)


class _RadixCache:
    """The cached sequences. Its `_Node`s are runs of pages, and a node given as an int is one of the `Tree`."""

    def __init__(self, tree: Tree, page_size: int, pages: int) -> None:
        self._tree = tree
        self._page_size = page_size
        self._free_pages = pages
        self._root = _Node(parent=None, key=0, start=0, stop=0, tip=0)
        self._clock = itertools.count(1)
        self._leaves: list[tuple[int, int, _Node]] = []  # A heap by time of use, then of push. Some entries are stale.
        self._pushes = itertools.count()

    def serve(self, prompt: int, stored: int) -> int:
        """Match a request's prompt, prefill and decode it, and return its cached tokens.

        The prompt is inserted before the output is written. So the two are separate nodes, and are evicted apart.
        """
        depths, size = self._tree.depths, self._page_size
        path = self._tree.path(stored)
        matched = self._match(path, max(depths[prompt] - 1, 0) // size)
        cached_pages = matched.stop
        # With pages of several tokens, each step makes room for one page more than it has begun, needed or not.
        spare_pages = 1 if size > 1 else 0
        self._evict(self._pages_begun(depths[prompt]) + spare_pages - cached_pages, locked=matched)
        inserted = self._insert(path, prompt)
        if depths[stored] > depths[prompt]:
            self._evict(self._pages_begun(depths[stored] - 1) + 1 - inserted.stop, locked=inserted)
            self._insert(path, stored)
        return cached_pages * size

    def _pages_begun(self, tokens: int) -> int:
        """Return the pages that so many tokens take up. An unfilled one takes room while its request runs."""
        return (tokens + self._page_size - 1) // self._page_size

    def _insert(self, path: list[int], end: int) -> _Node:
        """Cache the full pages of the sequence up to the tree's node `end`, and return the node that ends with them."""
        pages = self._tree.depths[end] // self._page_size
        last = self._match(path, pages)
        if last.stop < pages:
            key = self._holder(end, last.stop)
            last.children[key] = _Node(last, key, last.stop, pages, self._holder(end, pages - 1), last.used)
            last = last.children[key]
            self._free_pages -= last.stop - last.start
        self._offer(last)
        return last

    def _holder(self, node: int, page: int) -> int:
        """Return the node of the `Tree`, at or above this one, in which a page ends."""
        depths, parents = self._tree.depths, self._tree.parents
        while depths[parents[node]] >= (page + 1) * self._page_size:
            node = parents[node]
        return node

    def _match(self, path: list[int], pages: int) -> _Node:
        """Follow a sequence for up to so many pages, and return the last node that matches. A part match splits one."""
        depths, size = self._tree.depths, self._page_size
        now = next(self._clock)
        on_path = set(path)
        node = self._root
        step = 0
        node.used = now
        while node.stop < pages:
            while depths[path[step]] < (node.stop + 1) * size:
                step += 1
            child = node.children.get(path[step])
            if child is None:
                break
            child.used = now
            common = child.tip
            while common not in on_path:
                common = self._tree.parents[common]
            stop = min(depths[common] // size, child.stop, pages)
            if stop < child.stop:
                self._offer(child)
                return self._split(node, child, stop)
            node = child
        self._offer(node)
        return node

    def _split(self, parent: _Node, lower: _Node, page: int) -> _Node:
        """Cut a node in two before this page, and return the new, upper part."""
        upper = _Node(parent, lower.key, lower.start, page, self._holder(lower.tip, page - 1), lower.used)
        parent.children[lower.key] = upper
        lower.parent = upper
        lower.key = self._holder(lower.tip, page)
        lower.start = page
        upper.children[lower.key] = lower
        return upper

    def _offer(self, node: _Node) -> None:
        """Make a node a candidate for eviction, if it is a leaf."""
        if not node.children:
            heapq.heappush(self._leaves, (node.used, next(self._pushes), node))

    def _evict(self, needed: int, *, locked: _Node) -> None:
        """Free whole leaves until so many pages are free, or none is left but the running request's `locked`."""
        while self._free_pages < needed and self._leaves:
            used, _, node = heapq.heappop(self._leaves)
            if node.parent and used == node.used and not node.children and node is not locked:
                parent = node.parent
                node.parent = None
                del parent.children[node.key]
                self._free_pages += node.stop - node.start
                self._offer(parent)


def radix_hits(tree: Tree, page_size: int, pages: int) -> Array:
    """Return each request's cached tokens, in a cache of so many pages. Every request must fit in it."""
    cache = _RadixCache(tree, page_size, pages)
    hits = [cache.serve(prompt, stored) for prompt, stored in zip(tree.prompts, tree.stored, strict=True)]
    return np.array(hits, np.int64)

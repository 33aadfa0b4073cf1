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
    used: int = 0
    children: dict[int, "_Node"] = field(default_factory=dict)


class _Cache:
    def __init__(self, tree: Tree, page_size: int, pages: int) -> None:
        self._tree, self._page_size, self._free = tree, page_size, pages
        self._root = _Node(None, 0, 0, 0, 0)
        self._clock = itertools.count(1)
        self._leaves: list[tuple[int, int, _Node]] = []  # Some are stale.
        self._pushes = itertools.count()

    def serve(self, prompt: int, stored: int) -> int:
        depths, size = self._tree.depths, self._page_size
        path = self._tree.path(stored)
        locked = self._match(path, max(depths[prompt] - 1, 0) // size)
        self._evict(-(-depths[stored] // size) - locked.stop, locked)
        pages = depths[stored] // size
        last = self._match(path, pages)
        if last.stop < pages:
            key = self._holder(stored, last.stop)
            last.children[key] = _Node(last, key, last.stop, pages, self._holder(stored, pages - 1), last.used)
            last = last.children[key]
            self._free -= last.stop - last.start
        self._offer(last)
        return locked.stop * size

    def _holder(self, node: int, page: int) -> int:
        """The node, at or above this one, in which a page ends."""
        depths, parents = self._tree.depths, self._tree.parents
        while depths[parents[node]] >= (page + 1) * self._page_size:
            node = parents[node]
        return node

    def _match(self, path: list[int], pages: int) -> _Node:
        """Follow a sequence for up to so many pages, splitting the node in which the match ends."""
        depths, size, now = self._tree.depths, self._page_size, next(self._clock)
        node, at, on_path = self._root, 0, set(path)
        node.used = now
        while node.stop < pages:
            while depths[path[at]] < (node.stop + 1) * size:
                at += 1
            child = node.children.get(path[at])
            if child is None:
                break
            child.used, common = now, child.tip
            while common not in on_path:
                common = self._tree.parents[common]
            stop = min(depths[common] // size, child.stop, pages)
            if stop < child.stop:
                self._offer(child)
                return self._split(node, child, stop)
            node = child
        self._offer(node)
        return node

    def _split(self, parent: _Node, lower: _Node, at: int) -> _Node:
        parent.children[lower.key] = upper = _Node(
            parent, lower.key, lower.start, at, self._holder(lower.tip, at - 1), lower.used
        )
        lower.parent, lower.key, lower.start = upper, self._holder(lower.tip, at), at
        upper.children[lower.key] = lower
        return upper

    def _offer(self, node: _Node) -> None:
        if not node.children:
            heapq.heappush(self._leaves, (node.used, next(self._pushes), node))

    def _evict(self, needed: int, locked: _Node) -> None:
        while self._free < needed:
            used, _, node = heapq.heappop(self._leaves)
            if node.parent and used == node.used and not node.children and node is not locked:
                parent, node.parent = node.parent, None
                del parent.children[node.key]
                self._free += node.stop - node.start
                self._offer(parent)


def radix_hits(tree: Tree, page_size: int, pages: int) -> Array:
    return np.array(list(map(_Cache(tree, page_size, pages).serve, tree.prompts, tree.stored)), np.int64)

"""Token sequences as a tree of shared prefixes. A cache needs no more than this: who shares how much with whom."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vocabsmith.native import Array


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. Two sequences agree up to the depth of their lowest common node, and differ right after."""

    parents: list[int]
    depths: list[int]
    prompts: list[int]  # Each request's node, in order.
    stored: list[int]  # The node of what each request leaves in the cache: its prompt, and perhaps its output.

    def path(self, node: int) -> list[int]:
        nodes = []
        while node:
            nodes.append(node)
            node = self.parents[node]
        return nodes[::-1]

    def shared(self, first: int, second: int) -> int:
        depths, parents = self.depths, self.parents
        while first != second:
            if depths[first] < depths[second]:
                first, second = second, first
            first = parents[first]
        return depths[first]

    def lengths(self) -> Array:
        return np.array(self.depths, np.int64)[self.prompts]


class TreeBuilder:
    def __init__(self) -> None:
        self._parents, self._depths = [0], [0]
        self._edges = [np.empty(0, np.int32)]
        self._children: dict[tuple[int, Hashable, int], int] = {}

    def extend(self, node: int, tokens: Array, tenant: Hashable = None) -> int:
        """Return the node of a sequence followed by more tokens. Tenants share nothing."""
        while len(tokens):
            key = node, tenant, int(tokens[0])
            child = self._children.get(key)
            if child is None:
                return self._add(key, tokens)
            edge = self._edges[child]
            most = min(len(edge), len(tokens))
            differ = edge[:most] != tokens[:most]
            same = int(differ.argmax()) or most
            node, tokens = child, tokens[same:]
            if same < len(edge):  # The lower half keeps the node's number, so numbers given out stay true.
                node = self._add(key, edge[:same])
                self._parents[child], self._edges[child] = node, edge[same:]
                self._children[node, tenant, int(edge[same])] = child
        return node

    def _add(self, key: tuple[int, Hashable, int], tokens: Array) -> int:
        self._children[key] = node = len(self._parents)
        self._parents.append(key[0])
        self._depths.append(self._depths[key[0]] + len(tokens))
        self._edges.append(tokens)
        return node

    def finish(self, prompts: Sequence[int], stored: Sequence[int]) -> Tree:
        """Keep only the nodes where sequences part or end, numbered so that a parent comes before its children."""
        wanted = np.bincount(self._parents[1:], minlength=len(self._parents)) > 1
        wanted[[0, *prompts, *stored]] = True
        kept = {0: 0}  # Each node's own number if it is kept, or else that of the nearest kept node above it.
        parents, depths = [0], [0]
        for node in np.argsort(self._depths)[1:].tolist():
            kept[node] = above = kept[self._parents[node]]
            if wanted[node]:
                kept[node] = len(parents)
                parents.append(above)
                depths.append(self._depths[node])
        return Tree(parents, depths, [kept[node] for node in prompts], [kept[node] for node in stored])


def tree_of_blocks(requests: Iterable[tuple[Hashable, Sequence[tuple[int, int]]]]) -> Tree:
    """For a trace of block hashes. Blocks that differ are taken to differ from their first token."""
    nodes: dict[tuple[int, Hashable, int, int], int] = {}
    parents, depths, prompts = [0], [0], []
    for tenant, blocks in requests:
        node = 0
        for digest, length in blocks:
            parent, node = node, nodes.setdefault((node, tenant, digest, length), len(parents))
            if node == len(parents):
                parents.append(parent)
                depths.append(depths[parent] + length)
        prompts.append(node)
    return Tree(parents, depths, prompts, prompts)

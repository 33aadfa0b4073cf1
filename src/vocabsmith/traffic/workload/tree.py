"""Token sequences as a tree of shared prefixes. A cache needs no more than this: who shares how much with whom."""

from array import array
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vocabsmith.common.spool import Spool
from vocabsmith.native import Array

_TOKEN = np.dtype(np.int32)
TOKEN_BYTES = _TOKEN.itemsize


@dataclass(frozen=True)
class Tree:
    """Some requests, as nodes of a tree of their shared prefixes. Node 0 is the root.

    Two sequences agree up to the depth of their lowest common node, and differ right after. So "abc" and "abde" are
    nodes of depths 3 and 4, whose parent has depth 2.
    """

    parents: list[int]  # By node. A parent comes before its children.
    depths: list[int]  # By node, in tokens.
    prompts: list[int]  # Each request's node, in order.
    stored: list[int]  # The node of what each request leaves in the cache: its prompt, and perhaps its output.
    # By request, the number of its conversation and of its model. If empty, all have the number 0.
    conversations: Sequence[int] = ()
    models: Sequence[int] = ()

    def path(self, node: int) -> list[int]:
        """Return the nodes from the root down to this one, without the root."""
        nodes = []
        while node:
            nodes.append(node)
            node = self.parents[node]
        return nodes[::-1]

    def shared(self, first: int, second: int) -> int:
        """Return the length of the common prefix of two nodes' sequences."""
        depths, parents = self.depths, self.parents
        while first != second:
            if depths[first] < depths[second]:
                first, second = second, first
            first = parents[first]
        return depths[first]

    def without_outputs(self) -> "Tree":
        """Return the tree in which each request leaves only its prompt in the cache."""
        is_in_a_prompt = [False] * len(self.parents)
        for node in self.prompts:
            is_in_a_prompt[node] = True
        for node in range(len(self.parents) - 1, 0, -1):  # Children before their parents.
            if is_in_a_prompt[node]:
                is_in_a_prompt[self.parents[node]] = True
        kept = [0, *(node for node in range(1, len(self.parents)) if is_in_a_prompt[node])]
        new_numbers = {node: number for number, node in enumerate(kept)}
        prompts = [new_numbers[node] for node in self.prompts]
        parents = [new_numbers[self.parents[node]] for node in kept]
        depths = [self.depths[node] for node in kept]
        return replace(self, parents=parents, depths=depths, prompts=prompts, stored=prompts)

    def lengths(self) -> Array:
        """Return the number of tokens in each request's prompt."""
        return np.array(self.depths, np.int64)[self.prompts]


class TreeBuilder:
    """Builds a `Tree` as a radix tree, from sequences that are given a part at a time."""

    def __init__(self) -> None:
        self._tokens = Spool()
        # By node. Its *edge* is the tokens between its parent and it, and its *opening* the first of those.
        self._parents = array("q", [0])
        self._depths = array("q", [0])
        self._edge_starts = array("q", [0])  # In the spool.
        self._openings = array("q", [0])
        self._first_children = array("q", [0])  # 0 for none. Most nodes have no other, and so need no table entry.
        self._other_children: dict[tuple[int, Hashable, int], int] = {}  # By parent, tenant and opening.

    def extend(self, node: int, ids: Array, tenant: Hashable = None) -> int:
        """Return the node of a sequence followed by more tokens. Tenants share nothing."""
        return self.extend_packed(node, ids.astype(_TOKEN, copy=False).tobytes(), tenant)

    def extend_packed(self, node: int, tokens: bytes, tenant: Hashable) -> int:
        """Do as `extend` does, with ids as `SpooledIds` packs them. Bytes are cut far sooner than small arrays."""
        while tokens:
            opening = int.from_bytes(tokens[:TOKEN_BYTES])
            child = self._first_children[node]
            if not node or (child and self._openings[child] != opening):
                child = self._other_children.get((node, tenant, opening), 0)
            if not child:
                return self._add(node, tenant, opening, self._tokens.append(tokens), len(tokens))
            start, size = self._edge_starts[child], (self._depths[child] - self._depths[node]) * TOKEN_BYTES
            edge = self._tokens.read(start, min(size, len(tokens) + TOKEN_BYTES))
            same = _shared_bytes(edge, tokens)
            tokens = tokens[same:]
            if same == size:
                node = child
            else:  # The lower half keeps the node's number, so numbers given out stay true.
                node = self._add(node, tenant, opening, start, same)
                self._first_children[node] = child
                self._parents[child] = node
                self._edge_starts[child] = start + same
                self._openings[child] = int.from_bytes(edge[same : same + TOKEN_BYTES])
        return node

    def _add(self, parent: int, tenant: Hashable, opening: int, start: int, size: int) -> int:
        """Make a node whose edge is so many bytes of the spool, in place of any child with that opening."""
        node = len(self._parents)
        first = self._first_children[parent]
        if parent and (not first or self._openings[first] == opening):  # Only the root has several tenants' children.
            self._first_children[parent] = node
        else:
            self._other_children[parent, tenant, opening] = node
        self._parents.append(parent)
        self._depths.append(self._depths[parent] + size // TOKEN_BYTES)
        self._edge_starts.append(start)
        self._openings.append(opening)
        self._first_children.append(0)
        return node

    def finish(self, prompts: Sequence[int], stored: Sequence[int]) -> Tree:
        """Return the tree of just the nodes where sequences part or end. A parent comes before its children."""
        is_wanted = np.bincount(self._parents[1:], minlength=len(self._parents)) > 1
        is_wanted[[0, *prompts, *stored]] = True
        by_depth = np.argsort(self._depths)
        wanted = by_depth[is_wanted[by_depth]]
        numbers = np.zeros(len(by_depth), np.int64)
        numbers[wanted] = np.arange(len(wanted))

        old_parents = np.array(self._parents)
        stands_for = np.where(is_wanted, np.arange(len(by_depth)), old_parents)  # The nearest wanted node at or above.
        while not np.array_equal(stands_for, stands_for[stands_for]):
            stands_for = stands_for[stands_for]
        return Tree(
            parents=numbers[stands_for[old_parents[wanted]]].tolist(),
            depths=np.array(self._depths)[wanted].tolist(),
            prompts=numbers[list(prompts)].tolist(),
            stored=numbers[list(stored)].tolist(),
        )


def _shared_bytes(first: bytes, second: bytes) -> int:
    """Return the size of the tokens that two packed sequences start with alike."""
    size = min(len(first), len(second))
    if first[:size] == second[:size]:
        return size
    differ = np.frombuffer(first, _TOKEN, size // TOKEN_BYTES) != np.frombuffer(second, _TOKEN, size // TOKEN_BYTES)
    return int(differ.argmax()) * TOKEN_BYTES


def numbered(names: Iterable[Hashable]) -> list[int]:
    """Return a number for each name, from 0 in the order in which they first come. b, a, b gives 0, 1, 0."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(name, len(numbers)) for name in names]


def tree_of_blocks(requests: Iterable[tuple[Hashable, Sequence[tuple[int, int]]]]) -> Tree:
    """Return the tree of a hash-only trace. A request is its tenant, and the hash and length of each of its blocks.

    Blocks that differ are taken to differ from their first token.
    """
    nodes: dict[tuple[int, Hashable, int, int], int] = {}
    parents, depths = [0], [0]
    prompts = []
    for tenant, blocks in requests:
        node = 0
        for digest, length in blocks:
            parent = node
            node = nodes.setdefault((parent, tenant, digest, length), len(parents))
            if node == len(parents):
                parents.append(parent)
                depths.append(depths[parent] + length)
        prompts.append(node)
    return Tree(parents, depths, prompts, prompts)

"""The tree of tokens of prompts of which only the start has changed. The rest of them is not read again.

If the prompts "a b c" and "a b d" become "x b c" and "x b d", then only their new *start* "x b" is put into a tree.
What hung below "a b" in the old tree is copied below it. That is exact if no other prompt goes on from "x b".
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from vocabsmith.common.spool import SpooledIds
from vocabsmith.traffic.workload.encoded import Encoded
from vocabsmith.traffic.workload.prompts import SentRequest
from vocabsmith.traffic.workload.tree import Tree


class Start(NamedTuple):
    """The node of segments at which a prompt's old start ends, and that of the start that takes its place."""

    old: int
    new: int


def spliced_tree(encoded: Encoded, replies: SpooledIds, starts: Sequence[Start | None], old: Tree) -> Tree | None:
    """Return the tree of some requests with new starts, given their old tree. None if this way is not exact."""
    shortened = [
        request if start is None else SentRequest(request.conversation, request.source, start.new, None)
        for request, start in zip(encoded.prompts.requests, starts, strict=True)
    ]
    tree = replace(encoded, prompts=replace(encoded.prompts, requests=shortened)).tree(replies)
    if not _go_on_alone(tree, starts):
        return None
    _copy_below(tree, starts, old, encoded)
    return tree


def _go_on_alone(tree: Tree, starts: Sequence[Start | None]) -> bool:
    """Whether each new start is a leaf of the tree, and stands for a single old one."""
    inner_nodes = set(tree.parents)
    old_starts: dict[int, int] = {}
    return all(
        node not in inner_nodes and old_starts.setdefault(node, start.old) == start.old
        for node, start in zip(tree.prompts, starts, strict=True)
        if start is not None
    )


def _copy_below(tree: Tree, starts: Sequence[Start | None], old: Tree, encoded: Encoded) -> None:
    """Add to `tree` what follows each start in the old tree, and move its requests down there."""
    old_depths: dict[int, int] = {}  # By the old start.
    copies: dict[tuple[int, int], int] = {}  # By the new start's node in the tree, and a node of the old tree.

    def copied(node: int, top: int, old_depth: int) -> int:
        pending = []
        while old.depths[node] > old_depth and (top, node) not in copies:
            pending.append(node)
            node = old.parents[node]
        copy = copies.get((top, node), top)
        for node in reversed(pending):
            tree.parents.append(copy)
            tree.depths.append(tree.depths[top] + old.depths[node] - old_depth)
            copies[top, node] = copy = len(tree.parents) - 1
        return copy

    for index, start in enumerate(starts):
        if start is None:
            continue
        if start.old not in old_depths:
            segments = encoded.prompts.segments_up_to(start.old)
            old_depths[start.old] = sum(encoded.ids.lengths[segment] for segment in segments)
        top = tree.prompts[index]
        tree.prompts[index] = copied(old.prompts[index], top, old_depths[start.old])
        tree.stored[index] = copied(old.stored[index], top, old_depths[start.old])

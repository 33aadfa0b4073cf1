"""Traces that can be served without a tokenizer: those with the hashes of blocks, and those with token ids."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.common import progress
from vocabsmith.traffic.logs.model import Conversation, Request
from vocabsmith.traffic.workload.schedule import schedule
from vocabsmith.traffic.workload.tree import Tree, TreeBuilder, tree_of_blocks


def has_only_ids(conversations: Sequence[Conversation]) -> bool:
    """Whether every prompt is a list of token ids."""
    requests = (request for conversation in conversations for request in conversation.requests)
    return all(request.plain is not None and request.plain.is_ids for request in requests)


def tree_of_ids(requests: Sequence[Request]) -> tuple[Tree, list[int | None]]:
    """Return the tree of requests that are token ids, with their replies, and the length of each reply that is ids."""
    builder = TreeBuilder()
    prompts, stored = [], []
    reply_lengths: list[int | None] = []
    with progress.task("Matching", len(requests), "requests") as advance:
        for request in requests:
            end = builder.extend(0, np.array(request.plain_prompt, np.int32), request.tenant)
            prompts.append(end)
            reply = request.output.load() if request.output is not None and request.output.is_ids else []
            stored.append(builder.extend(end, np.array(reply[:-1], np.int32), request.tenant))  # The last is not read.
            reply_lengths.append(len(reply) or None)
            advance(1)
    return builder.finish(prompts, stored), reply_lengths


def tree_of_hashes(requests: Sequence[Request]) -> Tree:
    return tree_of_blocks((request.tenant, request.blocks or ()) for request in requests)


def link_by_blocks(conversations: Sequence[Conversation]) -> list[Conversation]:
    """Put the lone requests of a hash-only trace into conversations.

    A request goes on from an earlier one if it starts with all of that one's blocks but the last, which was unfilled.
    Only one request may do so, and only if the earlier one's conversation was the first to send those blocks. So a
    system prompt that all share does not link them: of [a, b, c], [a, d], [a, e, f] and [a, b, g, h], the last goes on
    from the first, and the others stand alone.
    """
    requests = [conversations[index].requests[number] for index, number in schedule(conversations, 1).turns]
    tree = tree_of_hashes(requests)
    members: list[list[Request]] = []
    first_sender: dict[int, int] = {}  # By node: a conversation.
    open_ends: set[int] = set()  # The nodes from which their first sender may go on.
    for request, node in zip(requests, tree.prompts, strict=True):
        path = tree.path(node)
        end = next((node for node in reversed(path) if node in open_ends), None)
        if end is None:
            conversation = len(members)
            members.append([])
        else:
            conversation = first_sender[end]
            open_ends.remove(end)
        members[conversation].append(request)
        for node in path:
            first_sender.setdefault(node, conversation)
        if len(path) > 1 and first_sender[path[-2]] == conversation:
            open_ends.add(path[-2])
    return [Conversation(requests, logged=True) for requests in members]

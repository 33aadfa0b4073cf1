"""The prompts under one tokenizer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vocabsmith.common import progress
from vocabsmith.native import Array
from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.traffic.workload.prompts import ROOT, Prompts
from vocabsmith.traffic.workload.tree import Tree, TreeBuilder

_BATCH_CHARACTERS = 1 << 20


def in_batches(texts: Sequence[str], label: str) -> Iterator[Sequence[str]]:
    """Yield the texts a few at a time, under a progress bar. An encoding takes a hundred times its text's memory."""
    with progress.task(label, sum(map(len, texts)), "characters") as advance:
        start = characters = 0
        for stop, text in enumerate(texts, 1):
            characters += len(text)
            if characters >= _BATCH_CHARACTERS or stop == len(texts):
                yield texts[start:stop]
                advance(characters)
                start = stop
                characters = 0


def encode_all(texts: Sequence[str], tokenizer: LoadedTokenizer) -> list[Array]:
    """Return each text's ids."""
    encoded: list[Array] = []
    for batch in in_batches(texts, f"Tokenizing with {tokenizer.name}"):
        encoded.extend(np.array(ids, np.int32) for ids in tokenizer.ids(batch))
    return encoded


def encode_replies(prompts: Prompts, base: LoadedTokenizer) -> list[Array]:
    """Return the ids of each request's reply. A model goes on writing in the base's, whatever its prompts are in."""
    return encode_all([request.reply for request in prompts.requests], base)


@dataclass(frozen=True)
class Encoded:
    """Prompts with the ids of each of their segments."""

    prompts: Prompts
    ids: list[Array]  # By segment.

    @classmethod
    def of(cls, prompts: Prompts, tokenizer: LoadedTokenizer) -> "Encoded":
        return cls(prompts, encode_all(prompts.segments, tokenizer))

    def tree(self, outputs: Sequence[Array] | None = None) -> Tree:
        """Return the requests as a tree of shared tokens, which is what a cache works on.

        With `outputs`, the ids in which the model writes each reply, a request leaves its reply in the cache too.
        """
        prompts = self.prompts
        builder = TreeBuilder()
        placed: dict[tuple[int, str | None], int] = {}  # For a node of the prompts and a tenant: the builder's node.
        prompt_ends, stored_ends = [], []
        for index, request in enumerate(prompts.requests):
            unplaced = []
            node = request.node
            while node != ROOT and (node, request.tenant) not in placed:
                unplaced.append(node)
                node = prompts.parents[node]
            end = placed.get((node, request.tenant), 0)
            for node in reversed(unplaced):
                end = builder.extend(end, self.ids[prompts.segment_of[node]], request.tenant)
                placed[node, request.tenant] = end
            prompt_ends.append(end)
            if outputs is not None:  # The last token written is never read back.
                end = builder.extend(end, outputs[index][:-1], request.tenant)
            stored_ends.append(end)
        return builder.finish(prompt_ends, stored_ends)

    def tails(self, lengths: Array) -> Iterator[tuple[int, int, int]]:
        """Find the last `lengths[i]` tokens of each request i. Yield i, a node, and the first such token in that node.

        If a prompt's segments have 10 and 4 tokens, its last 6 are the second from 0 on and the first from 8 on.
        """
        prompts = self.prompts
        for index, (request, remaining) in enumerate(zip(prompts.requests, lengths.tolist(), strict=True)):
            node = request.node
            while remaining > 0:
                size = len(self.ids[prompts.segment_of[node]])
                yield index, node, max(size - remaining, 0)
                node = prompts.parents[node]
                remaining -= size

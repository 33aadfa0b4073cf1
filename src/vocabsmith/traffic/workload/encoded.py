"""The prompts under one tokenizer."""

import itertools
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
    """An encoding takes a hundred times its text's room, so only a few are alive at a time."""
    with progress.task(label, sum(map(len, texts)), "characters") as advance:
        start = size = 0
        for at, text in enumerate(texts, 1):
            size += len(text)
            if size >= _BATCH_CHARACTERS or at == len(texts):
                yield texts[start:at]
                advance(size)
                start, size = at, 0


def encode_all(texts: Sequence[str], tokenizer: LoadedTokenizer) -> list[Array]:
    batches = map(tokenizer.ids, in_batches(texts, f"Tokenizing with {tokenizer.name}"))
    return [np.array(ids, np.int32) for ids in itertools.chain.from_iterable(batches)]


def encode_replies(prompts: Prompts, base: LoadedTokenizer) -> list[Array]:
    """A model goes on writing in the base's tokens, whatever its prompts are spelled in."""
    return encode_all([request.reply for request in prompts.requests], base)


@dataclass(frozen=True)
class Encoded:
    prompts: Prompts
    ids: list[Array]  # By segment.

    def tree(self, outputs: Sequence[Array] | None = None) -> Tree:
        """With `outputs`, the ids in which the model writes each reply, a request leaves its reply in the cache too."""
        prompts, builder = self.prompts, TreeBuilder()
        placed: dict[tuple[int, str | None], int] = {}
        ends, stored = [], []
        for index, request in enumerate(prompts.requests):
            waiting, node = [], request.node
            while node != ROOT and (node, request.tenant) not in placed:
                waiting.append(node)
                node = prompts.parents[node]
            end = placed.get((node, request.tenant), 0)
            for node in reversed(waiting):
                end = placed[node, request.tenant] = builder.extend(
                    end, self.ids[prompts.segment_of[node]], request.tenant
                )
            ends.append(end)
            if outputs is not None:  # The last token written is never read back.
                end = builder.extend(end, outputs[index][:-1], request.tenant)
            stored.append(end)
        return builder.finish(ends, stored)

    def tails(self, lengths: Array) -> Iterator[tuple[int, int, int]]:
        """Find so many last tokens of each request. Yield the request, a node, and the first such token in it."""
        prompts = self.prompts
        for index, (request, left) in enumerate(zip(prompts.requests, lengths.tolist(), strict=True)):
            node = request.node
            while left > 0:
                size = len(self.ids[prompts.segment_of[node]])
                yield index, node, max(size - left, 0)
                node, left = prompts.parents[node], left - size

"""Continued BPE, after Purason et al.: go on merging from where another tokenizer's own cutting ends."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from vocabsmith.building.bpe.merge import Words, learn_merges
from vocabsmith.native import Array


class NewToken(NamedTuple):
    left: int  # An old id, or `base_size` plus the number of an earlier new token.
    right: int
    pieces: tuple[int, ...]  # In old ids.
    applied: int


def words_of(counts: Mapping[tuple[int, ...], int]) -> Words:
    symbols = np.fromiter(itertools.chain.from_iterable(counts), np.int32)
    return Words(symbols, np.fromiter(map(len, counts), np.int64), np.fromiter(counts.values(), np.int64), 0)


def continue_merging(words: Words, lengths: Array, *, limit: int, max_length: int) -> Iterator[NewToken]:
    """`words` are in old ids, and `lengths` is what each old id counts towards `max_length`."""
    base_size = len(lengths)
    merges = learn_merges(words, (), base_size=base_size, limit=limit, max_length=max_length, lengths=lengths)
    made: list[tuple[int, ...]] = []
    for (left, right), applied in zip(merges.pairs.tolist(), merges.applied.tolist(), strict=True):
        first, second = (made[part - base_size] if part >= base_size else (part,) for part in (left, right))
        made.append(first + second)
        yield NewToken(left, right, made[-1], applied)

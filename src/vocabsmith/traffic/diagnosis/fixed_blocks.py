"""Find the long blocks of text that many prompts have at the same place.

A block is found from a *shingle*, a run of 32 characters that several texts have, and is then grown both ways for as
long as all of those texts agree.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.diagnosis.excerpts import shared_length

_SHINGLE = 32  # A power of two.
_MULTIPLIER = 0x9E3779B97F4A7C15
_SHORTEST = 48  # In characters.
_LEAST_TEXTS = 3
_MOST_BLOCKS = 256
_NEARLY_ALL = 0.9
# What few of the texts have may be a form that their writers filled in. It must be this long in all.
_LEAST_OF_FEW = 256


class _Block(NamedTuple):
    text: str
    starts: dict[int, int]  # By the number of each text that has it.


def fixed_blocks(texts: Sequence[str]) -> list[str]:
    """Return the blocks that stand at one place in many of these distinct texts, the most common first."""
    blocks = list(itertools.islice(_common_blocks(texts), _MOST_BLOCKS))
    places: dict[int, list[tuple[int, int]]] = defaultdict(list)  # By text: the start and number of each block.
    family_lengths = Counter[frozenset[int]]()
    for number, block in enumerate(blocks):
        family_lengths[frozenset(block.starts)] += len(block.text)
        for text_number, start in block.starts.items():
            places[text_number].append((start, number))
    orders = {text_number: [number for _, number in sorted(found)] for text_number, found in places.items()}

    def is_fixed(number: int) -> bool:
        holders = blocks[number].starts
        if len(holders) >= _NEARLY_ALL * len(texts):
            return True
        if 2 * len(holders) < len(texts) and family_lengths[frozenset(holders)] < _LEAST_OF_FEW:
            return False
        return _has_one_place(number, blocks, orders)

    return [block.text for number, block in enumerate(blocks) if is_fixed(number)]


def _has_one_place(number: int, blocks: Sequence[_Block], orders: dict[int, list[int]]) -> bool:
    """Whether nearly all texts have the same block before this one, or the same after it, rare blocks aside.

    Documents that were retrieved for several prompts do not.
    """
    holders = blocks[number].starts
    before, after = Counter[int](), Counter[int]()
    for text_number in holders:
        order = [-1, *(other for other in orders[text_number] if 4 * len(blocks[other].starts) >= len(holders)), -1]
        position = order.index(number)
        before[order[position - 1]] += 1
        after[order[position + 1]] += 1
    return max(*before.values(), *after.values()) >= _NEARLY_ALL * len(holders)


def _common_blocks(texts: Sequence[str]) -> Iterator[_Block]:
    """Yield blocks that do not overlap, the most common first."""
    shingles = [_shingles(text) for text in texts]
    hashes = np.concatenate([text_hashes for text_hashes, _ in shingles])
    starts = np.concatenate([text_starts for _, text_starts in shingles])
    numbers = np.repeat(np.arange(len(texts)), [len(text_hashes) for text_hashes, _ in shingles])
    order = np.argsort(hashes, kind="stable")
    starts, numbers = starts[order], numbers[order]
    _, firsts, counts = np.unique(hashes[order], return_index=True, return_counts=True)
    is_common = counts >= _LEAST_TEXTS
    firsts, counts = firsts[is_common], counts[is_common]

    taken = [bytearray(len(text)) for text in texts]  # By character: 1 if a block has it.
    for index in np.lexsort((starts[firsts], numbers[firsts], -counts)).tolist():
        first = firsts[index]
        if taken[numbers[first]].find(1, starts[first], starts[first] + _SHINGLE) >= 0:
            continue
        places = slice(first, first + counts[index])
        block = _grown(texts, taken, dict(zip(numbers[places].tolist(), starts[places].tolist(), strict=True)))
        if len(block.text) >= _SHORTEST:
            for number, start in block.starts.items():
                taken[number][start : start + len(block.text)] = b"\1" * len(block.text)
            yield block


def _shingles(text: str) -> tuple[Array, Array]:
    """Return the hash and the first place of about one in four of a text's shingles, chosen by their hashes."""
    hashes = np.frombuffer(text.encode("utf-32-le", errors="surrogatepass"), np.uint32).astype(np.uint64)
    width = 1
    while width < _SHINGLE:  # Each round doubles the number of characters that a hash stands for.
        hashes = hashes[:-width] * np.uint64(pow(_MULTIPLIER, width, 1 << 64)) + hashes[width:]
        width *= 2
    starts = np.flatnonzero(hashes * np.uint64(_MULTIPLIER) < 1 << 62)
    distinct, firsts = np.unique(hashes[starts], return_index=True)
    return distinct, starts[firsts]


def _grown(texts: Sequence[str], taken: Sequence[bytearray], starts: dict[int, int]) -> _Block:
    """Return the longest block around these places that is the same in all of the texts, and not yet taken."""
    reach = 256
    while True:
        lefts, rights = [], []
        for number, start in starts.items():
            lowest, highest = max(start - reach, 0), start + reach
            next_taken = taken[number].find(1, start, highest)
            lefts.append(texts[number][max(taken[number].rfind(1, lowest, start) + 1, lowest) : start][::-1])
            rights.append(texts[number][start : highest if next_taken < 0 else next_taken])
        left, right = shared_length(min(lefts), max(lefts)), shared_length(min(rights), max(rights))
        if max(left, right) < reach:
            text = lefts[0][:left][::-1] + rights[0][:right]
            return _Block(text, {number: start - left for number, start in starts.items()})
        reach *= 8

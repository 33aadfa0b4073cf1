"""Count many literals in a text in one pass. Each is counted as if it were alone, as `bytes.count` does."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel

_TRIE_STATES = 1 << 14  # A state takes a kilobyte, so a longer list of literals is spread over several tries.


class _Trie(NamedTuple):
    """Some literals, by their bytes. State 0 is the root, and as the next state it means that there is none."""

    next_states: Array  # At 256 times a state, plus a byte.
    literal_of: Array  # By state: the number of the literal that ends there, or -1.


def count_occurrences(literals: Sequence[str], texts: Iterable[tuple[bytes, int]]) -> list[int]:
    """Return how often each of some distinct literals stands in the texts. Each text comes with its weight.

    "aa" and "aaa" stand in "aaaaa" 2 times and 1 time.
    """
    tries = list(_tries([literal.encode() for literal in literals]))
    counts = np.zeros(len(literals), np.int64)
    for text, weight in texts:
        free_from = np.zeros(len(literals), np.int64)
        for trie in tries:
            _count_in_text(trie, np.frombuffer(text, np.uint8), weight, free_from, counts)
    return list(counts.tolist())


def _tries(literals: Sequence[bytes]) -> Iterator[_Trie]:
    edges: dict[int, int] = {}
    ends: dict[int, int] = {}
    for number, literal in enumerate(literals):
        state = 0
        for byte in literal:
            state = edges.setdefault(256 * state + byte, len(edges) + 1)
        ends[state] = number
        if len(edges) >= _TRIE_STATES or number == len(literals) - 1:
            trie = _Trie(np.zeros(256 * (len(edges) + 1), np.int32), np.full(len(edges) + 1, -1, np.int32))
            trie.next_states[list(edges)] = list(edges.values())
            trie.literal_of[list(ends)] = list(ends.values())
            yield trie
            edges, ends = {}, {}


@Kernel
def _count_in_text(trie: _Trie, text: Array, weight: int, free_from: Array, counts: Array) -> int:
    """Walk the trie from each byte. `free_from` is where each literal's last occurrence ends: the next starts later."""
    for start in range(len(text)):
        state = 0
        for at in range(start, len(text)):
            state = trie.next_states[256 * state + text[at]]
            if state == 0:
                break
            literal = trie.literal_of[state]
            if literal >= 0 and start >= free_from[literal]:
                counts[literal] += weight
                free_from[literal] = at + 1
    return 0

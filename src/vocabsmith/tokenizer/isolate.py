"""Find fixed strings in a text as `tokenizers` finds added tokens: the leftmost first, and there the longest."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline


class SortedStrings(NamedTuple):
    """Byte strings in sorted order. String `i` is `text[borders[i]:borders[i + 1]]`."""

    text: Array
    borders: Array
    firsts: Array  # Those that start with the two bytes a and b are the ones from `firsts[a << 8 | b]` to the next.
    singles: Array  # By byte: whether it is a string by itself. Those are in no other array.
    openers: Array  # By byte: whether any string starts with it.

    @classmethod
    def of(cls, strings: Iterable[bytes]) -> "SortedStrings":
        distinct = set(strings)
        singles = np.zeros(256, np.uint8)
        singles[[string[0] for string in distinct if len(string) == 1]] = 1
        openers = np.zeros(256, np.uint8)
        openers[[string[0] for string in distinct]] = 1
        longer = sorted(string for string in distinct if len(string) > 1)
        openings = np.array([int.from_bytes(string[:2]) for string in longer], np.int64)
        return cls(
            text=np.frombuffer(b"".join(longer), np.uint8),
            borders=np.cumsum([0, *map(len, longer)], dtype=np.int64),
            firsts=np.searchsorted(openings, np.arange(2**16 + 1)).astype(np.int32),
            singles=singles,
            openers=openers,
        )


@inline
def _first_from(strings: SortedStrings, low: int, high: int, depth: int, byte: int) -> int:
    """Return the first of the strings `low` to `high` whose byte at `depth` is at least this one. All have one."""
    while low < high:
        middle = (low + high) >> 1
        if strings.text[strings.borders[middle] + depth] < byte:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _longest_match(strings: SortedStrings, text: Array, lengths: Array, start: int) -> int:
    """Return the length of the longest string at `start` that runs into no earlier match, or 0."""
    longest: int = strings.singles[text[start]]
    if lengths[start + 1]:
        return longest
    opening = text[start] << 8 | text[start + 1]
    low, high = strings.firsts[opening], strings.firsts[opening + 1]
    depth = 2
    while low < high:  # The strings `low` to `high` are those that start with the `depth` bytes at `start`.
        if strings.borders[low + 1] - strings.borders[low] == depth:  # Only the first can end here.
            longest = depth
            low += 1
        if lengths[start + depth]:
            break
        low = _first_from(strings, low, high, depth, text[start + depth])
        high = _first_from(strings, low, high, depth, text[start + depth] + 1)
        depth += 1
    return longest


@Kernel
def mark_matches(strings: SortedStrings, text: Array, stop: int, lengths: Array) -> int:
    """Set `lengths`, at the start of each match before `stop`, to its length. Matches that it has already stay.

    The text must end in bytes that no string has.
    """
    at = 0
    while at < stop:
        if lengths[at]:
            at += lengths[at]
        elif strings.openers[text[at]]:
            lengths[at] = _longest_match(strings, text, lengths, at)
            at += max(lengths[at], 1)
        else:
            at += 1
    return 0

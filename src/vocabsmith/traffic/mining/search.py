"""Find every place where a string stands in a large text, many times over."""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.native.intrinsics import fold_multiply, load_word, prefetch

_WORD = 8  # The kernels read so many bytes at a time.
PADDING = b"\xff" * _WORD

_SHORT, _LONG = 2, 6  # The widths, in bytes, of the runs that are indexed.
_HASH_MULTIPLIER = 0x4B33A62ED433D4A3
_PREFETCH_AHEAD = 12  # In places.


class TextIndex(NamedTuple):
    """Every run of two bytes and of six in a text, by hash. Bucket i has `places[starts[i] : starts[i + 1]]`."""

    text: Array
    short_starts: Array
    long_starts: Array
    places: Array
    found: Array  # Room for the places of one literal.


class Finder:
    """Searches a text by its `index`. A search checks only the places of the literal's rarest run."""

    def __init__(self, text: Array) -> None:
        """Index some bytes that end in PADDING."""
        long_bits = min(max(len(text).bit_length() - 3, 8), 24)  # A bucket for every 4 to 8 bytes, within limits.
        short_starts = np.zeros((1 << 16) + 2, np.int64)
        long_starts = np.zeros((1 << long_bits) + 2, np.int64)
        places = np.empty(2 * len(text), np.int32)
        _sort_into_buckets(text, _SHORT, short_starts, places[: len(text)])
        _sort_into_buckets(text, _LONG, long_starts, places[len(text) :])
        long_starts += len(text)
        self.index = TextIndex(text, short_starts, long_starts, places, found=np.empty(len(text), np.int32))

    def find(self, literal: bytes) -> Array:
        """Return the bytes at which a literal starts, in ascending order, overlapping ones too."""
        if len(literal) < _SHORT:
            return np.flatnonzero(self.index.text == literal[0]).astype(np.int32)
        count = _search(self.index, np.frombuffer(literal + PADDING, np.uint8), len(literal))
        return self.index.found[:count].copy()


@inline
def _bucket(text: Array, at: int, width: int, starts: Array) -> int:
    """Hash the `width` bytes at a place. There are `len(starts) - 2` buckets, which is a power of two."""
    return fold_multiply(load_word(text, at) & ((1 << 8 * width) - 1), _HASH_MULTIPLIER) & (len(starts) - 3)


@Kernel
def _sort_into_buckets(text: Array, width: int, starts: Array, places: Array) -> int:
    """Fill `starts` and `places` by a counting sort. Counts go in two entries ahead, so that they end up in place."""
    for at in range(len(text) - _WORD):
        starts[_bucket(text, at, width, starts) + 2] += 1
    for bucket in range(2, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for at in range(len(text) - _WORD):
        bucket = _bucket(text, at, width, starts) + 1
        places[starts[bucket]] = at
        starts[bucket] += 1
    return 0


@inline
def stands_at(text: Array, at: int, literal: Array, length: int) -> bool:
    """Whether the first `length` bytes of `literal` start at a place. Both arrays go on for a word past their ends."""
    if at < 0 or at + length > len(text) - _WORD:
        return False
    offset = 0
    while offset + _WORD <= length:
        if load_word(text, at + offset) != load_word(literal, offset):
            return False
        offset += _WORD
    return not (load_word(text, at + offset) ^ load_word(literal, offset)) & ((1 << 8 * (length - offset)) - 1)


@inline
def rarest_run(index: TextIndex, literal: Array, length: int) -> tuple[int, int, int]:
    """Return where `index.places` has the places of a literal's rarest run, and that run's offset in the literal."""
    width = _LONG if length >= _LONG else _SHORT
    starts = index.long_starts if length >= _LONG else index.short_starts
    first, stop, shift = 0, len(index.text) + 1, 0
    for offset in range(length - width + 1):
        bucket = _bucket(literal, offset, width, starts)
        if starts[bucket + 1] - starts[bucket] < stop - first:
            first, stop, shift = starts[bucket], starts[bucket + 1], offset
    return first, stop, shift


@inline
def find_places(index: TextIndex, literal: Array, length: int) -> int:
    """Put the places of a literal of two bytes or more into `index.found`, in order, and return how many there are."""
    first, stop, shift = rarest_run(index, literal, length)
    count = 0
    for number in range(first, stop):
        if number + _PREFETCH_AHEAD < stop:
            prefetch(index.text, index.places[number + _PREFETCH_AHEAD])
        if stands_at(index.text, index.places[number] - shift, literal, length):
            index.found[count] = index.places[number] - shift
            count += 1
    return count


@Kernel
def _search(index: TextIndex, literal: Array, length: int) -> int:
    return find_places(index, literal, length)


@inline
def count_up_to(values: Array, limit: int, known: int) -> int:
    """Return how many of some sorted values are at most `limit`, given that the first `known` of them are.

    It strides forward and then bisects, so it is quick where the answer is near.
    """
    low, stride = known, 1
    while low + stride <= len(values) and values[low + stride - 1] <= limit:
        low += stride
        stride *= 2
    high = min(low + stride - 1, len(values))
    while low < high:
        middle = (low + high) >> 1
        if values[middle] <= limit:
            low = middle + 1
        else:
            high = middle
    return low

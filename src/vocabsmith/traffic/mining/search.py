"""Find every place where a string stands in a large text, many times over."""

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.native.intrinsics import fold_multiply, load_word

_WORD = 8  # The kernels read so many bytes at a time.
PADDING = b"\xff" * _WORD

_SHORT, _LONG = 2, 6  # The widths, in bytes, of the runs that are indexed.
_HASH_MULTIPLIER = 0x4B33A62ED433D4A3


class Finder:
    """An index of every run of two bytes and of six. A search checks only the places of the literal's rarest run."""

    def __init__(self, text: Array) -> None:
        """Index some bytes that end in PADDING."""
        self._text = text
        long_bits = min(max(len(text).bit_length() - 3, 8), 24)  # A bucket for every 4 to 8 bytes, within limits.
        self._indexes = {
            _SHORT: _build_index(text, width=_SHORT, buckets=1 << 16),
            _LONG: _build_index(text, width=_LONG, buckets=1 << long_bits),
        }
        self._room = np.empty(len(text), np.int32)

    def find(self, literal: bytes) -> Array:
        """Return the bytes at which a literal starts, in ascending order, overlapping ones too."""
        if len(literal) < _SHORT:
            return np.flatnonzero(self._text == literal[0]).astype(np.int32)
        width = _LONG if len(literal) >= _LONG else _SHORT
        starts, places = self._indexes[width]
        padded = np.frombuffer(literal + PADDING, np.uint8)
        count = _search(self._text, padded, width, starts, places, self._room)
        return self._room[:count].copy()


def _build_index(text: Array, *, width: int, buckets: int) -> tuple[Array, Array]:
    """Return `starts` and `places`, where a bucket's places are `places[starts[bucket] : starts[bucket + 1]]`."""
    starts = np.zeros(buckets + 2, np.int64)
    places = np.empty(len(text), np.int32)
    _sort_into_buckets(text, width, starts, places)
    return starts, places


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
def _stands_at(text: Array, at: int, literal: Array) -> bool:
    """Whether a literal starts at a place. Both it and the text end in PADDING."""
    length = len(literal) - _WORD
    if at < 0 or at + length > len(text) - _WORD:
        return False
    offset = 0
    while offset + _WORD <= length:
        if load_word(text, at + offset) != load_word(literal, offset):
            return False
        offset += _WORD
    return not (load_word(text, at + offset) ^ load_word(literal, offset)) & ((1 << 8 * (length - offset)) - 1)


@Kernel
def _search(text: Array, literal: Array, width: int, starts: Array, places: Array, matches: Array) -> int:
    """Put the places of a literal into `matches`, and return how many there are."""
    first, stop, shift = 0, len(text) + 1, 0  # The smallest bucket so far, and where its run is in the literal.
    for offset in range(len(literal) - _WORD - width + 1):
        bucket = _bucket(literal, offset, width, starts)
        if starts[bucket + 1] - starts[bucket] < stop - first:
            first, stop, shift = starts[bucket], starts[bucket + 1], offset
    count = 0
    for index in range(first, stop):
        if _stands_at(text, places[index] - shift, literal):
            matches[count] = places[index] - shift
            count += 1
    return count

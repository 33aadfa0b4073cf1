"""Find every place where a string stands in a large text, many times over."""

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.native.intrinsics import fold_multiply, load_word

PADDING = b"\xff" * 8

_SHORT, _LONG = 2, 6
_SPREAD = 0x4B33A62ED433D4A3


class Finder:
    """Lists the places of every run of two bytes and of six. A search checks only those of its rarest run."""

    def __init__(self, text: Array) -> None:
        """`text` ends in PADDING."""
        self._text = text
        self._indexes = {}
        for width, buckets in ((_SHORT, 1 << 16), (_LONG, 1 << min(max(len(text).bit_length() - 3, 8), 24))):
            self._indexes[width] = starts, places = np.zeros(buckets + 2, np.int64), np.empty(len(text), np.int32)
            _index(text, width, starts, places)
        self._found = np.empty(len(text), np.int32)

    def find(self, literal: bytes) -> Array:
        """Return the places in ascending order, overlapping ones too."""
        if len(literal) < _SHORT:
            return np.flatnonzero(self._text == literal[0]).astype(np.int32)
        width = _LONG if len(literal) >= _LONG else _SHORT
        padded = np.frombuffer(literal + PADDING, np.uint8)
        return self._found[: _search(self._text, padded, width, *self._indexes[width], self._found)].copy()


@inline
def _bucket(text: Array, at: int, width: int, starts: Array) -> int:
    return fold_multiply(load_word(text, at) & ((1 << 8 * width) - 1), _SPREAD) & (len(starts) - 3)


@Kernel
def _index(text: Array, width: int, starts: Array, places: Array) -> int:
    """A counting sort. Afterwards a bucket's places are `places[starts[bucket] : starts[bucket + 1]]`."""
    for at in range(len(text) - 8):
        starts[_bucket(text, at, width, starts) + 2] += 1
    for bucket in range(2, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for at in range(len(text) - 8):
        bucket = _bucket(text, at, width, starts) + 1
        places[starts[bucket]] = at
        starts[bucket] += 1
    return 0


@inline
def _stands_at(text: Array, at: int, literal: Array) -> bool:
    length = len(literal) - 8
    if at < 0 or at + length > len(text) - 8:
        return False
    offset = 0
    while offset + 8 <= length:
        if load_word(text, at + offset) != load_word(literal, offset):
            return False
        offset += 8
    return not (load_word(text, at + offset) ^ load_word(literal, offset)) & ((1 << 8 * (length - offset)) - 1)


@Kernel
def _search(text: Array, literal: Array, width: int, starts: Array, places: Array, found: Array) -> int:
    first, stop, shift = 0, len(text) + 1, 0
    for offset in range(len(literal) - 8 - width + 1):
        bucket = _bucket(literal, offset, width, starts)
        if starts[bucket + 1] - starts[bucket] < stop - first:
            first, stop, shift = starts[bucket], starts[bucket + 1], offset
    count = 0
    for index in range(first, stop):
        if _stands_at(text, places[index] - shift, literal):
            found[count] = places[index] - shift
            count += 1
    return count

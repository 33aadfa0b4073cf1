"""Count the conversations in which a literal would cover some flagged text, for many literals at once.

Each literal is counted as if it were alone. So its count is never too low, whatever else the patch holds.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel
from vocabsmith.native.utf8 import END_BYTE
from vocabsmith.traffic.mining.screen import MAX_LITERAL_BYTES
from vocabsmith.traffic.mining.search import PADDING, Finder, TextIndex, count_up_to, rarest_run, stands_at
from vocabsmith.traffic.mining.token_bytes import starts_a_character

_REACH = MAX_LITERAL_BYTES - 1  # No literal reaches further from a character that it covers.
_WINDOW = 4096  # A long excerpt is cut up, so that the middle of a text that many conversations have is kept once.


class FlaggedText(NamedTuple):
    """A text, with a flag for each character."""

    conversation: int
    text: str
    flags: Array


class _Excerpts(NamedTuple):
    """The flagged text with what stands around it, as excerpts that lie end to end."""

    text_index: TextIndex
    flags_before: Array  # By byte.
    stops: Array  # By excerpt: the byte after its last,
    conversations: Array  # and its conversation.


class MarkIndex:
    """Some flagged text, ready to be searched."""

    def __init__(self, texts: Iterable[FlaggedText]) -> None:
        """Texts of one conversation must follow one another."""
        excerpts = list(dict.fromkeys(excerpt for text in texts for excerpt in _excerpts(text)))
        data = np.frombuffer(END_BYTE.join([*(text for _, text, _ in excerpts), PADDING]), np.uint8)
        by_character = np.frombuffer(b"\0".join([*(flags for _, _, flags in excerpts), bytes(len(PADDING))]), bool)
        by_byte = by_character[np.cumsum(starts_a_character(data), dtype=np.int32) - 1]
        self._excerpts = _Excerpts(
            text_index=Finder(data).index,
            flags_before=np.append(np.int32(0), np.cumsum(by_byte, dtype=np.int32)),
            stops=np.cumsum([len(text) + 1 for _, text, _ in excerpts], dtype=np.int64),
            conversations=np.array([conversation for conversation, _, _ in excerpts], np.int64),
        )

    def count(self, literal: str) -> int:
        """Count the conversations in which a literal of two bytes or more covers a flagged character."""
        data = literal.encode()
        text = np.frombuffer(data + PADDING, np.uint8)
        return int(self.counts(text, np.array([0]), np.array([len(data)]), enough=len(self._excerpts.stops))[0])

    def counts(self, text: Array, starts: Array, stops: Array, *, enough: int) -> Array:
        """Return `count` for many parts of a text that ends in PADDING. Counting stops at `enough`."""
        counts = np.zeros(len(starts), np.int64)
        _count_covering(self._excerpts, text, starts.astype(np.int64), stops.astype(np.int64), enough, counts)
        return counts


def _excerpts(flagged: FlaggedText) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield the conversation, the text and the flags of each excerpt. Any literal on a flag lies wholly in one."""
    places = np.flatnonzero(flagged.flags)
    if not len(places):
        return
    breaks = np.flatnonzero(np.diff(places) > 2 * _REACH)
    for first, last in zip(places[np.append(0, breaks + 1)], places[np.append(breaks, -1)], strict=True):
        for start in range(first, last + 1, _WINDOW):
            window = slice(max(start - _REACH, 0), min(start + _WINDOW, last + 1) + _REACH)
            yield flagged.conversation, flagged.text[window].encode(errors="replace"), flagged.flags[window].tobytes()


@Kernel
def _count_covering(excerpts: _Excerpts, text: Array, starts: Array, stops: Array, enough: int, counts: Array) -> int:
    index = excerpts.text_index
    for part in range(len(starts)):
        length = stops[part] - starts[part]
        literal = text[starts[part] :]
        first, stop, shift = rarest_run(index, literal, length)
        excerpt = counted = 0
        for number in range(first, stop):
            place = index.places[number] - shift
            if not stands_at(index.text, place, literal, length):
                continue
            if excerpts.flags_before[place + length] == excerpts.flags_before[place]:
                continue
            excerpt = count_up_to(excerpts.stops, place, excerpt)
            if counts[part] == 0 or excerpts.conversations[excerpt] != counted:
                counted = excerpts.conversations[excerpt]
                counts[part] += 1
            if counts[part] >= enough:
                break
    return 0

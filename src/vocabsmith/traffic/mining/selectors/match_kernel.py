"""The kernel of `exact`: leftmost-longest matching, redone only around the places of one more literal."""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.native.intrinsics import prefetch

CELL = np.dtype(
    [
        ("weight", "i4"),  # How often this byte is computed.
        ("opens", "u1"),  # How many base tokens start here.
        ("head", "i1"),  # Inside a token: the tokens that its part before this byte takes,
        ("tail", "i1"),  # and those that its part from this byte on takes.
        ("longest", "u1"),  # The longest chosen literal that stands here, used or not.
        ("inside", "u1"),  # A match that is used starts before this byte and covers it.
    ]
)
SEGMENT = np.dtype(
    [
        ("stop", "i8"),  # The byte after its last.
        ("owner", "i8"),  # The first conversation that holds it.
        ("spread", "i8"),  # How many conversations hold it.
    ]
)
_PREFETCH_AHEAD = 6  # In places.


class MatchState(NamedTuple):
    """The traffic under the chosen literals, and how the last literal's gain is spread over conversations."""

    cells: Array  # A CELL for each byte.
    segments: Array  # A SEGMENT for each.
    gain_by_owner: Array  # The gain in segments that only one conversation holds, by conversation.
    shared_squares: Array  # One number: what the gain in shared segments adds to the sum of squares.


@Kernel
def fill_costs(cells: Array, starts: Array, kinds: Array, firsts: Array, heads: Array, tails: Array) -> int:
    """Copy each token's costs to its cells. Those of a kind of token start at `firsts[kind]` in `heads` and `tails`."""
    for slot in range(len(kinds)):
        first = firsts[kinds[slot]]
        for offset in range(1, firsts[kinds[slot] + 1] - first):
            cell = cells[starts[slot] + offset]
            cell.head, cell.tail = heads[first + offset], tails[first + offset]
    return 0


@inline
def _gap_tokens(cells: Array, start: int, stop: int, opened: int) -> int:
    """Return the base tokens of the text between two matches, in which `opened` of the old ones start."""
    if start == stop:
        return 0
    before = 0 if cells[start].opens else cells[start].tail
    if cells[stop].opens:
        return before + opened
    # Either the last token is cut short, or this is the middle of a single token.
    return before + opened - 1 + cells[stop].head if opened else 1


@inline
def _is_settled(cells: Array, at: int) -> bool:
    """Whether a token starts here that no match covers, so that counting can start or stop here."""
    return bool(cells[at].opens and not cells[at].inside)


@inline
def _old_tokens(cells: Array, start: int, stop: int) -> int:
    """Return the tokens between two settled bytes, under the chosen literals alone."""
    tokens, gap, opened, at = 0, start, 0, start
    while at < stop:
        if cells[at].longest:
            tokens += _gap_tokens(cells, gap, at, opened) + 1
            gap = at = at + cells[at].longest
            opened = 0
        else:
            opened, at = opened + cells[at].opens, at + 1
    return tokens + _gap_tokens(cells, gap, stop, opened)


@inline
def _new_tokens(cells: Array, start: int, places: Array, index: int, length: int) -> tuple[int, int]:
    """Match with the new literal too, past `places[index]` to a settled byte. Return the tokens, and that byte."""
    tokens, gap, opened, at, past = 0, start, 0, start, places[index]
    while at <= past or not _is_settled(cells, at):
        while index < len(places) and places[index] < at:
            index += 1
        longest = max(cells[at].longest, length if index < len(places) and places[index] == at else 0)
        if longest:
            tokens += _gap_tokens(cells, gap, at, opened) + 1
            gap = at = at + longest
            opened = 0
        else:
            opened, at = opened + cells[at].opens, at + 1
    return tokens + _gap_tokens(cells, gap, at, opened), at


@inline
def _keep(cells: Array, start: int, stop: int, places: Array, index: int, length: int) -> None:
    """Enter the new literal's places between two settled bytes, and mark anew which bytes the matches cover."""
    while index < len(places) and places[index] < stop:
        cells[places[index]].longest = max(cells[places[index]].longest, length)
        index += 1
    covered = start
    for at in range(start, stop):
        cells[at].inside = at < covered
        if at >= covered:
            covered = at + cells[at].longest


@inline
def _credit(state: MatchState, segment: int, gain: int) -> None:
    """Book the gain in a segment to its conversation, or in equal shares to all those that hold it."""
    if state.segments[segment].spread > 1:
        state.shared_squares[0] += gain / state.segments[segment].spread * gain
    else:
        state.gain_by_owner[state.segments[segment].owner] += gain


@inline
def _segment_at(segments: Array, low: int, place: int) -> int:
    """Return the segment that holds a byte, by bisection from segment `low` on."""
    high = len(segments) - 1
    while low < high:
        middle = (low + high) >> 1
        if segments[middle].stop <= place:
            low = middle + 1
        else:
            high = middle
    return low


@Kernel
def try_literal(state: MatchState, places: Array, length: int, keep: int) -> int:
    """Return the fresh tokens that a literal at these places would remove. With `keep`, it joins the chosen."""
    cells = state.cells
    total = done = segment = segment_gain = 0
    for index in range(len(places)):
        if index + _PREFETCH_AHEAD < len(places):
            prefetch(cells, places[index + _PREFETCH_AHEAD])
        start = place = places[index]
        if place < done:  # It was matched together with an earlier place.
            continue
        if cells[place].inside or cells[place].longest >= length:  # A chosen literal wins here.
            if keep:
                cells[place].longest = max(cells[place].longest, length)
            continue
        while not _is_settled(cells, start):
            start -= 1
        new_tokens, done = _new_tokens(cells, start, places, index, length)
        if place >= state.segments[segment].stop:
            _credit(state, segment, segment_gain)
            segment, segment_gain = _segment_at(state.segments, segment, place), 0
        gain = (_old_tokens(cells, start, done) - new_tokens) * cells[place].weight
        total, segment_gain = total + gain, segment_gain + gain
        if keep:
            _keep(cells, start, done, places, index, length)
    _credit(state, segment, segment_gain)
    return total

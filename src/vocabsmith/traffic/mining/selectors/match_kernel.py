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
SOURCE = np.dtype([("stop", "i8"), ("owner", "i8"), ("spread", "i8")])
_AHEAD = 6


class MatchState(NamedTuple):
    cells: Array
    sources: Array  # One for each segment.
    by_owner: Array  # The gain in segments that only one conversation holds, by conversation.
    squares: Array  # One number: what the gain in shared segments adds to the sum of squares.


@Kernel
def fill_costs(cells: Array, starts: Array, kinds: Array, firsts: Array, heads: Array, tails: Array) -> int:
    for slot in range(len(kinds)):
        first = firsts[kinds[slot]]
        for offset in range(1, firsts[kinds[slot] + 1] - first):
            cell = cells[starts[slot] + offset]
            cell.head, cell.tail = heads[first + offset], tails[first + offset]
    return 0


@inline
def _gap_tokens(cells: Array, start: int, stop: int, opened: int) -> int:
    """The base tokens of the text between two matches, in which `opened` of the old ones start."""
    if start == stop:
        return 0
    before = 0 if cells[start].opens else cells[start].tail
    if cells[stop].opens:
        return before + opened
    # Either the last token is cut short, or this is the middle of a single token.
    return before + opened - 1 + cells[stop].head if opened else 1


@inline
def _settled(cells: Array, at: int) -> bool:
    return bool(cells[at].opens and not cells[at].inside)


@inline
def _old_tokens(cells: Array, start: int, stop: int) -> int:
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
    """Match past `places[index]` until old and new agree again. Return the tokens, and that point."""
    tokens, gap, opened, at, past = 0, start, 0, start, places[index]
    while at <= past or not _settled(cells, at):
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
    while index < len(places) and places[index] < stop:
        cells[places[index]].longest = max(cells[places[index]].longest, length)
        index += 1
    covered = start
    for at in range(start, stop):
        cells[at].inside = at < covered
        if at >= covered:
            covered = at + cells[at].longest


@inline
def _credit(state: MatchState, source: int, gain: int) -> None:
    if state.sources[source].spread > 1:
        state.squares[0] += gain / state.sources[source].spread * gain
    else:
        state.by_owner[state.sources[source].owner] += gain


@inline
def _source_at(sources: Array, low: int, place: int) -> int:
    high = len(sources) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if sources[middle].stop <= place else (low, middle)
    return low


@Kernel
def try_literal(state: MatchState, places: Array, length: int, keep: int) -> int:
    """Return the fresh tokens that a literal at these places would remove. With `keep`, it joins the chosen."""
    cells = state.cells
    total = done = source = in_source = 0
    for index in range(len(places)):
        if index + _AHEAD < len(places):
            prefetch(cells, places[index + _AHEAD])
        start = place = places[index]
        if place < done:
            continue
        if cells[place].inside or cells[place].longest >= length:
            if keep:
                cells[place].longest = max(cells[place].longest, length)
            continue
        while not _settled(cells, start):
            start -= 1
        new, done = _new_tokens(cells, start, places, index, length)
        if place >= state.sources[source].stop:
            _credit(state, source, in_source)
            source, in_source = _source_at(state.sources, source, place), 0
        gain = (_old_tokens(cells, start, done) - new) * cells[place].weight
        total, in_source = total + gain, in_source + gain
        if keep:
            _keep(cells, start, done, places, index, length)
    _credit(state, source, in_source)
    return total

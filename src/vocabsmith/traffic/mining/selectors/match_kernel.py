"""The kernel of `exact`: leftmost-longest matching, redone only around the places of one more literal."""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.native.intrinsics import prefetch
from vocabsmith.traffic.mining.greedy import Queue, enter_gain, next_to_weigh
from vocabsmith.traffic.mining.search import TextIndex, count_up_to, find_places

CELL = np.dtype(
    [
        ("weight", "i4"),  # How often this byte is computed.
        ("opened", "i4"),  # How many base tokens start before it,
        ("opens", "u1"),  # and how many here.
        ("head", "i1"),  # Inside a token: the tokens that its part before this byte takes,
        ("tail", "i1"),  # and those that its part from this byte on takes.
        ("longest", "u1"),  # The longest chosen literal that stands here, used or not.
        ("inside", "u1"),  # A match that is used starts before this byte and covers it.
    ]
)
# How one literal's gain is spread over conversations. An OWNER's gain counts only if it is of the present trial.
OWNER = np.dtype([("trial", "i8"), ("gain", "i8")])
TRIAL = np.dtype(
    [
        ("number", "i8"),
        ("chosen", "i8"),  # How many literals have been chosen.
        ("owner_squares", "f8"),  # The sum of the squares of each conversation's gain in segments of its own,
        ("shared_squares", "f8"),  # and what the gain in shared segments adds to that sum.
        ("worth", "f8"),
    ]
)
CAUTION = 2.0  # A gain is lowered by about this many standard errors, taken over conversations.
_COMMON_PIECES = 5  # A text of up to so many tokens may well turn up in replies. See `_risked_hits`.
_PREFETCH_AHEAD = 8  # In places.
_LONGEST_SHIFT = 256  # In bytes. See `_new_tokens`.


class ReplyHits(NamedTuple):
    """The cache hits on what the model wrote. The text is parted into regions, each with one reply at most.

    The model writes in the base's tokens. So when a reply comes back in a prompt, it hits only up to its first literal.
    """

    starts: Array  # By region that has hits: its first byte,
    stops: Array  # the byte after its last,
    first_slots: Array  # its first slot,
    hits_until: Array  # and the first slot that no longer hits.
    slot_starts: Array  # By slot: its first byte,
    hits_before: Array  # and the hits of all slots before it.
    usual_loss: int  # The hits lost to a literal at a random token of the replies, or 0 to charge no risk.


class MatchState(NamedTuple):
    """The traffic under the chosen literals."""

    cells: Array  # A CELL for each byte.
    segment_stops: Array  # By segment: the byte after its last,
    segment_owners: Array  # the first conversation that holds it,
    segment_spreads: Array  # and how many do.
    replies: ReplyHits
    owners: Array  # An OWNER for each conversation.
    trial: Array  # One TRIAL, of the last literal that was tried.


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
def _new_tokens(cells: Array, start: int, places: Array, index: int, length: int, keep: int) -> tuple[int, int]:
    """Match with the new literal too, past `places[index]` to a settled byte. Return the tokens, and that byte.

    Where every pair of digits is a literal, one of three digits shifts all later matches in a number. A trial follows
    such a shift only so far, and may then be a few tokens off.
    """
    tokens, gap, opened, at, past = 0, start, 0, start, places[index]
    while at <= past or not _is_settled(cells, at):
        while index < len(places) and places[index] < at:
            index += 1
        if not keep and at > past and at > places[index - 1] + length + _LONGEST_SHIFT:
            break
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
    trial = state.trial[0]
    if state.segment_spreads[segment] > 1:
        trial.shared_squares += gain / state.segment_spreads[segment] * gain
        return
    owner = state.owners[state.segment_owners[segment]]
    if owner.trial != trial.number:
        owner.trial, owner.gain = trial.number, 0
    trial.owner_squares += float(2 * owner.gain + gain) * gain  # (a + b)² is a² + (2a + b)b.
    owner.gain += gain


@inline
def _hits_lost(replies: ReplyHits, places: Array, keep: int) -> int:
    """Return the tokens that a literal at these places turns from cached to fresh. With `keep`, they stay lost."""
    lost = region = index = 0
    while index < len(places):
        region = count_up_to(replies.stops, places[index], region)
        if region == len(replies.stops):
            break
        if places[index] < replies.starts[region]:
            index = count_up_to(places, replies.starts[region] - 1, index)
            continue
        slot = count_up_to(replies.slot_starts, places[index], replies.first_slots[region]) - 1
        if slot < replies.hits_until[region]:
            lost += replies.hits_before[replies.hits_until[region]] - replies.hits_before[slot]
            if keep:
                replies.hits_until[region] = slot
        index = count_up_to(places, replies.stops[region] - 1, index)
    return lost


@inline
def _risked_hits(state: MatchState, place: int, length: int) -> float:
    """Return the hits that the literal at a place is expected to lose in replies unlike those that were mined.

    Of the thousands of short texts that no mined reply has, such as "648" or " [self.", many will stand in a later
    one. So a short literal is charged for half of one more reply, and each further token halves that.
    """
    pieces = state.cells[place + length].opened - state.cells[place].opened
    return float(state.replies.usual_loss / (2 << min(max(pieces - _COMMON_PIECES, 0), 32)))


@inline
def _tokens_removed(state: MatchState, places: Array, length: int, keep: int) -> int:
    """Return the fresh tokens that a literal at these places would remove. With `keep`, it joins the chosen."""
    cells = state.cells
    total = done = segment = segment_gain = 0
    for index in range(len(places)):
        if index + _PREFETCH_AHEAD < len(places):
            prefetch(cells, places[index + _PREFETCH_AHEAD])
            prefetch(cells, places[index + _PREFETCH_AHEAD] + length)
        start = place = places[index]
        if place < done:  # It was matched together with an earlier place.
            continue
        if cells[place].inside or cells[place].longest >= length:  # A chosen literal wins here.
            if keep:
                cells[place].longest = max(cells[place].longest, length)
            continue
        while not _is_settled(cells, start):
            start -= 1
        new_tokens, done = _new_tokens(cells, start, places, index, length, keep)
        if place >= state.segment_stops[segment]:
            _credit(state, segment, segment_gain)
            segment, segment_gain = count_up_to(state.segment_stops, place, segment), 0
        if state.trial[0].chosen:
            old_tokens = _old_tokens(cells, start, done)
        else:  # Most candidates are weighed only before the first pick.
            old_tokens = cells[done].opened - cells[start].opened
        gain = (old_tokens - new_tokens) * cells[place].weight
        total, segment_gain = total + gain, segment_gain + gain
        if keep:
            _keep(cells, start, done, places, index, length)
    _credit(state, segment, segment_gain)
    return total


@inline
def _try(state: MatchState, places: Array, length: int, keep: int) -> int:
    """Return the tokens that a literal removes, less the hits that it loses, and leave its worth in `state.trial`.

    The worth is that gain less the hits that it risks, discounted if it comes from few conversations. A gain of 100 is
    worth 33 if one conversation gives it all, and 83 if a hundred give 1 each.
    """
    trial = state.trial[0]
    trial.number += 1
    if keep:
        trial.chosen += 1
    trial.owner_squares = trial.shared_squares = trial.worth = 0
    gain = _tokens_removed(state, places, length, keep) - _hits_lost(state.replies, places, keep)
    expected = gain - _risked_hits(state, places[0], length) if gain > 0 else 0.0
    if expected > 0:
        standard_error = (trial.shared_squares + trial.owner_squares) ** 0.5  # math.sqrt would call the C library.
        trial.worth = expected / (1 + CAUTION * standard_error / expected)
    return gain


@Kernel
def try_literal(state: MatchState, places: Array, length: int, keep: int) -> int:
    return _try(state, places, length, keep)


@Kernel
def pick_literal(
    queue: Queue, state: MatchState, index: TextIndex, starts: Array, stops: Array, discounts: Array
) -> int:
    """Weigh the queue's items, which are the texts from `starts` to `stops`, until it has an answer. Return that."""
    while True:
        item = next_to_weigh(queue)
        if item < 0:
            return item
        length = stops[item] - starts[item]
        count = find_places(index, index.text[starts[item] :], length)
        _try(state, index.found[:count], length, False)
        enter_gain(queue, item, state.trial[0].worth * discounts[item])

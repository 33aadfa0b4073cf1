"""Lay out the traffic for `exact`: one cell for each byte, with what it costs to cut the text there.

A literal that starts or ends inside a base token leaves a part of it behind. Cut after " a", the token " available"
has the head " a" and the tail "vailable", and the real tokenizer says how many tokens each of those takes.
"""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.mining.selectors.match_kernel import CELL, fill_costs
from vocabsmith.traffic.mining.traffic import BARRIER, TrafficIndex
from vocabsmith.traffic.workload.encoded import encode_all

_LONGEST_CUT = 256  # Only so many bytes of a token are priced.
_HIGHEST_COST = 100  # In tokens. It must fit in a signed byte.
_HIGHEST_WEIGHT = 2**31 - 1


class _TokenKinds(NamedTuple):
    """The distinct tokens of the traffic, so that each is priced only once."""

    texts: list[bytes]
    of_slot: Array  # An index into `texts`.


def build_cells(traffic: TrafficIndex) -> Array:
    """Return a `CELL` for each byte of the traffic, with no literal chosen yet."""
    starts = traffic.starts
    lengths = np.diff(starts)
    cells = np.zeros(len(traffic.data), CELL)
    weights = np.minimum(traffic.fresh, _HIGHEST_WEIGHT).astype(np.int32)
    cells["weight"][starts[0] : starts[-1]] = np.repeat(weights, lengths)
    del weights
    np.add.at(cells["opens"], starts, np.uint8(1))
    cells["opens"][0] = max(cells["opens"][0], 1)  # The kernel's walk back to a token's start must end.
    cells["opened"][1:] = np.cumsum(cells["opens"][:-1], dtype=np.int32)

    kinds = _token_kinds(traffic, lengths)
    _price_cuts(cells, traffic, kinds)
    _price_cuts_after_a_space(cells, traffic, kinds, lengths)
    return cells


def _token_kinds(traffic: TrafficIndex, lengths: Array) -> _TokenKinds:
    """Group the slots by id and by length in bytes. An id alone would do, unless the tokenizer lost or changed text."""
    ids = traffic.ids[:-1] - BARRIER  # From 0.
    length_by_id = np.zeros(ids.max() + 1, np.int32)
    length_by_id[ids] = lengths
    # Most slots have their id's usual length, and need no sorting.
    is_usual = length_by_id[ids] == lengths
    is_met = np.bincount(ids) > 0
    kind_of_slot = (np.cumsum(is_met, dtype=np.int32) - 1)[ids]
    odd_keys, odd_kinds = np.unique((ids[~is_usual].astype(np.int64) << 32) | lengths[~is_usual], return_inverse=True)
    kind_of_slot[~is_usual] = is_met.sum() + odd_kinds
    example_slots = np.empty(is_met.sum() + len(odd_keys), np.int32)
    example_slots[kind_of_slot] = np.arange(len(kind_of_slot), dtype=np.int32)
    data, starts = traffic.data, traffic.starts
    texts = [data[starts[slot] : starts[slot + 1]][:_LONGEST_CUT] for slot in example_slots.tolist()]
    return _TokenKinds(texts, kind_of_slot)


def _price_cuts(cells: Array, traffic: TrafficIndex, kinds: _TokenKinds) -> None:
    """Enter, for each byte inside a token, how many tokens the head before it and the tail from it on take."""
    parts: set[bytes] = set()
    for text in kinds.texts:
        for cut in range(1, len(text)):
            parts.update((text[:cut], text[cut:]))
    costs = _count_tokens(traffic, parts)

    heads = []
    tails = []
    for text in kinds.texts:
        for cut in range(len(text)):  # The entry for 0, which cuts nothing, only keeps the offsets simple.
            heads.append(costs[text[:cut]] if cut else 0)
            tails.append(costs[text[cut:]] if cut else 0)
    firsts = np.cumsum([0] + [len(text) for text in kinds.texts])
    fill_costs(cells, traffic.starts, kinds.of_slot, firsts, np.array(heads, np.int8), np.array(tails, np.int8))


def _price_cuts_after_a_space(cells: Array, traffic: TrafficIndex, kinds: _TokenKinds, lengths: Array) -> None:
    """Correct the price of cutting a word from the space in front of it, since that joins any spaces before it.

    In "   " + " return", a literal "return" leaves "    ". If that is one token too, the head " " costs nothing.
    """
    blank_kinds = [kind for kind, text in enumerate(kinds.texts) if text.isspace()]
    costs = _count_tokens(traffic, {kinds.texts[kind] + b" " for kind in blank_kinds})
    space_cost_after = np.full(len(kinds.texts), 1, np.int8)  # By the kind of the token before.
    space_cost_after[blank_kinds] = [costs[kinds.texts[kind] + b" "] - 1 for kind in blank_kinds]

    starts = traffic.starts
    starts_with_space = np.frombuffer(traffic.data, np.uint8)[starts[1:-1]] == ord(" ")
    word_slots = np.flatnonzero(starts_with_space & (lengths[1:] > 1)) + 1
    cells["head"][starts[word_slots] + 1] = space_cost_after[kinds.of_slot[word_slots - 1]]


def _count_tokens(traffic: TrafficIndex, parts: set[bytes]) -> dict[bytes, int]:
    """Return how many base tokens each part takes. A piece of a character at its edge is left out."""
    ordered = list(parts)
    encoded = encode_all([part.decode(errors="ignore") for part in ordered], traffic.base)
    return {part: min(len(ids), _HIGHEST_COST) for part, ids in zip(ordered, encoded, strict=True)}

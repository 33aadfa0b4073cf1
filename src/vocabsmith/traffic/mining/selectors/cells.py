"""Lay out the traffic for `exact`: one cell for each byte, with what it costs to cut the text there.

A literal that starts or ends inside a base token leaves a part of it behind. Cut after " a", the token " available"
has the head " a" and the tail "vailable", and the real tokenizer says how many tokens each of those takes.
"""

from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel
from vocabsmith.traffic.mining.selectors.match_kernel import CELL
from vocabsmith.traffic.mining.traffic import BARRIER, TrafficIndex
from vocabsmith.traffic.workload.encoded import encode_all

_LONGEST_CUT = 256  # Only so many bytes of a token are priced.
_HIGHEST_COST = 100  # In tokens. It must fit in a signed byte.
_HIGHEST_WEIGHT = 2**31 - 1
_SPACE = ord(" ")


class _TokenKinds(NamedTuple):
    """The distinct tokens of the traffic, so that each is priced only once."""

    texts: list[bytes]
    of_slot: Array  # An index into `texts`.


class _CutPrices(NamedTuple):
    """What it costs to cut each kind of token. The cut before its byte i has the entry `firsts[kind] + i`."""

    firsts: Array
    heads: Array  # The tokens that the part before the cut takes,
    tails: Array  # and those of the part from it on.
    # By kind: the head of the next token, if that is cut from the space that it starts with. The space joins any
    # before it. In "   " + " return", a literal "return" leaves "    ", and if that is one token too, " " is free.
    space_after: Array


def build_cells(traffic: TrafficIndex) -> Array:
    """Return a `CELL` for each byte of the traffic, with no literal chosen yet."""
    kinds = _token_kinds(traffic)
    cells = np.zeros(len(traffic.data), CELL)
    text = traffic.finder.index.text
    _fill_cells(cells, text, traffic.starts, traffic.fresh, kinds.of_slot, _price_cuts(traffic, kinds.texts))
    return cells


@Kernel
def _fill_cells(cells: Array, text: Array, starts: Array, fresh: Array, kinds: Array, prices: _CutPrices) -> int:
    """Fill in each token's cells. `starts`, `fresh` and `kinds` are by slot."""
    opened = 0
    if starts[0] > 0:  # The tokenizer dropped some text. A walk back to a token's start must still end.
        cells[0].opens = opened = 1
        for at in range(1, starts[0] + 1):
            cells[at].opened = opened
    for slot in range(len(kinds)):
        start, stop = starts[slot], starts[slot + 1]
        cells[start].opens += 1
        opened += 1
        for at in range(start, stop):
            cells[at].weight = min(fresh[slot], _HIGHEST_WEIGHT)
            cells[at + 1].opened = opened
        first = prices.firsts[kinds[slot]]
        for cut in range(1, prices.firsts[kinds[slot] + 1] - first):
            cells[start + cut].head, cells[start + cut].tail = prices.heads[first + cut], prices.tails[first + cut]
        if slot > 0 and stop - start > 1 and text[start] == _SPACE:
            cells[start + 1].head = prices.space_after[kinds[slot - 1]]
    cells[starts[len(kinds)]].opens += 1
    return 0


def _token_kinds(traffic: TrafficIndex) -> _TokenKinds:
    """Group the slots by id and by length in bytes. An id alone would do, unless the tokenizer lost or changed text."""
    ids = traffic.ids[:-1] - BARRIER  # From 0.
    lengths = np.diff(traffic.starts)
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


def _price_cuts(traffic: TrafficIndex, texts: list[bytes]) -> _CutPrices:
    """Have the tokenizer count the head and the tail of every cut through these tokens."""
    heads = [text[:cut] for text in texts for cut in range(len(text))]  # The cut at 0 only keeps the offsets simple.
    tails = [text[cut:] for text in texts for cut in range(len(text))]
    costs = _count_tokens(traffic, {*heads, *tails, *(text + b" " for text in texts if text.isspace())})
    return _CutPrices(
        firsts=np.cumsum([0, *map(len, texts)]),
        heads=np.array([costs[head] for head in heads], np.int8),
        tails=np.array([costs[tail] for tail in tails], np.int8),
        space_after=np.array([costs[text + b" "] - 1 if text.isspace() else 1 for text in texts], np.int8),
    )


def _count_tokens(traffic: TrafficIndex, parts: set[bytes]) -> dict[bytes, int]:
    """Return how many base tokens each part takes. A piece of a character at its edge is left out."""
    ordered = list(parts)
    encoded = encode_all([part.decode(errors="ignore") for part in ordered], traffic.base)
    return {part: min(len(ids), _HIGHEST_COST) for part, ids in zip(ordered, encoded, strict=True)}

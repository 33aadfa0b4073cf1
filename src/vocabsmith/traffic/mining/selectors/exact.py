"""`exact`: weigh each literal as the finished tokenizer will use it.

Added tokens match the raw text, leftmost and then longest, wherever the base's token borders fall. So a literal may
displace earlier picks, and may break the tokens beside it. We keep the whole traffic's matches, and try each candidate
against them. What a broken token costs comes from the real tokenizer.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.mining.candidates import candidates, lazy_greedy
from vocabsmith.traffic.mining.screen import MAX_LITERAL_BYTES
from vocabsmith.traffic.mining.selectors import match_kernel
from vocabsmith.traffic.mining.traffic import TrafficIndex
from vocabsmith.traffic.workload.encoded import encode_all

CAUTION = 2.0  # A gain is lowered by this many standard errors, taken over conversations.
_LONGEST_CUT = 256


def exact(traffic: TrafficIndex, budget: int, max_pieces: int = 32) -> Iterator[str]:
    model = Matches(traffic)
    seen: set[str] = set()

    def possible() -> Iterator[tuple[float, str]]:
        for one in candidates(traffic, traffic.fresh, max_pieces):
            literal = traffic.literal_at(one.slots[0], one.pieces)
            if literal not in seen and len(literal.encode()) <= MAX_LITERAL_BYTES and traffic.might_allow(literal):
                seen.add(literal)
                yield one.score, literal

    picks = lazy_greedy(possible(), model.worth)
    gains: dict[str, int] = {}
    for last_round in (False, False, True):
        for literal in picks:
            if not traffic.allows(literal):
                yield literal  # To be counted among the refused.
                continue
            gains[literal] = model.add(literal)
            if len(gains) == budget:
                break
        # Later picks take over the places of earlier ones. Those left idle make room for the next best.
        least = min(gains.values(), default=0) / 2
        idle = [literal for literal in gains if model.replaced(literal) < least]
        if last_round or not idle or len(gains) < budget:
            break
        model.clear()
        gains = {literal: model.add(literal) for literal in gains if literal not in idle}
    model.clear()  # Put them in order once more, so that every first part of the patch is a good patch too.
    for literal in itertools.chain(lazy_greedy(((math.inf, one) for one in gains), model.worth), gains):
        if literal not in traffic.forecasts:
            traffic.forecasts[literal] = model.add(literal)
            yield literal


class Matches:
    """The traffic under the literals chosen so far."""

    def __init__(self, traffic: TrafficIndex) -> None:
        self._traffic = traffic
        self._find = functools.lru_cache(maxsize=256)(traffic.finder.find)
        self._misses = None if traffic.written is None else _Misses(traffic, traffic.written)
        owners = traffic.owners()
        sources = np.empty(len(owners), match_kernel.SOURCE)
        sources["stop"], sources["owner"], sources["spread"] = traffic.first_bytes[1:], owners, traffic.spread()
        self._state = match_kernel.MatchState(
            _cells(traffic), sources, np.zeros(owners.max() + 1, np.int64), np.zeros(1)
        )

    def worth(self, literal: str) -> float:
        """The fresh tokens that a literal would remove, discounted if they come from few conversations."""
        gain = self._try(literal, keep=False)
        if gain <= 0:
            return 0
        error = math.sqrt(self._state.squares[0] + float(np.square(self._state.by_owner, dtype=float).sum()))
        return gain / (1 + CAUTION * error / gain)

    def add(self, literal: str) -> int:
        return self._try(literal, keep=True)

    def replaced(self, literal: str) -> int:
        """The fresh base tokens that a chosen literal still stands for, less its own."""
        data = literal.encode()
        cells = self._state.cells[self._find(data)]
        uses = cells["weight"][(cells["longest"] == len(data)) & (cells["inside"] == 0)].sum()
        return int(uses) * (len(self._traffic.base.ids([literal])[0]) - 1)

    def clear(self) -> None:
        self._state.cells["longest"] = self._state.cells["inside"] = 0
        if self._misses:
            self._misses.clear()

    def _try(self, literal: str, *, keep: bool) -> int:
        data = literal.encode()
        self._state.by_owner[:] = self._state.squares[0] = 0
        places = self._find(data)
        harm = self._misses.caused(places, keep=keep) if self._misses else 0
        return match_kernel.try_literal(self._state, places, len(data), keep) - harm


class _Misses:
    """Where outputs are cached, a reply hits only up to the first literal in it, since the model wrote it unpatched."""

    def __init__(self, traffic: TrafficIndex, written: Array) -> None:
        self._traffic, self._first_bytes = traffic, traffic.first_bytes.astype(np.int32)
        self._before = np.concatenate([[0], np.cumsum(np.maximum(written, 0))])
        self.clear()

    def clear(self) -> None:
        self._hits_until = self._traffic.first_slots[1:].copy()  # By segment.

    def caused(self, places: Array, *, keep: bool) -> int:
        """The tokens that a literal would turn from cached to fresh."""
        if len(places) > len(self._first_bytes):
            borders = np.searchsorted(places, self._first_bytes)
            segments = np.flatnonzero(np.diff(borders))
            firsts = borders[segments]
        else:
            segments, firsts = np.unique(np.searchsorted(self._first_bytes, places, "right") - 1, return_index=True)
        slots = np.searchsorted(self._traffic.starts, places[firsts], "right") - 1
        until = self._hits_until[segments]
        slots = np.minimum(slots, until)
        if keep:
            self._hits_until[segments] = slots
        return int((self._before[until] - self._before[slots]).sum())


def _cells(traffic: TrafficIndex) -> Array:
    """One cell for each byte, with what it costs to cut the text there."""
    ids, starts, data = traffic.ids[:-1], traffic.starts, traffic.data
    lengths = np.diff(starts)
    cells = np.zeros(len(data), match_kernel.CELL)
    cells["weight"][starts[0] : starts[-1]] = np.repeat(np.minimum(traffic.fresh, 2**31 - 1).astype(np.int32), lengths)
    np.add.at(cells["opens"], starts, np.uint8(1))
    cells["opens"][0] = max(cells["opens"][0], 1)

    # A token that has the same length has the same text, unless the tokenizer lost or changed some.
    keys = ids.astype(np.int64) << 32 | lengths
    kinds = np.unique(keys)
    kind_of = np.searchsorted(kinds, keys).astype(np.int32)
    del keys
    examples = np.empty(len(kinds), np.int32)
    examples[kind_of] = np.arange(len(kind_of), dtype=np.int32)
    texts = [data[starts[slot] : starts[slot + 1]][:_LONGEST_CUT] for slot in examples.tolist()]
    parts = {text[:at] for text in texts for at in range(1, len(text))} | {
        text[at:] for text in texts for at in range(1, len(text))
    }
    costs = _costs(traffic, parts)
    heads = np.array([costs[text[:at]] if at else 0 for text in texts for at in range(len(text))], np.int8)
    tails = np.array([costs[text[at:]] if at else 0 for text in texts for at in range(len(text))], np.int8)
    firsts = np.cumsum([0, *map(len, texts)])
    match_kernel.fill_costs(cells, starts, kind_of, firsts, heads, tails)

    # A space that is cut from the front of a word joins the spaces before it.
    spaces = [kind for kind, text in enumerate(texts) if text.isspace()]
    costs = _costs(traffic, {texts[kind] + b" " for kind in spaces})
    joined = np.full(len(kinds), 1, np.int8)
    joined[spaces] = [costs[texts[kind] + b" "] - 1 for kind in spaces]
    words = np.flatnonzero((np.frombuffer(data, np.uint8)[starts[1:-1]] == ord(" ")) & (lengths[1:] > 1)) + 1
    cells["head"][starts[words] + 1] = joined[kind_of[words - 1]]
    return cells


def _costs(traffic: TrafficIndex, parts: set[bytes]) -> dict[bytes, int]:
    listed = list(parts)
    encoded = encode_all([part.decode(errors="ignore") for part in listed], traffic.base)
    return {part: min(len(ids), 100) for part, ids in zip(listed, encoded, strict=True)}

"""Learn merges from a table of pre-tokens, by the rule of Sennrich et al. (2016) with the ties of `tokenizers`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vocabsmith.building.bpe import merge_kernel as kernel
from vocabsmith.building.bpe.heap import ENTRY
from vocabsmith.building.bpe.table import CountTable
from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.native import Array, grown
from vocabsmith.tokenizer.scheme import Scheme

MAX_CELLS = 2**31 - 1
_MIN_COUNT = 2
_LARGEST_SQUARE = 1 << 22


@dataclass(frozen=True)
class Words:
    """Pre-tokens as ids of the alphabet, less the characters that it lacks."""

    symbols: Array
    lengths: Array
    counts: Array
    unknown: int

    def symbol_counts(self, base_size: int) -> Array:
        totals = np.zeros(base_size, np.int64)
        np.add.at(totals, self.symbols, np.repeat(self.counts, self.lengths))
        return totals


@dataclass(frozen=True)
class Merges:
    pairs: Array  # One row a merge: left id, right id.
    applied: Array
    held_out_applied: Array  # One row a held-out text.
    out_of_pairs: bool


def spell_out(table: CountTable, scheme: Scheme) -> Words:
    ids = np.full(256, -1, np.int32)
    ids[list(scheme.alphabet)] = np.arange(len(scheme.special_tokens), scheme.base_size)
    symbols, lengths = ids[table.text[: table.borders[-1]]], np.diff(table.borders)
    known = symbols[table.borders[:-1]] >= 0  # A character outside the alphabet is always a pre-token of its own.
    if not known.all():
        symbols = symbols[np.repeat(known, lengths)]
    return Words(symbols, lengths[known], table.counts[known], int(table.counts[~known].sum()))


def learn_merges(
    words: Words,
    held_out: Sequence[Words],
    *,
    base_size: int,
    limit: int,
    max_length: int,
    lengths: Array | None = None,
) -> Merges:
    """Learn up to `limit` merges. The held-out texts go through the same merges, and have no say in them.

    `lengths` is what each starting symbol counts towards `max_length`, if that is not 1.
    """
    limit = min(limit, len(words.symbols))
    return _learn(_start(words, held_out, base_size, limit, max_length, lengths, _MIN_COUNT), words, held_out)[0]


def learn_stage(
    words: Words, others: Sequence[Words], lengths: Array, *, limit: int, max_length: int
) -> tuple[Merges, list[Words]]:
    """Merge every pair of `words`, however rare. Also return the others as those merges leave them."""
    # A cell names a pair, so a word's last token could not be read back. Each word gets an end mark to pair with.
    mark, limit = len(lengths), min(limit, len(words.symbols))
    marked = [
        replace(one, symbols=np.insert(one.symbols, np.cumsum(one.lengths), mark), lengths=one.lengths + 1)
        for one in others
    ]
    merges, state = _learn(_start(words, marked, mark + 1, limit, max_length, np.append(lengths, 1), 1), words, marked)
    first, respelled = len(words.symbols), []
    for one in marked:
        cells = state.cells["pair"][first : (first := first + len(one.symbols))]
        symbols = state.pairs["left"][cells[cells != kernel.NO_PAIR]]
        left = np.diff(np.cumsum(cells != kernel.NO_PAIR)[np.cumsum(one.lengths) - 1], prepend=0)
        respelled.append(replace(one, symbols=symbols - (symbols > mark), lengths=left))
    return replace(merges, pairs=merges.pairs - (merges.pairs > mark)), respelled


def _learn(state: kernel.MergeState, words: Words, held_out: Sequence[Words]) -> tuple[Merges, kernel.MergeState]:
    limit = len(state.merges)
    used, status = state.used[0], kernel.DONE
    with progress.task("Merging", limit, "merges") as advance:
        while (done := int(used["merges"])) < limit and status != kernel.OUT_OF_PAIRS:
            # Early merges are the slow ones. Coming back often keeps the bar moving and lets Ctrl-C through.
            status = kernel.merge_until(state, min(done + 1 + min(done // 4, 2000), limit))
            if status == kernel.NEEDS_ROOM:
                state = _with_room(state)
            advance(int(used["merges"]) - done)
    merges = state.merges[:done]
    return Merges(
        pairs=np.column_stack([merges["left"], merges["right"]]),
        applied=merges["applied"].copy(),
        held_out_applied=state.held_out_applied.reshape(len(held_out), limit)[:, :done].copy(),
        out_of_pairs=status == kernel.OUT_OF_PAIRS or not len(words.symbols),
    ), state


def _start(
    words: Words,
    held_out: Sequence[Words],
    base_size: int,
    limit: int,
    max_length: int,
    lengths: Array | None,
    min_count: int,
) -> kernel.MergeState:
    everything = [words, *held_out]
    borders = np.cumsum(np.concatenate([[0], *(part.lengths for part in everything)]), dtype=np.int64)
    size = int(borders[-1])
    if size > MAX_CELLS:
        raise VocabsmithError(
            f"the distinct pre-tokens hold {size:,} bytes, and the limit is {MAX_CELLS:,}. Sample with --max-bytes."
        )
    cells = np.empty(size, kernel.CELL)
    np.concatenate([part.symbols for part in everything], out=cells["pair"])
    held_out_words = np.empty(len(borders) - 1 - len(words.counts), kernel.HELD_OUT_WORD)
    if held_out:
        held_out_words["text"] = np.repeat(np.arange(len(held_out)), [len(part.counts) for part in held_out])
        held_out_words["count"] = np.concatenate([part.counts for part in held_out])
    tokens = np.full(base_size + limit, np.array((1, 1, kernel.NO_PAIR, kernel.NO_PAIR), kernel.TOKEN))
    tokens["length"][:base_size] = 1 if lengths is None else lengths
    keys, kinds = np.empty(0, np.int64), base_size**2
    if kinds > _LARGEST_SQUARE:
        distinct, keys = np.unique(
            cells["pair"][:-1].astype(np.int64) * base_size + cells["pair"][1:], return_inverse=True
        )
        kinds = len(distinct)
    # Pages that are never touched cost nothing, so generous first sizes only spare us some copying.
    state = kernel.MergeState(
        cells=cells,
        pairs=np.empty(max(size, 1), kernel.PAIR),
        places=np.empty(2 * size, np.int32),
        heap=np.empty(max(min(size, kinds), size // 4), ENTRY),
        births=np.empty(0, kernel.BIRTH),
        tokens=tokens,
        merges=np.zeros(limit, kernel.MERGE),
        held_out_words=held_out_words,
        held_out_applied=np.zeros(len(held_out) * limit, np.int64),
        used=np.zeros(1, kernel.USED),
        base_size=base_size,
        max_length=max_length,
        min_count=min_count,
    )
    weights = np.concatenate([words.counts, -1 - np.arange(len(held_out_words))])
    kernel.lay_out(state, np.full(kinds, kernel.NO_PAIR, np.int32), keys, borders, weights)
    return state


def _with_room(state: kernel.MergeState) -> kernel.MergeState:
    used = state.used[0]
    places = 2 * int(used["wanted"])
    pairs = min(places, 2 * len(state.tokens))
    if used["pairs"] + pairs > MAX_CELLS:
        raise VocabsmithError("the corpus has more distinct pairs than can be numbered. Sample with --max-bytes.")
    return state._replace(
        births=grown(state.births, places, 0),
        places=grown(state.places, used["places"] + places, used["places"]),
        pairs=grown(state.pairs, used["pairs"] + pairs, used["pairs"]),
        heap=grown(state.heap, used["heap"] + pairs, used["heap"]),
    )

"""Selectors built on BPE: `continued-bpe` and `agentvocab`."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from vocabsmith.building.bpe.continued import NewToken, continue_merging
from vocabsmith.building.bpe.merge import Words
from vocabsmith.native import Array
from vocabsmith.traffic.mining.traffic import BARRIER, TrafficIndex
from vocabsmith.traffic.workload.encoded import in_batches

Scorer = Callable[[Sequence[tuple[Array, int, int]]], list[float]]

_SHORTLIST, _SAMPLED = 3, 3  # Runs ranked for each one wanted, and occurrences scored of each.
_BEFORE, _AFTER = 24, 8  # Tokens of context.
_SPARE = 8  # Merges learned for each literal wanted, since the screen refuses many.
_SCHEMA_WORDS = "type|properties|required|description|parameters|function|name|arguments|items|enum"
_SCHEMA_WORDS += "|string|object|array|integer|number|boolean|default|title"
_STRUCTURE = re.compile(rf'(?:</?[A-Za-z_][\w.-]*/?>|(?<=")(?:{_SCHEMA_WORDS})(?=")|[^A-Za-z0-9\x80-\xff])+'.encode())


def continued_bpe(traffic: TrafficIndex, budget: int, max_pieces: int = 32) -> Iterator[str]:
    """The first tokens that BPE would go on to learn from whole prompts (Purason et al.), as literals."""
    pre_tokens: list[list[int]] = []
    for batch in in_batches(traffic.encoded.prompts.segments, "Finding pre-tokens"):
        pre_tokens += [[*one.word_ids, BARRIER] for one in traffic.base.encodings(batch)]
    numbers = np.fromiter(itertools.chain.from_iterable(pre_tokens), np.int64)
    for token in _merged(
        traffic, traffic.tokens[:-1] != BARRIER, np.diff(numbers, prepend=BARRIER) != 0, budget, max_pieces
    ):
        yield traffic.base.text_of(token.pieces)


def agentvocab(
    traffic: TrafficIndex, budget: int, max_pieces: int = 32, gradients: Scorer | None = None
) -> Iterator[str]:
    """Four fifths structure and one fifth content, as AgentVocab has it. With no model, nothing is re-ranked."""
    structural = np.zeros(len(traffic.data) + 1, np.int32)
    for found in _STRUCTURE.finditer(traffic.data):
        structural[found.start() + 1 : found.end() + 1] = 1
    inside = np.diff(np.cumsum(structural, dtype=np.int32)[traffic.starts]) == np.diff(traffic.starts)
    free = traffic.tokens[:-1] != BARRIER
    starts, stops = _runs(inside & free, np.zeros(len(free), bool))
    weights = traffic.by_slot(traffic.counts)
    counts, places = Counter[bytes](), dict[bytes, list[int]]()
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        if stop - start <= max_pieces:
            run = traffic.tokens[start:stop].tobytes()
            counts[run] += int(weights[start])
            places.setdefault(run, []).append(start)
    scored = ((tuple(np.frombuffer(run, np.int32).tolist()), count) for run, count in counts.items())
    chosen: set[str] = set()
    for pieces in _best_first(scored):
        if len(chosen) >= budget - budget // 5:
            break
        if traffic.allows(literal := traffic.base.text_of(pieces)):
            chosen.add(literal)
            free[np.add.outer(places[np.array(pieces, np.int32).tobytes()], range(len(pieces)))] = False
        yield literal
    content = _merged(traffic, free, np.zeros(len(free), bool), budget, max_pieces)
    applied = {token.pieces: token.applied for token in content}
    ranked = _best_first(applied.items())
    if gradients:
        allowed = (
            pieces for pieces in ranked if (text := traffic.base.text_of(pieces)) not in chosen and traffic.allows(text)
        )
        shortlist = {
            pieces: applied[pieces] for pieces in itertools.islice(allowed, _SHORTLIST * (budget - len(chosen)))
        }
        ranked = itertools.chain(_by_gradient(traffic, shortlist, gradients), ranked)
    yield from (traffic.base.text_of(pieces) for pieces in ranked)


def _by_gradient(
    traffic: TrafficIndex, counts: Mapping[tuple[int, ...], int], gradients: Scorer
) -> list[tuple[int, ...]]:
    """A run scores the sum over its occurrences, which is estimated from a few of them, evenly spread."""
    weights, owners, occurrences = traffic.by_slot(traffic.counts), [], []
    for number, pieces in enumerate(counts):
        slots = np.flatnonzero(traffic.tokens[: -len(pieces)] == pieces[0])
        for offset, piece in enumerate(pieces):
            slots = slots[traffic.tokens[slots + offset] == piece]
        reached = np.cumsum(weights[slots])
        for slot in slots[np.searchsorted(reached, reached[-1] * (np.arange(_SAMPLED) + 0.5) / _SAMPLED)].tolist():
            segment = np.searchsorted(traffic.first_slots, slot, "right") - 1
            first = max(slot - _BEFORE, int(traffic.first_slots[segment]))
            last = min(slot + len(pieces) + _AFTER, int(traffic.first_slots[segment + 1]) - 1)
            occurrences.append((traffic.ids[first:last], slot - first, slot - first + len(pieces)))
            owners.append(number)
    scores = np.bincount(owners, gradients(occurrences)) * list(counts.values()) if counts else np.empty(0)
    return [pieces for _, pieces in sorted(zip(scores, counts, strict=True), reverse=True)]


def _best_first(counted: Iterable[tuple[tuple[int, ...], int]]) -> Iterator[tuple[int, ...]]:
    ranked = sorted(counted, key=lambda item: -item[1] * (len(item[0]) - 1) / math.sqrt(len(item[0])))
    return (pieces for pieces, count in ranked if count)


def _runs(member: Array, opens: Array) -> tuple[Array, Array]:
    """Where the runs of two or more members start and stop. A slot that `opens` starts a new run."""
    joined = np.concatenate([[False], member[:-1] & member[1:] & ~opens[1:], [False]])
    return np.flatnonzero(joined[1:] & ~joined[:-1]), np.flatnonzero(joined[:-1] & ~joined[1:]) + 1


def _merged(traffic: TrafficIndex, member: Array, opens: Array, budget: int, max_pieces: int) -> Iterator[NewToken]:
    starts, stops = _runs(member, opens)
    lengths = stops - starts
    slots = np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    words = Words(traffic.tokens[slots], lengths, traffic.by_slot(traffic.counts)[starts], 0)
    return continue_merging(
        words, np.ones(traffic.tokens.max() + 1, np.int32), limit=_SPARE * budget + 1000, max_length=max_pieces
    )

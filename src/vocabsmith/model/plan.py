"""Which windows `adapt` trains on. The plan follows from the seed alone, so a run that resumes goes on the same."""

import functools
import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vocabsmith.common import progress
from vocabsmith.model.passages import Passage
from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch
from vocabsmith.traffic.workload.encoded import encode_all

_COMMONNESS = 0.75  # A token is seen about as often as this power of its count.
_BEFORE = 0.4  # The share of a window that comes before the token that it was chosen for.


@dataclass(frozen=True)
class WindowPlan:
    windows: list[Aligned]
    by_set: list[int]  # How many came from each set.
    seen: Array  # By id: how often it stands in them.
    documents: set[str]


class _Source:
    """One set's passages, as one run of tokens."""

    def __init__(self, passages: Sequence[Passage], patch: Patch, random: np.random.Generator) -> None:
        self.passages, self._random = passages, random
        ids = encode_all([passage.text for passage in passages], patch.patched)
        self._firsts = np.cumsum([0, *map(len, ids)])
        flat = np.concatenate(ids)
        places = random.permutation(np.flatnonzero(np.isin(flat, patch.ids)))
        places = places[np.argsort(flat[places], kind="stable")]
        present, starts = np.unique(flat[places], return_index=True)
        self._unused = dict(zip(present.tolist(), map(list, np.split(places, starts[1:])), strict=False))
        self._waiting = [(0.0, -len(unused), index) for index, unused in self._unused.items()]
        heapq.heapify(self._waiting)
        self.aligned = functools.lru_cache(512)(lambda at: Aligned.of(passages[at].text, patch))

    def anywhere(self) -> tuple[int, int]:
        return self._locate(int(self._random.integers(max(self._firsts[-1], 1))))

    def at_least_seen(self, seen: Array) -> tuple[int, int]:
        """A place of the new token that has been seen least, for how common it is. The unseen come first.

        No place is chosen twice, or a token that is rare here would be learnt by rote.
        """
        while self._waiting:
            known, total, index = heapq.heappop(self._waiting)
            if self._unused[index]:
                heapq.heappush(self._waiting, (now := seen[index] / (-total) ** _COMMONNESS, total, index))
                if known == now:
                    return self._locate(self._unused[index].pop())
        return self.anywhere()

    def _locate(self, place: int) -> tuple[int, int]:
        at = min(int(np.searchsorted(self._firsts, place, "right")), len(self.passages)) - 1
        return at, place - int(self._firsts[at])


def make_plan(
    sets: Sequence[Sequence[Passage]],
    shares: Sequence[float],
    patch: Patch,
    *,
    count: int,
    tokens: int,
    most: int,
    seeking: bool,
    seed: int,
) -> WindowPlan:
    """With `seeking`, a window is laid over the token that has been seen least. Without, it falls anywhere."""
    random = np.random.default_rng(seed)
    sources = [_Source(passages, patch, random) for passages in sets]
    seen = np.zeros(max(patch.patched.backend.get_vocab().values()) + 1, np.int64)
    plan = WindowPlan([], [0] * len(sets), seen, set())
    with progress.task("Choosing windows", count, "windows") as advance:
        for which in _in_proportion(shares, count):
            source = sources[which]
            at, token = source.at_least_seen(seen) if seeking else source.anywhere()
            text = source.aligned(at)
            # Only distillation reads the old spelling, so only there does that limit a window.
            window = _around(text if seeking else replace(text, old=text.new, old_at=text.new_at), token, tokens, most)
            np.add.at(seen, window.new, 1)
            plan.windows.append(window)
            plan.by_set[which] += 1
            plan.documents.update(source.passages[at].digests_between(window.characters[0], window.characters[-1]))
            advance(1)
    return plan


def _in_proportion(shares: Sequence[float], count: int) -> Iterator[int]:
    """Take next from the set that is furthest behind its share."""
    behind = np.zeros(len(shares))
    for _ in range(count):
        behind += shares
        behind[which := int(behind.argmax())] -= 1
        yield which


def _around(text: Aligned, token: int, tokens: int, most: int) -> Aligned:
    border = min(int(np.searchsorted(text.new_at, token, "right")), text.segments) - 1
    before = int(tokens * _BEFORE)
    # A long token widens its window, or nothing after it would show how it was read.
    tokens = min(max(tokens, int(text.old_at[border + 1] - text.old_at[border]) + tokens // 2), most)
    last = max(text.forward(text.back(border, before), tokens), border + 1)
    first = text.back(last, tokens)
    return text.cut(first, last)

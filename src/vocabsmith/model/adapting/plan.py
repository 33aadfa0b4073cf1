"""Which windows `adapt` trains on. The plan follows from the seed alone, so a run that resumes goes on the same."""

import functools
import heapq
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vocabsmith.common import progress
from vocabsmith.model.adapting.options import AdaptOptions
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.passages import Excerpt, Passage
from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch
from vocabsmith.traffic.workload.encoded import encode_all

_COMMONNESS_POWER = 0.75  # A token is trained about as often as this power of its count in the data.
_SHARE_BEFORE = 0.4  # The share of a window that comes before the token that it was chosen for.
_CACHED_PASSAGES = 512


@dataclass(frozen=True)
class WindowPlan:
    """The windows of a whole run."""

    windows: list[Aligned]  # In the order of training.
    excerpts: list[list[Excerpt]]  # For each set, where the windows that came from it lie.
    times_trained: Array  # By id: how often a token stands in the windows.


def make_plan(sets: Sequence[Sequence[Passage]], patch: Patch, base: Checkpoint, options: AdaptOptions) -> WindowPlan:
    """Choose every step's windows from the sets, of which the first is the target.

    For distillation, a window is laid over the new token that has been trained least. Otherwise it falls anywhere.
    """
    window_tokens = base.fit_window(options.window)
    longest_window = base.fit_window(sys.maxsize)
    window_count = options.steps * options.batch_size
    random = np.random.default_rng(options.seed)
    pickers = [_PositionPicker(passages, patch, random) for passages in sets]
    id_count = max(patch.patched.backend.get_vocab().values()) + 1
    plan = WindowPlan(windows=[], excerpts=[[] for _ in sets], times_trained=np.zeros(id_count, np.int64))

    with progress.task("Choosing windows", window_count, "windows") as advance:
        for set_number in _take_turns(_shares(len(sets), options.target_share), window_count):
            picker = pickers[set_number]
            if options.recipe == "distill":
                position = picker.at_least_trained_token(plan.times_trained)
                text = picker.aligned(position.passage)
            else:
                position = picker.anywhere()
                text = picker.aligned(position.passage)
                # Only distillation reads the base's spelling, so only there does that limit a window.
                text = replace(text, base_ids=text.patched_ids, base_borders=text.patched_borders)
            window = _window_around(text, position.token, tokens=window_tokens, longest=longest_window)

            plan.windows.append(window)
            passage = sets[set_number][position.passage]
            plan.excerpts[set_number].append(
                Excerpt(passage, window.character_borders[0], window.character_borders[-1])
            )
            np.add.at(plan.times_trained, window.patched_ids, 1)
            advance(1)
    return plan


def _shares(set_count: int, target_share: float) -> list[float]:
    """Return each set's share of the windows. The external sets have equal parts of what the target leaves."""
    external_count = set_count - 1
    if not external_count:
        return [1.0]
    external_share = (1 - target_share) / external_count
    return [target_share] + [external_share] * external_count


def _take_turns(shares: Sequence[float], count: int) -> Iterator[int]:
    """Yield `count` numbers of sets, each time that of the set which is furthest behind its share."""
    behind = np.zeros(len(shares))
    for _ in range(count):
        behind += shares
        set_number = int(behind.argmax())
        behind[set_number] -= 1
        yield set_number


def _window_around(text: Aligned, token: int, *, tokens: int, longest: int) -> Aligned:
    """Return a window of about `tokens`, and at most `longest`, over the patched spelling's token number `token`."""
    border = min(int(np.searchsorted(text.patched_borders, token, "right")), text.span_count) - 1
    earliest = text.border_before(border, int(tokens * _SHARE_BEFORE))
    # A token of many pieces widens its window, or nothing after it would show how it was read.
    pieces = int(text.base_borders[border + 1] - text.base_borders[border])
    tokens = min(max(tokens, pieces + tokens // 2), longest)
    last = max(text.border_after(earliest, tokens), border + 1)
    return text.cut(text.border_before(last, tokens), last)


class _TokenPosition(NamedTuple):
    """A passage's number in its set, and a token's number in that passage's patched spelling."""

    passage: int
    token: int


class _QueuedToken(NamedTuple):
    """A new token in a heap. The least trained comes first, and of those the most common."""

    exposure: float  # How often it had been trained when it was queued, for how common it is.
    negated_count: int
    id: int


class _PositionPicker:
    """Picks the tokens of one set that windows are laid over. An *offset* counts tokens through all its passages."""

    def __init__(self, passages: Sequence[Passage], patch: Patch, random: np.random.Generator) -> None:
        self._random = random
        self.aligned = functools.lru_cache(_CACHED_PASSAGES)(lambda number: Aligned.of(passages[number].text, patch))
        ids = encode_all([passage.text for passage in passages], patch.patched)
        self._passage_offsets = np.cumsum([0] + [len(passage_ids) for passage_ids in ids])
        self._unused_offsets = _shuffled_offsets(np.concatenate(ids), patch.ids, random)
        self._queue = [_QueuedToken(0.0, -len(offsets), token_id) for token_id, offsets in self._unused_offsets.items()]
        heapq.heapify(self._queue)

    def anywhere(self) -> _TokenPosition:
        """Return any of the set's tokens, each as likely as another."""
        token_count = max(self._passage_offsets[-1], 1)
        return self._locate(int(self._random.integers(token_count)))

    def at_least_trained_token(self, times_trained: Array) -> _TokenPosition:
        """Return a position of the new token that has been trained least, for how common it is.

        No position is chosen twice, or a token that is rare here would be learnt by rote. When all have been chosen,
        windows fall anywhere.
        """
        while self._queue:
            queued = heapq.heappop(self._queue)
            unused_offsets = self._unused_offsets[queued.id]
            if not unused_offsets:
                continue
            exposure = times_trained[queued.id] / (-queued.negated_count) ** _COMMONNESS_POWER
            heapq.heappush(self._queue, queued._replace(exposure=exposure))
            if exposure == queued.exposure:  # Otherwise it has stood in a window since, and may no longer be first.
                return self._locate(unused_offsets.pop())
        return self.anywhere()

    def _locate(self, offset: int) -> _TokenPosition:
        passage = int(np.searchsorted(self._passage_offsets[:-1], offset, "right")) - 1
        return _TokenPosition(passage, offset - int(self._passage_offsets[passage]))


def _shuffled_offsets(ids: Array, new_ids: Sequence[int], random: np.random.Generator) -> dict[int, list[int]]:
    """Return, for each of `new_ids` that occurs in `ids`, the offsets at which it stands, in a random order."""
    offsets = random.permutation(np.flatnonzero(np.isin(ids, new_ids)))
    offsets = offsets[np.argsort(ids[offsets], kind="stable")]
    present, starts, counts = np.unique(ids[offsets], return_index=True, return_counts=True)
    return {
        token_id: offsets[start : start + count].tolist()
        for token_id, start, count in zip(present.tolist(), starts, counts, strict=True)
    }

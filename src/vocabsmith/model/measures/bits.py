"""Paired bits per byte: both models score the same bytes, in windows that start and end on shared borders."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vocabsmith.common import progress
from vocabsmith.metrics.intervals import Interval, ratio_interval
from vocabsmith.model.measures.scoring import Bits, score
from vocabsmith.model.passages import Passage, PassageSet
from vocabsmith.model.result import FAIL, INCONCLUSIVE, PASS, GateCheck, Harm
from vocabsmith.model.windows import Aligned
from vocabsmith.tokenizer.patch_record import Patch

WHOLE, CONTINUATION = "whole", "continuation"

_CONTINUED = 4  # A continuation is one part in so many of its window.
_READ_ON = 16  # So many segments after a new token count towards its harm.


class Probe(NamedTuple):
    text: int
    window: Aligned  # What is scored,
    prompt: Aligned | None = None  # and for a continuation, what comes before it.


@dataclass
class ProbeSet:
    passages: PassageSet
    measure: str
    probes: list[Probe]
    unequal: int  # Windows left out because the tokenizers do not spell the same text there.

    @property
    def judged(self) -> list[Passage]:
        return [self.passages.items[at] for at in sorted({probe.text for probe in self.probes})]


def draw(passages: PassageSet, measure: str, patch: Patch, count: int, tokens: int, seed: int) -> ProbeSet:
    """Take a window from each text in turn, so that the interval rests on as many texts as it can."""
    chance = random.Random(seed)
    order = chance.sample(range(len(passages.items)), len(passages.items))
    maker = _whole if measure == WHOLE else _continuations
    waiting = [maker(passages, at, patch, tokens, chance) for at in order[: 4 * count]]
    sample = ProbeSet(passages, measure, [], 0)
    while waiting and len(sample.probes) < count:
        source = waiting.pop(0)
        if (probe := next(source, None)) is None:
            continue
        waiting.append(source)
        if patch.base.decode([probe.window.old.tolist()]) == patch.patched.decode([probe.window.new.tolist()]):
            sample.probes.append(probe)
        else:
            sample.unequal += 1
    return sample


def _whole(passages: PassageSet, at: int, patch: Patch, tokens: int, chance: random.Random) -> Iterator[Probe]:
    text = Aligned.of(passages.items[at].text, patch)
    tiles = text.tiles(tokens)
    for first, last in chance.sample(tiles, len(tiles)):
        window = text.cut(first, last)
        if min(len(window.old), len(window.new)) and max(len(window.old), len(window.new)) <= tokens:
            yield Probe(at, window)


def _continuations(passages: PassageSet, at: int, patch: Patch, tokens: int, chance: random.Random) -> Iterator[Probe]:
    """In a conversation, the start of a reply. In other text, the end of a window."""
    text, length = Aligned.of(passages.items[at].text, patch), tokens // _CONTINUED
    spans = np.searchsorted(text.characters, passages.replies(passages.items[at])).tolist() or [
        (last - (last - first) // _CONTINUED, last) for first, last in text.tiles(tokens)
    ]
    for border, end in chance.sample(spans, len(spans)):
        window = text.cut(border, min(text.forward(border, length), end))
        if len(replaced := np.flatnonzero(np.isin(window.old, patch.ids))):  # The adapted model cannot write those.
            window = window.cut(0, int(np.searchsorted(window.old_at, replaced[0], "right")) - 1)
        if len(window.old):
            yield Probe(at, window, text.cut(text.back(border, tokens - length), border))


def measure(network: Any, bos_prefix: list[int], sample: ProbeSet, patch: Patch, *, adapted: bool) -> list[Bits]:
    def spelling(window: Aligned) -> list[int]:
        return list((window.new if adapted else window.old).tolist())

    found = []
    label = f"{'Adapted' if adapted else 'Base'} model, {sample.passages.name}, {sample.measure}"
    with progress.task(label, len(sample.probes), "windows") as advance:
        for _, window, prompt in sample.probes:
            if prompt is None:
                found.append(score(network, bos_prefix, spelling(window), patch.ids))
            else:
                found.append(score(network, bos_prefix + spelling(prompt), window.old.tolist(), patch.ids))
            advance(1)
    return found


def check(sample: ProbeSet, base: Sequence[Bits], adapted: Sequence[Bits], margin: float, seed: int) -> GateCheck:
    texts = np.unique([probe.text for probe in sample.probes], return_inverse=True)[1]
    old, new = (
        np.bincount(texts, [(one.plain if sample.measure == WHOLE else one.shared).sum() for one in bits])
        for bits in (base, adapted)
    )
    size = sum(probe.window.text_bytes for probe in sample.probes)
    interval = ratio_interval(new - old, old, seed)
    plain = sum(one.plain.sum() for one in adapted) / sum(one.plain.sum() for one in base) - 1
    return GateCheck(
        sample.passages.name,
        sample.passages.role,
        sample.measure,
        len(old),
        len(sample.probes),
        size,
        float(old.sum() / size),
        float(new.sum() / size),
        float((new - old).sum() / old.sum()),
        interval,
        PASS if np.array_equal(old, new) else verdict(interval, margin),
        float(plain) if sample.measure == CONTINUATION else None,
    )


def verdict(interval: Interval | None, margin: float) -> str:
    if interval is None:
        return INCONCLUSIVE
    return PASS if interval[1] <= margin else FAIL if interval[0] > margin else INCONCLUSIVE


def harm(scored: Sequence[tuple[Probe, Bits, Bits]], patch: Patch) -> list[Harm]:
    """Charge each new token its own segment's extra bits, and those of the segments up to the next new token.

    What a new token takes by being predicted where it does not belong is charged to it, and not to its victim.
    """
    totals: dict[int, np.ndarray[Any, Any]] = defaultdict(lambda: np.zeros(4))
    for (_, window, _), base, adapted in scored:
        before, after = (np.concatenate([[0], np.cumsum(bits)]) for bits in (base.plain, adapted.shared))
        extra = np.diff(after[window.new_at] - before[window.old_at])
        places = np.flatnonzero(np.isin(window.new, patch.ids))
        segments = np.searchsorted(window.new_at, places, "right") - 1
        following = dict(itertools.pairwise([*np.unique(segments).tolist(), window.segments]))
        for place, segment in zip(places.tolist(), segments.tolist(), strict=True):
            sharing = (segments == segment).sum()
            reading = extra[segment + 1 : min(following[segment], segment + 1 + _READ_ON)].sum()
            totals[int(window.new[place])] += (1, extra[segment] / sharing, reading / sharing, 0)
    for index, taken in zip(
        patch.ids, np.sum([adapted.taken for *_, adapted in scored], 0) if scored else (), strict=False
    ):
        totals[index][3] = taken
    listed = (Harm(index, patch.text(index), int(count), *map(float, bits)) for index, (count, *bits) in totals.items())
    return sorted((one for one in listed if _total(one) > 0), key=lambda one: (-_total(one), one.id))


def _total(one: Harm) -> float:
    return one.writing_bits + one.reading_bits + one.misfiring_bits

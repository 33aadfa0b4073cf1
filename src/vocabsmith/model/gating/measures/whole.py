"""The measure `whole`: windows from anywhere, which each model scores in its own spelling."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from vocabsmith.common.printable import count_of
from vocabsmith.model.gating.measures.bits import BitsPerByte, Probe
from vocabsmith.model.gating.measures.scoring import Bits
from vocabsmith.model.gating.result import GateCheck, Harm
from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch

_SPANS_READ_ON = 16  # So many spans after a new token count towards its harm.


class WholeTexts(BitsPerByte):
    """Shows how well the adapted model reads the new tokens and writes them.

    A span that holds a token which the model is never to write is read by both models, and scored by neither.
    """

    name = "whole"

    def _probes_in(self, number: int, chance: random.Random) -> Iterator[Probe]:
        text = self.texts.aligned(number)
        tiles = text.tiles(self.texts.window)
        for first, last in chance.sample(tiles, len(tiles)):
            window = text.cut(first, last)
            fits = all(0 < len(ids) <= self.texts.window for ids in (window.base_ids, window.patched_ids))
            if fits and self.scored_spans(window).any():
                yield Probe(number, window)

    def _spell(self, probe: Probe, *, adapted: bool) -> tuple[list[int], list[int]]:
        ids = probe.window.patched_ids if adapted else probe.window.base_ids
        return [], ids.tolist()

    def scored_spans(self, window: Aligned) -> Array:
        """Return whether each span of a window is scored."""
        scored = np.ones(window.span_count, bool)
        # A base that was adapted earlier has such tokens too. Their many bits would make any change look small.
        _, unwritten = window.spans_of([*self.texts.unwritten_ids, *self.texts.base.suppressed_ids])
        scored[unwritten] = False
        return scored

    def _counted_bits(self, probe: Probe, bits: Bits, *, adapted: bool) -> Array:
        borders = probe.window.patched_borders if adapted else probe.window.base_borders
        counted: Array = bits.plain[np.repeat(self.scored_spans(probe.window), np.diff(borders))]
        return counted

    def _counted_bytes(self, probe: Probe) -> int:
        window = probe.window
        spans = itertools.compress(itertools.pairwise(window.character_borders), self.scored_spans(window))
        return sum(len(window.text[start:stop].encode()) for start, stop in spans)

    def check(self) -> GateCheck:
        check = super().check()
        unscored = sum(probe.window.text_bytes for probe in self.probes) - check.bytes
        if not unscored:
            return check
        note = (
            f"The {count_of(unscored, 'byte')} in tokens that the model never writes were read by both models, and "
            "scored by neither."
        )
        return replace(check, note=note)


@dataclass
class _Charges:
    """The sums that become one token's `Harm`."""

    occurrences: int = 0
    writing: float = 0.0
    reading: float = 0.0
    misfiring: float = 0.0

    @property
    def total(self) -> float:
        return self.writing + self.reading + self.misfiring


def rank_harm(measurements: Iterable[WholeTexts], patch: Patch) -> list[Harm]:
    """Return the new tokens that cost the adapted model bits, the worst first.

    What a new token takes by being predicted where it does not belong is charged to it, and not to its victim.
    """
    charges: dict[int, _Charges] = defaultdict(_Charges)
    taken = []
    for measurement in measurements:
        for probe, base, adapted in zip(
            measurement.probes, measurement.base_bits, measurement.adapted_bits, strict=True
        ):
            extra_bits = np.where(measurement.scored_spans(probe.window), _extra_bits(probe.window, base, adapted), 0)
            _charge_window(charges, probe.window, extra_bits, patch)
            taken.append(adapted.taken)
    if taken:
        for token_id, bits in zip(patch.ids, np.sum(taken, 0), strict=False):  # The last ids may have no row.
            charges[token_id].misfiring = bits

    harmful = [token_id for token_id, charge in charges.items() if charge.total > 0]
    harmful.sort(key=lambda token_id: (-charges[token_id].total, token_id))
    return [
        Harm(
            id=token_id,
            text=patch.text(token_id),
            occurrences=charges[token_id].occurrences,
            writing_bits=float(charges[token_id].writing),
            reading_bits=float(charges[token_id].reading),
            misfiring_bits=float(charges[token_id].misfiring),
        )
        for token_id in harmful
    ]


def _extra_bits(window: Aligned, base: Bits, adapted: Bits) -> Array:
    """Return what the adapted model pays beyond the base for each span, apart from what misfiring tokens take."""
    base_so_far = np.r_[0, np.cumsum(base.plain)]
    adapted_so_far = np.r_[0, np.cumsum(adapted.shared)]
    extra_so_far: Array = adapted_so_far[window.patched_borders] - base_so_far[window.base_borders]
    return np.diff(extra_so_far)


def _charge_window(charges: dict[int, _Charges], window: Aligned, extra_bits: Array, patch: Patch) -> None:
    """Charge each new token its own span's extra bits, and those of the spans up to the next new token.

    New tokens that stand in one span share both equally.
    """
    new_ids, spans = window.spans_of(patch.ids)
    next_with_new_token = dict(itertools.pairwise([*np.unique(spans).tolist(), window.span_count]))
    for token_id, span in zip(new_ids.tolist(), spans.tolist(), strict=True):
        sharing = (spans == span).sum()
        stop = min(next_with_new_token[span], span + 1 + _SPANS_READ_ON)
        charge = charges[token_id]
        charge.occurrences += 1
        charge.writing += extra_bits[span] / sharing
        charge.reading += extra_bits[span + 1 : stop].sum() / sharing

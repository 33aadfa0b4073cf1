"""The measure `continuation`: each model reads a prompt in its own spelling, and both score the same old ids."""

import random
from collections.abc import Iterator

import numpy as np

from vocabsmith.model.gating.measures.bits import BitsPerByte, Probe
from vocabsmith.model.gating.measures.scoring import Bits
from vocabsmith.native import Array

_PARTS = 4  # A continuation is one of so many parts of its window. The others are the prompt.


class Continuations(BitsPerByte):
    """Shows how well the adapted model reads the new tokens, apart from how well it writes them.

    The new ids are taken out of the softmax. Otherwise a model would be charged for preferring a new token to that
    token's own old spelling.
    """

    name = "continuation"

    def _probes_in(self, number: int, chance: random.Random) -> Iterator[Probe]:
        text = self.texts.aligned(number)
        scored_tokens = self.texts.window // _PARTS
        prompt_tokens = self.texts.window - scored_tokens
        places = self._places(number)
        for first, last in chance.sample(places, len(places)):
            last = min(text.border_after(first, scored_tokens), last)
            window = text.cut(first, last).before(self.texts.patch.ids)
            if len(window.base_ids):
                yield Probe(number, window, prompt=text.cut(text.border_before(first, prompt_tokens), first))

    def _places(self, number: int) -> list[tuple[int, int]]:
        """Return the first and last border of each reply in a passage, or else of the last part of each window."""
        text = self.texts.aligned(number)
        replies = self.texts.passages.reply_ranges(self.texts.passages.items[number])
        if replies:
            return [(first, last) for first, last in np.searchsorted(text.character_borders, replies).tolist()]
        return [(last - (last - first) // _PARTS, last) for first, last in text.tiles(self.texts.window)]

    def _spell(self, probe: Probe, *, adapted: bool) -> tuple[list[int], list[int]]:
        assert probe.prompt is not None
        prompt = probe.prompt.patched_ids if adapted else probe.prompt.base_ids
        return prompt.tolist(), probe.window.base_ids.tolist()

    def _counted_bits(self, probe: Probe, bits: Bits, *, adapted: bool) -> Array:
        return bits.shared

    def _change_with_new_ids(self) -> float:
        base = sum(bits.plain.sum() for bits in self.base_bits)
        adapted = sum(bits.plain.sum() for bits in self.adapted_bits)
        return float(adapted / base - 1)

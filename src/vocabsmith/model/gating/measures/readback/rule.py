"""When a new token counts as readable.

A command with one wrong piece is wrong, so an average will not do. The adapted model must predict every piece that the
base predicts, in every probe. A probe in which the base itself does not copy says nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vocabsmith.model.gating.measures.readback.probes import ReadbackProbe
from vocabsmith.model.gating.measures.scoring import Choices
from vocabsmith.native import Array
from vocabsmith.tokenizer.loaded import JsonTokenizer

_BASE_COPIES = 0.75  # The least share of the pieces that the base must predict for a probe to tell.
_NEAR_TIE = 0.5  # A piece that keeps this share of the base's probability is not lost, even if another just beats it.


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What each model predicted in one probe, at each piece that counts."""

    probe: ReadbackProbe
    base: Choices
    adapted: Choices
    control: Choices

    @property
    def tells(self) -> bool:
        """Whether the base reads the text back: all of it, or most of it and more than it can guess."""
        if self.base.right.all():
            return True
        return bool(self.base.right.mean() >= _BASE_COPIES and self.base.right.sum() > self.control.right.sum())

    @property
    def lost(self) -> Array:
        """Whether each piece is one that the base predicts and the adapted model does not."""
        far_less_likely = self.adapted.probability < _NEAR_TIE * self.base.probability
        lost: Array = self.base.right & ~self.adapted.right & far_less_likely
        return lost


def counted_pieces(probe: ReadbackProbe, base: JsonTokenizer) -> int:
    """Return how many of a probe's pieces count, from the end.

    The first is left out if it is only white space, which marks where the text starts and hardly says what it is.
    """
    if base.text_of(probe.pieces[:1]).strip() or len(probe.pieces) == 1:
        return len(probe.pieces)
    return len(probe.pieces) - 1


def is_hopeless(adapted: Choices) -> bool:
    """Whether the adapted model predicts so little of a probe that it loses pieces if the probe tells at all."""
    return bool(adapted.right.mean() < _BASE_COPIES)


def is_readable(outcomes: Sequence[Outcome]) -> bool | None:
    """Return whether the adapted model recovers a token's text as the base does, or None if no probe tells."""
    telling = [outcome for outcome in outcomes if outcome.tells]
    if not telling:
        return None
    return not any(outcome.lost.any() for outcome in telling)


def share_right(choices: Sequence[Choices]) -> float | None:
    """Return the share of all the pieces that are the top prediction."""
    return float(np.mean(Choices.join(choices).right)) if choices else None

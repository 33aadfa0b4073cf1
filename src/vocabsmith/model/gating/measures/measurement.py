"""What `gate` gives a measure, and what it asks of one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from vocabsmith.metrics.intervals import Interval
from vocabsmith.model.gating.options import GateOptions
from vocabsmith.model.gating.result import FAIL, INCONCLUSIVE, PASS, GateCheck
from vocabsmith.model.passages import Passage, PassageSet
from vocabsmith.model.windows import Aligned
from vocabsmith.tokenizer.patch_record import Patch


@dataclass(frozen=True, kw_only=True)
class GateTexts:
    """One set of texts to judge on. All measures share it, so that a text is aligned only once."""

    passages: PassageSet  # Where the set has a held-out part, only that.
    patch: Patch
    bos_prefix: list[int]  # The base's, which both models are given.
    window: int  # The most tokens in a window: --window, or fewer if one of the models cannot read so many.
    _aligned: dict[int, Aligned] = field(default_factory=dict)

    def aligned(self, number: int) -> Aligned:
        """Return a passage, by its number in the set, in both spellings."""
        if number not in self._aligned:
            self._aligned[number] = Aligned.of(self.passages.items[number].text, self.patch)
        return self._aligned[number]


class Measurement(ABC):
    """One measure, applied to one set of texts.

    Only one model is in memory at a time, so the work has three steps. The constructor chooses what to score, and
    refuses what cannot be scored before any weights are loaded. `run` is called once for each model, and keeps what
    it finds. Then `check` compares the two.
    """

    name: ClassVar[str]  # The `measure` of its checks.

    def __init__(self, texts: GateTexts, options: GateOptions) -> None:
        self.texts = texts
        self.options = options
        self.warnings: list[str] = []  # Those that are particular to the measure.

    @abstractmethod
    def run(self, network: Any, *, adapted: bool) -> None:
        """Score the adapted model or the base. Raise `NotFinite` if a score is no number."""

    @abstractmethod
    def check(self) -> GateCheck:
        """Compare the two models."""

    @abstractmethod
    def judged(self) -> list[Passage]:
        """Return every passage that the check rests on."""

    @abstractmethod
    def reads_a_new_token(self) -> bool:
        """Whether the adapted model is given a new token to read. If it is not, a pass shows nothing."""


class NotFinite(Exception):
    """A model gave probabilities that are not numbers."""


def verdict(interval: Interval | None, margin: float) -> str:
    """Judge a change for the worse: it passes if its whole interval is within the margin, and fails if none is."""
    if interval is None:
        return INCONCLUSIVE
    low, high = interval
    if high <= margin:
        return PASS
    if low > margin:
        return FAIL
    return INCONCLUSIVE

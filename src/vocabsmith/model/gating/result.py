"""The result of `gate`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from vocabsmith.common.results import Result
from vocabsmith.inputs.reading import FileReading
from vocabsmith.metrics.intervals import Interval

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
VERDICTS = (PASS, INCONCLUSIVE, FAIL)  # The best first.


def worst(verdicts: Iterable[str]) -> str:
    """Return the worst of some verdicts."""
    return max(verdicts, key=VERDICTS.index)


@dataclass(frozen=True)
class GateCheck:
    """One set of texts, measured one way: `measure` is "whole" or "continuation"."""

    data: str
    role: str
    measure: str
    texts: int
    windows: int
    bytes: int
    base_bits_per_byte: float
    adapted_bits_per_byte: float
    change: float  # The adapted model's over the base's, less 1.
    change_interval: Interval | None
    verdict: str
    change_with_new_ids: float | None  # Of a continuation, had the new ids been left in the softmax.


@dataclass(frozen=True)
class Harm:
    """The bits that the adapted model pays beyond the base, because of one token."""

    id: int
    text: str
    occurrences: int
    writing_bits: float  # For the token itself,
    reading_bits: float  # for what follows it,
    misfiring_bits: float  # and for predicting it where it does not belong.


@dataclass(frozen=True)
class Suite:
    """Both models' scores on one suite of code tasks."""

    name: str
    tasks: tuple[str, ...]
    base_passed: int
    adapted_passed: int
    regressions: tuple[str, ...]
    improvements: tuple[str, ...]
    ungraded: Mapping[str, str]  # Tasks whose tests broke, each with the reason.
    generated_tokens: int  # By the adapted model,
    new_ids_generated: int  # and how many of them were new.
    cut_short: tuple[int, int]  # Answers that reached the token limit: the base's, and the adapted model's.
    sandbox: str
    verdict: str


@dataclass(frozen=True, kw_only=True, repr=False)
class GateResult(Result):
    """An adapted model against its base. `docs/gate.md` describes the fields."""

    verdict: str
    model: str
    adapted: str
    margin: float
    checks: tuple[GateCheck, ...]
    harm: tuple[Harm, ...]
    suites: tuple[Suite, ...]
    files: tuple[FileReading, ...] = ()

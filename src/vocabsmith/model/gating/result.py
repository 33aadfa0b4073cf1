"""The result of `gate`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from vocabsmith.common.results import Result
from vocabsmith.inputs.reading import FileReading
from vocabsmith.metrics.intervals import Interval

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
VERDICTS = (PASS, INCONCLUSIVE, FAIL)  # The best first.

READBACK, REPLY = "readback", "reply"  # The measures of behaviour.
NOTHING_READ_BACK = "Without --on no new token is read back, so the gate cannot pass. Give the patch's traffic."

# The status of a new token.
FAILS = "fails"  # The model needs its text, and cannot recover it.
UNTESTED = "untested"  # The gate could not tell whether it does harm.
HIDDEN = "hidden"  # The model was not shown to recover its text, and does not need to.
READABLE = "readable"
SAMPLED = "sampled"  # It is made by merges, and is judged only as one of a sample.
STATUSES = (FAILS, UNTESTED, HIDDEN, READABLE, SAMPLED)  # The worst first.


def worst(verdicts: Iterable[str]) -> str:
    """Return the worst of some verdicts."""
    return max(verdicts, key=VERDICTS.index)


@dataclass(frozen=True, kw_only=True)
class TopChoices:
    """The share of some tokens that are a model's top prediction among the old ids."""

    tokens: int
    base: float
    adapted: float
    control: float | None = None  # In a read-back: the base, with the new token's text deleted.
    loss: float | None  # The share of the base's right predictions by which the adapted model has fewer.
    loss_interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class BrokenQuotes:
    """A literal that replies quote from, where the base is sure of the next token and the adapted model is not."""

    id: int
    text: str
    quotes: int  # The replies in which the base copies from it,
    broken: int  # those in which the adapted model goes wrong,
    conversations: int  # and how many conversations these are in.
    broken_tokens: int = 0
    fails: bool
    before: str  # The worst case: the reply up to there,
    expected: str  # the token that follows,
    predicted: str  # and the adapted model's choice.


@dataclass(frozen=True, kw_only=True)
class Generation:
    """What both models write after one prompt, taking the top token each time. A pair has the base first."""

    place: str  # Of the request in the log.
    texts: tuple[str, str]
    cut_short: tuple[bool, bool]
    in_format: tuple[bool, bool] | None  # Whether it matches --reply-format, if that was given.
    calls_validly: tuple[bool, bool] | None  # Whether it calls a tool, and only validly, if the request has tools.
    tokens: int  # That the adapted model wrote,
    new_ids: int  # and how many of them were new.


@dataclass(frozen=True, kw_only=True)
class ReplyDetails:
    """What a `reply` check found, beside bits per byte."""

    beyond_context: int  # Replies of the judged conversations that start past the context.
    closing_replies: int  # Those among them that end a conversation, and were tried after an earlier prompt.
    same_top_choice: float  # The share of the replies' tokens at which both models predict the same one.
    copied: TopChoices | None  # On the tokens that a reply copies from its prompt.
    broken_quotes: tuple[BrokenQuotes, ...]
    new_id_on_top: int  # The replies' tokens at which the adapted model would have written a new id.
    generations: tuple[Generation, ...]


@dataclass(frozen=True)
class GateCheck:
    """One set of texts, measured one way: `measure` is "whole", "continuation", "readback" or "reply"."""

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
    reason: str | None = None  # Why it does not pass, in sentences.
    note: str | None = None  # What else to know in reading its figures.
    top_choices: TopChoices | None = None  # Of `readback` and `reply`.
    replies: ReplyDetails | None = None

    @property
    def is_in_bits(self) -> bool:
        """Whether `change` is held to the margin. In a read-back it says little: a base copies for almost no bits."""
        return self.measure != READBACK


@dataclass(frozen=True, kw_only=True)
class LiteralReading:
    """Whether the adapted model can recover one new token's text, and whether it has to."""

    id: int
    text: str
    status: str  # One of STATUSES.
    readable: bool | None  # None if no probe could tell.
    probes: int
    planted: bool  # It stands in no held-out text, so it was put into some.
    base: float | None  # The share of its pieces that each model predicts in the probes.
    adapted: float | None
    control: float | None
    needed: bool | None  # None if the target has no replies to tell that from.
    origin: str | None  # Where in the traffic it stands.
    reason: str | None  # Why it is needed or untested, in words that go on from "it".
    example: str | None  # From a reply that quotes it.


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


def worst_of(checks: Iterable[GateCheck], suites: Iterable[Suite]) -> str:
    """Return the worst verdict of some checks and suites."""
    return worst([check.verdict for check in checks] + [suite.verdict for suite in suites])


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
    literals: tuple[LiteralReading, ...] = ()  # The worst status first.

    @property
    def verdict_of_parts(self) -> str:
        """The verdict, leaving aside that it had no target. That is what it adds to another gate, which had one."""
        if self.verdict == INCONCLUSIVE and not any(check.measure == READBACK for check in self.checks):
            return worst_of(self.checks, self.suites)
        return self.verdict

    @property
    def literals_to_drop(self) -> tuple[LiteralReading, ...]:
        """The literals that keep the model from passing: those that fail, and those that are untested."""
        return tuple(literal for literal in self.literals if literal.status in (FAILS, UNTESTED))

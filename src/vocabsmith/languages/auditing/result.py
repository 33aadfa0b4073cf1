"""The result of `audit`."""

from dataclasses import dataclass

from vocabsmith.common.results import Result
from vocabsmith.languages.auditing.conditions import FINE
from vocabsmith.metrics.intervals import Interval


@dataclass(frozen=True)
class TokenizerCheck:
    """The outcome of one check of a tokenizer's own files."""

    name: str
    status: str  # "pass", "fail" or "skipped".
    count: int  # Of faults.
    examples: tuple[str, ...]
    detail: str  # What failed, or why the check was skipped.


@dataclass(frozen=True)
class TokenizerFacts:
    """What is true of a tokenizer whatever the text."""

    name: str
    model_type: str
    vocab_size: int
    word_class: str
    patterns: tuple[str, ...]
    checks: tuple[TokenizerCheck, ...]


@dataclass(frozen=True)
class TextFacts:
    """What is true of a text whatever the tokenizer."""

    name: str
    script: str | None  # That of most of its letters.
    per: str  # "word" or "100_chars".
    documents: int
    bytes: int
    words: int
    characters: int
    mark_share: float  # Of its characters.


@dataclass(frozen=True)
class AuditRow:
    """One tokenizer on one text. Fertility and the floors are per word or per 100 characters, as `per` says."""

    tokenizer: str
    text: str
    tokens: int
    per: str
    fertility: float
    fertility_interval: Interval | None
    bytes_per_token: float | None
    bytes_per_token_interval: Interval | None
    floor: float  # Pre-tokens under the tokenizer's own pattern.
    floor_interval: Interval | None
    above_floor: float | None  # Fertility over the floor, less 1.
    above_floor_interval: Interval | None
    marks_floor: float  # Pre-tokens under our `marks` pattern.
    marks_floor_interval: Interval | None
    cost: float | None  # Tokens over those of the reference text.
    cost_interval: Interval | None
    r2: float | None  # Of the fit to Zipf's law.
    renyi: float | None  # Rényi efficiency.
    lossless: bool
    unknown_tokens: int
    lost_characters: int
    lost_examples: tuple[str, ...]
    changed_documents: int  # Those that decoding does not give back.
    unit: str | None  # "syllables" or "atoms", for a text that has them.
    inside_units: float | None  # The share of the token borders that fall inside one.
    inside_units_interval: Interval | None
    diagnosis: str = FINE  # The first of `problems`.
    problems: tuple[str, ...] = ()
    explanation: str = ""
    remedy: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class AuditResult(Result):
    """Tokenizers measured on texts. `docs/audit.md` describes the fields."""

    reference: str | None
    tokenizers: tuple[TokenizerFacts, ...]
    texts: tuple[TextFacts, ...]
    rows: tuple[AuditRow, ...]
    failures: tuple[str, ...]  # What `fail_on` caught.

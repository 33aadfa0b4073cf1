"""The floor of Regmi, Pudasaini and Pun (2026): BPE never merges across pre-tokens, so tokens ≥ pre-tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vocabsmith.common.results import Fingerprint, Result, sign
from vocabsmith.inputs.batch import Batch
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.languages.auditing.texts import Column, Sizes, pre_token_counts, whole_batches
from vocabsmith.metrics.intervals import Interval, ratio_interval
from vocabsmith.tokenizer.classes import MARK, class_table, code_points
from vocabsmith.tokenizer.nfc import to_nfc

_PATTERNS = ("gpt2", "gpt2-marks", "marks")


@dataclass(frozen=True)
class Stripped:
    """The floors of the same text without its combining marks."""

    letters_only: float
    mark_aware: float
    shatter: float


@dataclass(frozen=True)
class TextFloor:
    name: str
    script: str | None
    per: str
    documents: int
    mark_share: float
    letters_only: float
    mark_aware: float
    marks_floor: float
    shatter: float
    shatter_interval: Interval | None
    stripped: Stripped | None  # None if nothing but marks was there.


@dataclass(frozen=True, kw_only=True, repr=False)
class FloorResult(Result):
    """Each text's floor under both word classes. `docs/audit.md` describes the fields."""

    texts: tuple[TextFloor, ...]


class _Tally:
    def __init__(self) -> None:
        self.sizes = Sizes()
        self.pre_tokens = {pattern: Column() for pattern in _PATTERNS}

    def add(self, batch: Batch) -> list[str]:
        for pattern, column in self.pre_tokens.items():
            column.add(pre_token_counts(batch, pattern))
        return self.sizes.add(batch)

    def floors(self, per: str) -> list[float]:
        return [column.total / self.sizes.extent.units(per) for column in self.pre_tokens.values()]


def strip_marks(text: str) -> str:
    points = code_points(text)
    return str(points[np.flatnonzero(class_table()[points] & MARK == 0)].tobytes().decode("utf-32-le"))


def measure_floors(texts: Sequence[Corpus], normalize: str, seed: int, notes: Sequence[str]) -> FloorResult:
    floors = tuple(_floor_of(text, normalize, seed) for text in texts)
    return FloorResult(
        kind="floor",
        warnings=(*notes, *(warning for text in texts for warning in text.warnings())),
        signature=sign(
            {"normalize": normalize, "seed": seed}, [Fingerprint(one.name, "text", one.account.sha256) for one in texts]
        ),
        texts=floors,
    )


def _floor_of(text: Corpus, normalize: str, seed: int) -> TextFloor:
    whole, bare = _Tally(), _Tally()
    for batch in whole_batches(text):
        documents = whole.add(batch._replace(text=to_nfc(batch.text)) if normalize == "nfc" else batch)
        bare.add(Batch.of([strip_marks(document).encode() for document in documents]))
    extent = whole.sizes.extent
    per = extent.per
    letters_only, mark_aware, marks = whole.floors(per)
    stripped = None
    if bare.sizes.extent.units(per):
        bare_letters, bare_aware, _ = bare.floors(per)
        stripped = Stripped(bare_letters, bare_aware, bare_letters / bare_aware)
    return TextFloor(
        name=text.name,
        script=extent.script,
        per=per,
        documents=text.account.documents,
        mark_share=extent.marks / extent.characters,
        letters_only=letters_only,
        mark_aware=mark_aware,
        marks_floor=marks,
        shatter=letters_only / mark_aware,
        shatter_interval=ratio_interval(whole.pre_tokens["gpt2"].values, whole.pre_tokens["gpt2-marks"].values, seed),
        stripped=stripped,
    )

"""The result of `count`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from vocabsmith.building.counting.counted import Counted
from vocabsmith.common import printable
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Result, sign
from vocabsmith.tokenizer.scheme import Scheme

_MOST_UNKNOWN = 0.1


@dataclass(frozen=True)
class CorpusSummary:
    name: str
    documents: int  # Those trained on.
    bytes: int  # Those that the tokens cover: normalized, with line ends, without special tokens.
    distinct_pre_tokens: int
    unknown_characters: int
    special_tokens: int
    blank: int
    skipped: int
    sampled_from_bytes: int | None
    dropped_pre_tokens: int = 0  # Under --memory-limit.
    dropped_bytes: int = 0
    dropped_share: float = 0.0


@dataclass(frozen=True, kw_only=True, repr=False)
class CountResult(Result):
    """What a table of counts holds. `docs/count.md` describes the fields."""

    documents: int
    pre_tokens: int
    domain: str
    pattern: str | None
    corpus: CorpusSummary


def summarise(counted: Counted, scheme: Scheme, sampled_from_bytes: int | None = None) -> CorpusSummary:
    table = counted.table
    known = np.isin(table.text[table.borders[:-1]], list(scheme.alphabet))
    return CorpusSummary(
        name=counted.source.name,
        bytes=table.total_bytes,
        distinct_pre_tokens=len(table.counts),
        unknown_characters=int(table.counts[~known].sum()),
        sampled_from_bytes=sampled_from_bytes,
        dropped_share=counted.dropped_share,
        **vars(counted.totals),
    )


def count_result(counted: Counted, scheme: Scheme) -> CountResult:
    summary = summarise(counted, scheme)
    return CountResult(
        kind="count",
        warnings=(*counted.warnings, *counted.losses(), *unknown_characters(summary, scheme)),
        signature=sign(asdict(scheme), [counted.source]),
        documents=summary.documents,
        pre_tokens=int(counted.table.counts.sum()),
        domain=scheme.domain,
        pattern=scheme.pattern,
        corpus=summary,
    )


def unknown_characters(corpus: CorpusSummary, scheme: Scheme) -> Iterator[str]:
    """Warn of text that a tokenizer will not keep, and refuse a corpus where that is much of it."""
    if unknown := corpus.unknown_characters:
        what = (
            printable.count_of(unknown, "character")
            + f" ({unknown / corpus.bytes:.2%}) outside the {scheme.domain} alphabet"
        )
        if unknown > max(_MOST_UNKNOWN * corpus.bytes, 100):
            raise VocabsmithError(f"{corpus.name}: has {what}. For proteins, RNA or prose, pass --domain text.")
        yield f"{what} became {scheme.unknown_token}."

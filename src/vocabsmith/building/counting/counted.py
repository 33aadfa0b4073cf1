"""A table of pre-tokens, with what is known of the corpus that it came from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from vocabsmith.building.bpe.collector import Collector, Kept
from vocabsmith.building.bpe.count import count_into
from vocabsmith.building.bpe.table import CountTable
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import byte_size, count_of
from vocabsmith.common.results import Fingerprint
from vocabsmith.inputs.batch import Batch, Ledger
from vocabsmith.tokenizer.scheme import Scheme


@dataclass(frozen=True)
class Totals:
    documents: int = 0
    special_tokens: int = 0
    blank: int = 0
    skipped: int = 0
    dropped_pre_tokens: int = 0
    dropped_bytes: int = 0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(value + getattr(other, name) for name, value in vars(self).items()))

    @classmethod
    def read(cls, documents: int, special_tokens: int, ledger: Ledger) -> "Totals":
        return cls(documents, special_tokens, ledger.blank, ledger.skipped)

    @classmethod
    def of(cls, kept: Kept) -> "Totals":
        return cls(dropped_pre_tokens=kept.dropped_pre_tokens, dropped_bytes=kept.dropped_bytes)


@dataclass(frozen=True)
class Counted:
    source: Fingerprint
    table: CountTable
    totals: Totals
    warnings: tuple[str, ...] = ()

    @property
    def dropped_share(self) -> float:
        return self.totals.dropped_bytes / max(self.totals.dropped_bytes + self.table.total_bytes, 1)

    def losses(self) -> Iterator[str]:
        """Warn of what --memory-limit dropped, and refuse a table with nothing left."""
        if dropped := self.totals.dropped_pre_tokens:
            if not len(self.table.counts):
                raise VocabsmithError(
                    f"{self.source.name}: no pre-token fits in --memory-limit. Raise it, or train with --max-bytes."
                )
            yield (
                f"To fit the memory limit, {count_of(dropped, 'rare pre-token')} were dropped: "
                f"{byte_size(self.totals.dropped_bytes)}, or {100 * self.dropped_share:.3g}% of the corpus. "
                "Every figure is of the rest, so the rarest tokens, R² and the pick may differ from the whole's."
            )


def count_documents(
    batches: Iterable[Batch], scheme: Scheme, collector: Collector, *, threads: int, line_ends: bool = True
) -> int:
    """Return how many special tokens were cut out."""
    if not scheme.byte_level:  # Lines read in Python still have their ends, which are no part of a sequence.
        batches = (
            Batch.of([one.strip() for one in batch.documents()], batch.unfinished, batch.place) for batch in batches
        )
    return count_into(collector, batches, scheme, line_ends=line_ends and scheme.byte_level, threads=threads)

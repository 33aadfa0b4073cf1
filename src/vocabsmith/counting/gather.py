"""Add up corpora and stored tables, each with its weight, into one table."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vocabsmith.bpe.collector import Collector
from vocabsmith.bpe.table import Table
from vocabsmith.cluster import connected
from vocabsmith.counting.counted import Counted, Totals, count_documents
from vocabsmith.counting.distributed import count_on_cluster
from vocabsmith.counting.schemes import Asked, check_one_domain, choose_scheme, scheme_of_tables
from vocabsmith.counting.stored import StoredCounts, digest_of, in_order
from vocabsmith.errors import VocabsmithError, check_number
from vocabsmith.inputs.batch import ReadOptions
from vocabsmith.inputs.corpus import Corpus, CorpusLike
from vocabsmith.inputs.domains import declared_domains
from vocabsmith.inputs.sources import as_places, public_names
from vocabsmith.results import Fingerprint
from vocabsmith.tokenizer.scheme import Scheme

_MOST_BYTES = 2.0**62  # Every count and sum is a 64-bit number.


@dataclass
class Part:
    """The inputs that have one weight."""

    weight: float
    corpus: Corpus | None
    tables: list[StoredCounts]


@dataclass
class Inputs:
    name: str
    parts: list[Part]
    notes: list[str]

    @classmethod
    def of(cls, corpus: CorpusLike, weights: Sequence[float], options: ReadOptions) -> "Inputs":
        places, weights = as_places(corpus), [weights] if isinstance(weights, int | float) else list(weights)
        for weight in weights:
            check_number("--weight", weight, 1e-9, 1e9, "0.5 or 3")
        if weights and len(weights) != (wanted := len(places) if isinstance(places, list) else 1):
            raise VocabsmithError(
                f"--weight was given {len(weights)} times. Give one for each input, in order: {wanted}."
            )
        if not isinstance(places, list):
            whole = Corpus("the iterable", places, options)
            return cls(whole.name, [Part(next(iter(weights), 1), whole, [])], [])
        made = cls(public_names(places), [], [])
        for weight in sorted(set(weights)) or [1]:
            found = Corpus.at([one for at, one in enumerate(places) if not weights or weights[at] == weight], options)
            stored = [(source, StoredCounts.of(source)) for source in found.sources]
            texts = [source for source, table in stored if table is None]
            rest = Corpus(found.name, texts, options) if texts else None
            made.parts.append(Part(weight, rest, [table for _, table in stored if table]))
            made.notes += found.notes
        return made

    @property
    def plain(self) -> Corpus | None:
        """The one corpus, if there is nothing to add to it or to weigh it by."""
        first = self.parts[0]
        if len(self.parts) > 1 or first.tables or first.weight != 1 or first.corpus is None:
            return None
        first.corpus.notes = self.notes
        return first.corpus

    def scheme(self, asked: Asked) -> Scheme:
        tables = {table.source.name: table.scheme for part in self.parts for table in part.tables}
        first = self.parts[0].corpus
        return choose_scheme(first, asked) if first and not tables else scheme_of_tables(tables, asked, self.notes)


def gather(inputs: Inputs, scheme: Scheme, asked: Asked, *, ray: str | None, room: int | None, threads: int) -> Counted:
    """The table is in order, and is signed by its own hash, since a cluster cannot hash documents in turn."""
    corpora, notes = [part.corpus for part in inputs.parts if part.corpus], list(inputs.notes)
    collector, totals = Collector(room), Totals()
    with ExitStack() as stack:
        for corpus in corpora:
            stack.enter_context(closing(corpus))
        cluster = None if ray is None or not corpora else stack.enter_context(connected(ray))
        for part in inputs.parts:
            found = [(one.tables(), one.totals) for one in part.tables]
            if part.corpus:
                table, read, formats, warnings = _count(part.corpus, scheme, cluster, room, threads)
                if asked.domain is None:
                    check_one_domain(declared_domains(formats), scheme.domain)
                found.append((iter([table if part.weight == 1 else in_order(table)]), read))
                notes += warnings
            for pieces, read in found:
                totals += replace(read, dropped_bytes=round(read.dropped_bytes * part.weight))
                for piece in _weighted(pieces, part.weight, inputs.name):
                    collector.add(piece)
    kept = collector.finish()
    table = in_order(kept.table)
    totals += Totals(dropped_pre_tokens=kept.dropped_pre_tokens, dropped_bytes=kept.dropped_bytes)
    if not len(table.counts) and not totals.dropped_pre_tokens:
        raise VocabsmithError(" ".join([f"{inputs.name}: leaves nothing to count.", *notes, "Give some text."]))
    _check_total(table, 1, inputs.name)
    return Counted(Fingerprint(inputs.name, "counts", digest_of(table)), table, totals, tuple(notes))


def _count(
    corpus: Corpus, scheme: Scheme, cluster: Any, room: int | None, threads: int
) -> tuple[Table, Totals, dict[str, str], list[str]]:
    if cluster is None:
        counts = count_documents(
            corpus.batches("Counting"), scheme, line_ends=scheme.byte_level, threads=threads, room=room
        )
        account = corpus.account
        totals = Totals.of(counts, account.documents, account.ledger.blank, account.ledger.skipped)
        return counts.table, totals, account.formats, corpus.warnings()
    if not corpus.sources:
        raise VocabsmithError("a cluster cannot read a Python iterable. Give --ray files that every node can open.")
    kept, report = count_on_cluster(cluster, corpus.sources, scheme, corpus.options, room)
    return kept.table, report.totals, report.formats, [*corpus.notes, *report.ledger.warnings()]


def _weighted(tables: Iterable[Table], weight: float, name: str) -> Iterator[Table]:
    """What one count loses to rounding goes to the next, so a weight of 0.1 keeps every tenth of the rarest."""
    carry = 0.5
    for table in tables:
        _check_total(table, weight, name)
        if weight == int(weight):
            yield replace(table, counts=table.counts * int(weight))
        elif len(table.counts):
            parts, wholes = np.modf(table.counts * weight)
            running = carry + np.cumsum(parts)
            counts, carry = (wholes + np.diff(np.floor(running), prepend=0)).astype(np.int64), running[-1] % 1
            yield replace(table, counts=counts).take(np.flatnonzero(counts))


def _check_total(table: Table, weight: float, name: str) -> None:
    if (table.counts < 0).any() or (np.diff(table.borders) * table.counts.astype(float)).sum() * weight >= _MOST_BYTES:
        raise VocabsmithError(f"{name}: the counts are too large for 64 bits. Give a lower --weight.")

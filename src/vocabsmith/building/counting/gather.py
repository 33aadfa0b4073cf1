"""Add up corpora and stored tables, each with its weight, into one table."""

from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np

from vocabsmith.building.bpe.collector import Collector
from vocabsmith.building.bpe.table import CountTable
from vocabsmith.building.counting.counted import Counted, Totals, count_documents
from vocabsmith.building.counting.distributed import Report, count_on_cluster
from vocabsmith.building.counting.inputs import Inputs
from vocabsmith.building.counting.schemes import check_one_domain
from vocabsmith.building.counting.stored import digest_of, in_order
from vocabsmith.common.cluster import connected
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Fingerprint
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.domains import declared_domains
from vocabsmith.tokenizer.options import SchemeOptions
from vocabsmith.tokenizer.scheme import Scheme

_MOST_BYTES = 2.0**62  # Every count and sum is a 64-bit number.


def gather(
    inputs: Inputs, scheme: Scheme, asked: SchemeOptions, *, ray: str | None, room: int | None, threads: int
) -> Counted:
    """The table is in order, and is signed by its own hash, since a cluster cannot hash documents in turn."""
    whole, totals, notes = Collector(room), Totals(), list(inputs.notes)
    with ExitStack() as stack:
        corpora = [stack.enter_context(closing(part.corpus)) for part in inputs.parts if part.corpus]
        cluster = None if ray is None or not corpora else stack.enter_context(connected(ray))
        for part in inputs.parts:
            own, read = whole if part.weight == 1 else Collector(room), Totals()
            for stored in part.tables:
                read += stored.totals
                for table in stored.tables():
                    own.add(_weighted(table, 1, inputs.name))
            if part.corpus:
                report = _count(part.corpus, scheme, own, cluster, threads)
                if asked.domain is None:
                    check_one_domain(declared_domains(report.readings), scheme.domain)
                read += report.totals
                notes += *part.corpus.notes, *report.ledger.warnings()
            if own is not whole and not sum(_hand_on(table, part.weight, whole, inputs.name) for table in own.parts()):
                notes.append(f"The input of weight {part.weight:g} adds no counts: it is empty, or they round to 0.")
            totals += replace(read, dropped_bytes=round(read.dropped_bytes * part.weight))
    kept = whole.finish()
    table, totals = in_order(_weighted(kept.table, 1, inputs.name)), totals + Totals.of(kept)
    if not len(table.counts) and not totals.dropped_pre_tokens:
        raise VocabsmithError(" ".join([f"{inputs.name}: holds no documents.", *notes, "Give some text."]))
    return Counted(Fingerprint(inputs.name, "counts", digest_of(table)), table, totals, tuple(notes))


def _count(corpus: Corpus, scheme: Scheme, collector: Collector, cluster: Any, threads: int) -> Report:
    if cluster is not None:
        if not corpus.sources:
            raise VocabsmithError("a cluster cannot read a Python iterable. Give --ray files that every node can open.")
        return count_on_cluster(cluster, corpus.sources, scheme, corpus.options, collector)
    batches = () if corpus.is_empty() else corpus.batches("Counting")
    specials, account = count_documents(batches, scheme, collector, threads=threads), corpus.account
    return Report(Totals.read(account.documents, specials, account.ledger), account.ledger, account.readings)


def _hand_on(table: CountTable, weight: float, collector: Collector, name: str) -> int:
    collector.add(table := _weighted(table, weight, name))
    return len(table.counts)


def _weighted(table: CountTable, weight: float, name: str) -> CountTable:
    """A fraction is rounded up or down by the pre-token's hash: fair on average, and the same in every run."""
    if (table.counts < 0).any() or (np.diff(table.borders) * table.counts.astype(float)).sum() * weight >= _MOST_BYTES:
        raise VocabsmithError(f"{name}: the counts are too large for 64 bits. Give a lower --weight.")
    if weight == int(weight):
        return table if weight == 1 else replace(table, counts=table.counts * int(weight))
    counts = (table.counts * weight + (table.hashes() & 0xFFFFFFFF) / 2**32).astype(np.int64)
    return replace(table, counts=counts).take(np.flatnonzero(counts))

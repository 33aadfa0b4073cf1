"""Count on a Ray cluster.

Each task counts a few shares, and returns its table in parts that are cut by hash. Other tasks add up the same part
of several tables. Only the finished parts, which share no pre-token, reach the driver. Every task is a pure function
of files, so Ray can run it again when a worker dies.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vocabsmith.building.bpe.collector import Collector
from vocabsmith.building.bpe.table import CountTable, added
from vocabsmith.building.counting.counted import Totals, count_documents
from vocabsmith.building.counting.shards import Share, bundles, cut_up, read_share
from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.version import __version__
from vocabsmith.inputs.batch import Batch, Ledger
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.inputs.reading import Reading
from vocabsmith.inputs.sources import Source
from vocabsmith.tokenizer.scheme import Scheme

SHARE_BYTES = (1 << 24, 1 << 28)  # The least and the most.
FAN_IN = 16
_MOST_PARTS, _SLICES = 64, 16


@dataclass
class Report:
    totals: Totals
    ledger: Ledger
    readings: dict[str, Reading]


def count_on_cluster(
    ray: Any, sources: Sequence[Source], scheme: Scheme, options: ReadOptions, collector: Collector
) -> Report:
    cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
    size = min(max(sum(one.size or 0 for one in sources) // (4 * cores), SHARE_BYTES[0]), SHARE_BYTES[1])
    whole, parts = Report(Totals(), Ledger(options.skip_bad), {}), min(2 * cores, _MOST_PARTS)
    work = bundles([share for one in sources for share in cut_up(one, size, options, whole.ledger)], size)
    count, add = ray.remote(num_returns=1 + parts)(_count), ray.remote(_add)
    reports: dict[int, Report] = {}
    running: dict[Any, tuple[int, list[Any]]] = {}
    levels: list[list[list[Any]]] = []  # A table at level n is the sum of FAN_IN ** n tasks' tables.

    def put(table: list[Any], level: int) -> None:
        levels.extend([] for _ in range(level + 1 - len(levels)))
        levels[level].append(table)
        if len(levels[level]) == FAN_IN:
            full, levels[level] = levels[level], []
            put([add.remote(*same) for same in zip(*full, strict=True)], level + 1)

    waiting = list(enumerate(work))[::-1]
    with progress.task("Counting", sum(one.size for bundle in work for one in bundle), "bytes") as advance:
        while waiting or running:
            while waiting and len(running) < 2 * cores:
                at, bundle = waiting.pop()
                report, *table = count.remote(bundle, scheme, options, parts, __version__)
                running[report] = at, table
            (done,), _ = ray.wait(list(running))
            at, table = running.pop(done)
            reports[at] = ray.get(done)
            put(table, 0)
            advance(sum(one.size for one in work[at]))
    for _, report in sorted(reports.items()):
        whole.totals += report.totals
        whole.ledger.add(report.ledger)
        whole.readings |= report.readings
    finish = ray.remote(num_returns=_SLICES)(_finish)
    slices = [one for same in zip(*itertools.chain(*levels), strict=True) for one in finish.remote(*same)]
    while slices:
        collector.add(ray.get(slices.pop()))
    return whole


def _count(shares: Sequence[Share], scheme: Scheme, options: ReadOptions, parts: int, version: str) -> list[Any]:
    if version != __version__:
        raise VocabsmithError(f"a node has vocabsmith {__version__}, and this machine {version}. Install the same.")
    report, documents = Report(Totals(), Ledger(options.skip_bad), {}), 0

    def batches() -> Iterator[Batch]:
        nonlocal documents
        for share in shares:
            for batch in read_share(share, options, report.ledger, report.readings):
                documents += batch.size
                yield batch

    specials = count_documents(batches(), scheme, collector := Collector(None), threads=1)
    report.totals = Totals.read(documents, specials, report.ledger)
    return [report, *collector.finish().table.parts(parts)]


def _add(*tables: CountTable) -> CountTable:
    return added(tables)


def _finish(*tables: CountTable) -> list[CountTable]:
    """In slices, so that a driver under a memory limit holds little at a time."""
    table = added(tables)
    return list(map(table.take, np.array_split(np.arange(len(table.counts)), _SLICES)))

"""A table of counts as a Parquet file: the columns `pre_token` and `count`, and the rest in its metadata."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from vocabsmith.building.bpe.table import PADDING, CountTable, added
from vocabsmith.building.counting.counted import Counted, Totals
from vocabsmith.common.errors import VocabsmithError, check_whole
from vocabsmith.inputs.formats import CODE_SUFFIXES, FORMAT_OF_SUFFIX, PROSE_SUFFIXES
from vocabsmith.inputs.parquet import OUR_KEY
from vocabsmith.inputs.sources import Source
from vocabsmith.inputs.streams import open_stored
from vocabsmith.tokenizer.scheme import Scheme, make_scheme

_KIND, _VERSION = "counts", 1
_GROUP_ROWS = 1 << 16
_OTHER_SUFFIXES = {*FORMAT_OF_SUFFIX, *CODE_SUFFIXES, *PROSE_SUFFIXES} - {".parquet"}  # Not worth opening twice.


def _as_arrow(table: CountTable) -> Any:
    import pyarrow

    buffers = [None, *(pyarrow.py_buffer(np.ascontiguousarray(one)) for one in (table.borders, table.text))]
    words = pyarrow.Array.from_buffers(pyarrow.large_string(), len(table.counts), buffers)
    counts = pyarrow.Array.from_buffers(pyarrow.int64(), len(table.counts), [None, pyarrow.py_buffer(table.counts)])
    return pyarrow.Table.from_arrays([words, counts], ["pre_token", "count"])


def in_order(table: CountTable) -> CountTable:
    """By falling count, and then by bytes, so that equal tables are equal files."""
    import pyarrow.compute

    order = pyarrow.compute.sort_indices(_as_arrow(table), [("count", "descending"), ("pre_token", "ascending")])
    return table.take(np.from_dlpack(order).astype(np.int64)) if len(order) else table


def digest_of(ordered: CountTable) -> str:
    whole = hashlib.sha256()
    for part in (ordered.borders.astype("<i8"), ordered.counts.astype("<i8"), ordered.text[: ordered.borders[-1]]):
        whole.update(part.data)
    return whole.hexdigest()


def write_counts(counted: Counted, scheme: Scheme, path: Path) -> None:
    import pyarrow.parquet

    about = {"kind": _KIND, "format_version": _VERSION, "scheme": asdict(scheme), "totals": counted.totals}
    rows = _as_arrow(counted.table).replace_schema_metadata({OUR_KEY: orjson.dumps(about)})
    with open(path, "wb") as file:
        pyarrow.parquet.write_table(
            rows,
            file,
            _GROUP_ROWS,
            compression="zstd",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )


@dataclass(frozen=True)
class StoredCounts:
    source: Source
    scheme: Scheme
    totals: Totals

    @classmethod
    def of(cls, source: Source) -> "StoredCounts | None":
        """None for any other kind of file."""
        if source.size is None or (source.found and source.suffix in _OTHER_SUFFIXES):
            return None
        with open_stored(source) as stream:
            if stream.read(4) != b"PAR1":
                return None
        try:
            with _opened(source) as file:
                about = (file.metadata.metadata or {}).get(OUR_KEY)
        except VocabsmithError:  # The reader of corpora will say what is wrong with it.
            return None
        if about is None:
            return None
        try:
            stored = orjson.loads(about)
            if (version := stored["format_version"]) > _VERSION:
                raise VocabsmithError(f"has format version {version}, which is newer than we read. Upgrade.")
            for name, value in stored["totals"].items():
                check_whole(name, value, 0, 2**63 - 1)
            return cls(source, make_scheme(**stored["scheme"]), Totals(**stored["totals"]))
        except VocabsmithError as error:
            raise VocabsmithError(f"{source.name}: {error}") from None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise _damaged(source, error) from None

    def tables(self) -> Iterator[CountTable]:
        import pyarrow

        with _opened(self.source) as file:
            for batch in file.iter_batches(_GROUP_ROWS, columns=["pre_token", "count"], use_threads=False):
                words, counts = batch["pre_token"].cast(pyarrow.large_string()), batch["count"].cast(pyarrow.int64())
                if words.null_count or counts.null_count:
                    raise ValueError("a cell is empty")
                words.validate(full=True)
                _, offsets, text = words.buffers()
                borders = np.frombuffer(offsets, np.int64)[words.offset :][: len(words) + 1].copy()
                table = CountTable(
                    np.frombuffer(bytes(text or b"") + PADDING, np.uint8), borders, np.from_dlpack(counts).copy()
                )
                self._check(table)
                yield added([table])  # An edited one may have a pre-token twice.

    def _check(self, table: CountTable) -> None:
        """A user may have edited it. The kernels trust what they are given."""
        lengths = np.diff(table.borders)
        if (lengths <= 0).any() or (table.counts <= 0).any() or table.borders[0]:
            raise ValueError("a pre-token is empty, or a count is under 1")
        if not self.scheme.byte_level:
            known = np.isin(table.text[: table.borders[-1]], list(self.scheme.alphabet))
            inside = np.add.reduceat(known, table.borders[:-1], dtype=np.int64)
            if ((inside > 0) & (inside < lengths)).any():
                raise ValueError(f"a pre-token has characters that {self.scheme.domain} does not")


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import pyarrow.parquet

    with open_stored(source) as stream:
        try:
            yield pyarrow.parquet.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
        except (pyarrow.ArrowException, OSError, ValueError, LookupError) as error:
            raise _damaged(source, error) from None


def _damaged(source: Source, error: Exception) -> VocabsmithError:
    return VocabsmithError(
        f"{source.name}: is not a whole table of counts ({str(error).strip()}). Count the corpus again."
    )

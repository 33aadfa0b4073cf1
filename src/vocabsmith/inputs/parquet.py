"""Rows from Parquet, a few at a time."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.streams import Content

OUR_KEY = b"vocabsmith"  # In the metadata of a table of counts.
_BATCH_ROWS = 512

Columns = Callable[[Sequence[Any]], Sequence[str] | None]


def read_parquet(
    content: Content, choose_columns: Columns = lambda _: None, groups: range | None = None
) -> Iterator[tuple[int, Any]]:
    """Yield numbered rows. `choose_columns` sees the first few, and may say which columns are worth reading."""
    with _opened(content) as file:
        rows = _rows_at_once(file.metadata, content.name)
        first = next(file.iter_batches(rows, use_threads=False), None)
        columns = choose_columns(first.to_pylist()) if first else None
        number = 1 + sum(file.metadata.row_group(at).num_rows for at in range(groups.start if groups else 0))
        for batch in file.iter_batches(rows, groups and list(groups), columns, use_threads=False):
            yield from enumerate(batch.to_pylist(), number)
            number += len(batch)
            content.advance(int((content.size or 0) * len(batch) / max(file.metadata.num_rows, 1)))


def _rows_at_once(about: Any, name: str) -> int:
    """The index gives only a row group's size, so the limit is on its mean row."""
    groups = map(about.row_group, range(about.num_row_groups))
    largest = max((one.total_byte_size / max(one.num_rows, 1) for one in groups), default=0)
    if largest > limits.RECORD_BYTES:
        raise VocabsmithError(f"{name}: has rows {limits.over(limits.RECORD_BYTES)}. Break them into smaller ones.")
    return int(min(max(limits.RECORD_BYTES / max(largest, 1), 1), _BATCH_ROWS))


def row_groups(content: Content) -> int:
    with _opened(content) as file:
        return int(file.num_row_groups)


@contextmanager
def _opened(content: Content) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    with ExitStack() as stack:
        stream = content.seekable
        try:
            if stream is None:  # The index is at the end of the file.
                stream = stack.enter_context(tempfile.TemporaryFile())
                stream.writelines(content.blocks())
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            if OUR_KEY in (file.metadata.metadata or {}):
                raise VocabsmithError(
                    f"{content.name}: is a table of counts, not text. "
                    "Only `train` and `count` take one: name its uncompressed file there."
                )
            if file.schema_arrow.names == ["pre_token", "count"]:
                raise VocabsmithError(
                    f"{content.name}: is a table of counts that has lost its metadata. Count again, or copy that in."
                )
            yield file
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise VocabsmithError(
                f"{content.name}: cannot be read as Parquet ({error}). It may be cut short or damaged: fetch it again."
            ) from None

"""Cut files into shards that can be read apart: by byte range, by row group, or else whole."""

import codecs
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import Batch, Ledger, batched
from vocabsmith.inputs.fields import SAMPLE_RECORDS, FieldPicker, Route
from vocabsmith.inputs.json_records import read_json_lines
from vocabsmith.inputs.lines import TextStream
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.inputs.parquet import count_row_groups, read_parquet
from vocabsmith.inputs.plain import read_lines
from vocabsmith.inputs.reader import detect_reading, read_source
from vocabsmith.inputs.reading import Reading
from vocabsmith.inputs.sources import Source, is_url
from vocabsmith.inputs.streams import BLOCK_BYTES, open_content, open_stored


@dataclass(frozen=True)
class Shard:
    """A file, or a part of one that holds whole records."""

    source: Source
    size: int  # About how many stored bytes.
    format: str | None = None  # "parquet", "jsonl" or "text". None for a whole file.
    span: range = range(0)  # Its row groups, or the bytes at which its lines start.
    routes: tuple[Route, ...] = ()  # The text fields, chosen from the file's first records as one reader would.


def shards_of(source: Source, shard_bytes: int, options: ReadOptions, ledger: Ledger) -> list[Shard]:
    """Cut a file into shards of about `shard_bytes`. One that cannot be entered in the middle stays whole."""
    if source.size is None and not is_url(source.name):
        raise VocabsmithError(f"{source.name}: is a stream, which a cluster cannot read. Give --ray files.")
    whole_file = [Shard(source, source.size or shard_bytes)]
    if source.size is None or source.size <= shard_bytes:
        return whole_file
    with open_content(source) as content:
        reading = detect_reading(source, content, options)
        if reading is None or content.seekable is None or not _can_be_cut(reading):
            return whole_file
        # The picker is shown the first records, so that it chooses the fields.
        picker = FieldPicker(source.name, "line", options, ledger)
        if reading.format == "parquet":
            groups = count_row_groups(content)
            next(read_parquet(content, picker.columns), None)
            spans = _spans(groups, step=max(groups * shard_bytes // source.size, 1))
        else:
            if reading.format == "jsonl":  # A bad line is reported by the shard that has it.
                text = TextStream(source.name, content.text_blocks(options.encoding), Ledger(skip_bad=True))
                picker.columns([record for _, record in itertools.islice(read_json_lines(text), SAMPLE_RECORDS)])
            spans = _spans(source.size, step=shard_bytes)
    if not spans:
        return whole_file
    size = source.size // len(spans)
    return [Shard(source, size, format=reading.format, span=span, routes=picker.routes) for span in spans]


def bundle_shards(shards: Sequence[Shard], bundle_bytes: int) -> list[list[Shard]]:
    """Group shards, in order, into bundles of up to `bundle_bytes`, so that small files travel together."""
    bundles: list[list[Shard]] = []
    filled = 0
    for shard in shards:
        if not bundles or filled + shard.size > bundle_bytes:
            bundles.append([])
            filled = 0
        bundles[-1].append(shard)
        filled += shard.size
    return bundles


def read_shard(shard: Shard, options: ReadOptions, ledger: Ledger, readings: dict[str, Reading]) -> Iterator[Batch]:
    """Yield a shard's documents. For a whole file, note in `readings` how it was read."""
    source = shard.source
    if shard.format is None:
        with open_content(source) as content:
            yield from read_source(source, content, options, ledger, readings)
    elif shard.format == "parquet":
        with open_content(source) as content:
            picker = FieldPicker(source.name, "row", options, ledger, shard.routes)
            yield from batched(picker.documents(read_parquet(content, picker.columns, shard.span)), ledger)
    else:
        yield from _read_byte_range(shard, options, ledger)


def _can_be_cut(reading: Reading) -> bool:
    """Whether a record's start can be found from anywhere in the file."""
    if reading.format == "parquet":
        return True
    one_record_a_line = reading.format == "jsonl" or reading.unit == "line"
    return one_record_a_line and reading.encoding == "utf-8"


def _spans(total: int, *, step: int) -> list[range]:
    return [range(start, min(start + step, total)) for start in range(0, total, step)]


def _read_byte_range(shard: Shard, options: ReadOptions, ledger: Ledger) -> Iterator[Batch]:
    """Yield the documents of the lines that start within a shard's span."""
    with open_stored(shard.source) as stream:
        start = _first_line_start(stream, shard.span)
        name = shard.source.name
        if start:  # Counting the lines before a shard would mean reading them, so a place is given from its first byte.
            name += f" from byte {start:,}"
        text = TextStream(name, _blocks_of_lines(stream, start, shard.span.stop), ledger)
        if shard.format == "text":
            yield from read_lines(text)
        else:
            picker = FieldPicker(name, "line", options, ledger, shard.routes)
            yield from batched(picker.documents(read_json_lines(text)), ledger)


def _first_line_start(stream: IO[bytes], span: range) -> int:
    """Return the first position in the span at which a line starts, or if there is none, one at or past its end."""
    if span.start == 0:
        return 0
    position = stream.seek(span.start - 1)
    while position < span.stop and (block := stream.read(BLOCK_BYTES)):
        line_end = block.find(b"\n")
        if line_end >= 0:
            return position + line_end + 1
        position += len(block)
    return position


def _blocks_of_lines(stream: IO[bytes], start: int, stop: int) -> Iterator[bytes]:
    """Yield the bytes from `start` to the end of the line that holds the byte before `stop`, less a byte-order mark."""
    if start >= stop:
        return
    position = stream.seek(start)
    if start == 0 and stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
        position = len(codecs.BOM_UTF8)
    stream.seek(position)
    while block := stream.read(BLOCK_BYTES):
        line_end = block.find(b"\n", max(stop - 1 - position, 0))
        if line_end >= 0:
            yield block[: line_end + 1]
            return
        yield block
        position += len(block)

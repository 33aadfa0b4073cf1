"""Cut files into shares that can be read apart: by byte range, by row group, or else whole."""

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
from vocabsmith.inputs.parquet import read_parquet, row_groups
from vocabsmith.inputs.plain import read_lines
from vocabsmith.inputs.reader import detect_reading, read_source
from vocabsmith.inputs.reading import Reading
from vocabsmith.inputs.sources import Source, is_url
from vocabsmith.inputs.streams import BLOCK_BYTES, open_content, open_stored


@dataclass(frozen=True)
class Share:
    source: Source
    size: int  # About how many stored bytes.
    form: str | None = None  # None for a whole file.
    span: range = range(0)  # Its row groups, or the bytes at which its lines start.
    routes: tuple[Route, ...] = ()  # The text fields, chosen from the file's first records as one reader would.


def cut_up(source: Source, size: int, options: ReadOptions, ledger: Ledger) -> list[Share]:
    if source.size is None and not is_url(source.name):
        raise VocabsmithError(f"{source.name}: is a stream, which a cluster cannot read. Give --ray files.")
    whole = [Share(source, source.size or size)]
    if source.size is None or source.size <= size:
        return whole
    with open_content(source) as content:
        reading = detect_reading(source, content, options)
        if reading is None or content.seekable is None:
            return whole
        form = reading.format
        by_line = form == "jsonl" or reading.unit == "line"
        if not (form == "parquet" or (by_line and reading.encoding == "utf-8")):
            return whole
        picker = FieldPicker(source.name, "line", options, ledger)
        if form == "parquet":
            groups = row_groups(content)
            next(read_parquet(content, picker.columns), None)
            step = max(groups * size // source.size, 1)
            spans = [range(start, min(start + step, groups)) for start in range(0, groups, step)]
        else:
            if form == "jsonl":  # A bad line is reported by the share that has it.
                records = read_json_lines(TextStream(source.name, content.text_blocks(options.encoding), Ledger(True)))
                picker.columns([record for _, record in itertools.islice(records, SAMPLE_RECORDS)])
            spans = [range(start, min(start + size, source.size)) for start in range(0, source.size, size)]
    return [Share(source, source.size // len(spans), form, span, picker.routes) for span in spans] or whole


def bundles(shares: Sequence[Share], size: int) -> list[list[Share]]:
    """Small files travel together."""
    made: list[list[Share]] = []
    filled = size
    for share in shares:
        if filled + share.size > size or not made:
            made.append([])
            filled = 0
        made[-1].append(share)
        filled += share.size
    return made


def read_share(share: Share, options: ReadOptions, ledger: Ledger, readings: dict[str, Reading]) -> Iterator[Batch]:
    source = share.source
    if share.form in (None, "parquet"):
        with open_content(source) as content:
            if share.form is None:
                yield from read_source(source, content, options, ledger, readings)
            else:
                picker = FieldPicker(source.name, "row", options, ledger, share.routes)
                yield from batched(picker.documents(read_parquet(content, picker.columns, share.span)), ledger)
        return
    # Counting the lines before a share would mean reading them, so a place is given from its first byte.
    with open_stored(source) as stream:
        start = _line_start(stream, share.span)
        text = TextStream(
            source.name + f" from byte {start:,}" * bool(start), _blocks(stream, start, share.span.stop), ledger
        )
        if share.form == "text":
            yield from read_lines(text)
        else:
            picker = FieldPicker(text.name, "line", options, ledger, share.routes)
            yield from batched(picker.documents(read_json_lines(text)), ledger)


def _line_start(stream: IO[bytes], span: range) -> int:
    """The first place in the span that follows an LF, or else its end."""
    at = stream.seek(max(span.start - 1, 0))
    while span.start and at < span.stop and (block := stream.read(BLOCK_BYTES)):
        if (found := block.find(b"\n")) >= 0:
            return at + found + 1
        at += len(block)
    return at


def _blocks(stream: IO[bytes], start: int, stop: int) -> Iterator[bytes]:
    """From `start` to the end of the line that holds the byte before `stop`."""
    stream.seek(0)
    at = stream.seek(start or len(codecs.BOM_UTF8) * (stream.read(3) == codecs.BOM_UTF8))
    while start < stop and (block := stream.read(BLOCK_BYTES)):
        if (found := block.find(b"\n", max(stop - 1 - at, 0))) >= 0:
            yield block[: found + 1]
            return
        yield block
        at += len(block)

"""Trace files to conversations."""

import functools
import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import plain_name
from vocabsmith.inputs.json_records import read_json, read_json_lines
from vocabsmith.inputs.lines import TextStream
from vocabsmith.inputs.parquet import read_parquet
from vocabsmith.inputs.reading import LOG, FileReading, Reading, file_hashes
from vocabsmith.inputs.sources import Source, as_places, find_sources, public_names
from vocabsmith.inputs.streams import Content, open_content
from vocabsmith.traffic.logs.linking import CONVERSATION_IDS, Linker
from vocabsmith.traffic.logs.messages import parsed
from vocabsmith.traffic.logs.model import BadRecord, Conversation
from vocabsmith.traffic.logs.options import TraceOptions, Traces
from vocabsmith.traffic.logs.records import Record, RecordReader

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".parquet")


@dataclass(frozen=True)
class Trace:
    name: str
    conversations: list[Conversation]  # In the order of the files.
    formats: Mapping[str, int]  # How many records were read in each way.
    sha256: str
    ledger: Ledger
    notes: list[str]
    sources: Sequence[Source]
    readings: Mapping[str, Reading]  # By file name.

    @functools.cached_property
    def files(self) -> list[FileReading]:
        """Each file that was read, with its hash and its reading."""
        hashes = file_hashes(source for source in self.sources if source.name in self.readings)
        return [FileReading(name, sha256, self.readings[name]) for name, sha256 in hashes.items()]

    @property
    def hashes_only(self) -> bool:
        return self.conversations[0].requests[0].blocks is not None

    def warnings(self) -> list[str]:
        return [*self.notes, *self.ledger.warnings()]


def read_trace(
    traces: Traces,
    options: TraceOptions,
    *,
    group_field: str | None = None,
    earlier: Mapping[str, Reading] | None = None,
) -> Trace:
    """Read logs as conversations. Each must have `group_field`, if one is named.

    `earlier` is how another command read some files, by their hashes. It settles what `options` leave open, so that
    the same log holds the same conversations.
    """
    ledger, notes = Ledger(options.skip_bad), list[str]()
    places = as_places(traces)
    name = public_names(places) if isinstance(places, list) else "the iterable"
    sources: list[Source] = []
    readings: dict[str, Reading] = {}
    files: Iterable[Iterable[tuple[str, Any]]]
    if isinstance(places, list):
        sources = find_sources(places, notes)
        if earlier:
            options = _following(options, sources, earlier)
        files = _files(sources, options, ledger, readings)
    else:
        files = [((f"{name}, item {number:,}", record) for number, record in enumerate(places, 1))]
    reader, numbers = RecordReader(ledger), itertools.count()
    by_file = [list(_records(file, reader, numbers, options, ledger, group_field)) for file in files]
    conversations, formats = Linker(ledger).assemble(by_file, options.unit)
    if not conversations:
        raise VocabsmithError(
            " ".join([f"{name}: holds no conversations.", *notes, *ledger.warnings(), "Give a trace."])
        )
    if len({one.requests[0].blocks is None for one in conversations}) > 1:
        raise VocabsmithError(f"{name}: mixes hash-only requests with ones that have text. Give them apart.")
    return Trace(name, conversations, formats, _sign(conversations), ledger, notes, sources, readings)


def _following(options: TraceOptions, sources: Sequence[Source], earlier: Mapping[str, Reading]) -> TraceOptions:
    """Fill in the options that were left open, from the first of these files that was read as a log before."""
    for sha256 in file_hashes(sources).values():
        reading = earlier.get(sha256)
        if reading is not None and reading.format == LOG:
            return TraceOptions(
                unit=options.unit or reading.unit,
                tenant_field=options.tenant_field or reading.tenant_field,
                encoding=options.encoding or reading.encoding,
                skip_bad=options.skip_bad,
            )
    return options


def is_trace(places: list[PathLike] | Iterator[Any], encoding: str | None) -> bool:
    """Whether the first record is a conversation or a request. Of several files, one of the first is enough."""
    ledger = Ledger(skip_bad=True)

    def opens_with_one(values: Iterable[tuple[str, Any]]) -> bool:
        records = _records(itertools.islice(values, 3), RecordReader(ledger), itertools.count(), TraceOptions(), ledger)
        return next(records, None) is not None

    if not isinstance(places, list):
        return opens_with_one(("", value) for value in places)
    for source in find_sources(places, [])[:20]:
        if source.size is None:  # A stream can be read only once, so its name must tell.
            return source.suffix in _SUFFIXES
        with open_content(source) as content:
            head = content.text_head(encoding).lstrip()
            likely = source.suffix in _SUFFIXES or head.startswith(b'{"')
            if likely and opens_with_one(_values(source, content, head, TraceOptions(), ledger)):
                return True
    return False


def _files(
    sources: Sequence[Source], options: TraceOptions, ledger: Ledger, readings: dict[str, Reading]
) -> Iterator[Iterator[tuple[str, Any]]]:
    total = None if any(source.size is None for source in sources) else sum(source.size or 0 for source in sources)
    with progress.task("Reading", total, "bytes") as advance:
        for source in sources:
            with open_content(source, advance) as content:
                head = content.text_head(options.encoding).lstrip()
                if source.found and source.suffix not in _SUFFIXES and not head.startswith(b"{"):
                    ledger.note("file", "not read, not being a trace", source.name)
                else:
                    readings[source.name] = Reading(
                        format=LOG,
                        unit=options.unit,
                        encoding=options.encoding and content.encoding(options.encoding),
                        tenant_field=options.tenant_field,
                    )
                    yield _values(source, content, head, options, ledger)


def _values(
    source: Source, content: Content, head: bytes, options: TraceOptions, ledger: Ledger
) -> Iterator[tuple[str, Any]]:
    if content.is_parquet():
        yield from ((f"{source.name}, row {number:,}", _without_nulls(row)) for number, row in read_parquet(content))
        return
    text = TextStream(source.name, content.text_blocks(options.encoding), ledger)
    by_line = source.suffix in (".jsonl", ".ndjson") or (source.suffix not in _SUFFIXES and head.startswith(b'{"'))
    values = read_json_lines(text) if by_line else read_json(text)
    # A file may be one conversation, as a bare list of its messages.
    for are_messages, group in itertools.groupby(
        values,
        lambda value: (
            isinstance(value[1], dict) and {"role", "content"} <= value[1].keys() and "messages" not in value[1]
        ),
    ):
        if are_messages and not by_line:
            numbers, messages = zip(*group, strict=True)
            yield text.place(numbers[0]), list(messages)
        else:
            yield from ((text.place(number), value) for number, value in group)


def _without_nulls(value: Any) -> Any:
    """Parquet gives every object the keys of all the others, as nulls."""
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _records(
    values: Iterable[tuple[str, Any]],
    reader: RecordReader,
    numbers: Iterator[int],
    options: TraceOptions,
    ledger: Ledger,
    group_field: str | None = None,
) -> Iterator[Record]:
    for place, value in values:
        try:
            record = reader.read(value, place)
            record.fields = _naming_fields(record.fields, options, group_field)
        except BadRecord as problem:
            ledger.bad(place, str(problem), "Mend the record")
            continue
        record.whole.number = next(numbers)
        if options.tenant_field:
            record.whole.tenant = repr((record.whole.tenant, record.fields[options.tenant_field]))
        yield record


def _naming_fields(fields: Mapping[str, Any], options: TraceOptions, group_field: str | None) -> dict[str, str]:
    found = {name: _field(fields, name) or _field(fields, f"metadata.{name}") for name in ("task", *CONVERSATION_IDS)}
    for name in filter(None, (options.tenant_field, group_field)):
        found[name] = found.get(name) or _field(fields, name)
        if not found[name]:
            raise BadRecord(f"has no field {name!r}")
    return {name: value for name, value in found.items() if value}


def _field(value: Any, dotted: str) -> str:
    for step in map(plain_name, dotted.split(".")):
        inner = parsed(value)
        value = {plain_name(key): one for key, one in inner.items()}.get(step) if isinstance(inner, Mapping) else None
    return "" if value is None else str(value)


def _sign(conversations: Sequence[Conversation]) -> str:
    whole = hashlib.sha256()
    for conversation in conversations:
        last = conversation.longest
        content = json.dumps([last.messages, last.tools, last.text, last.blocks])
        conversation.digest = hashlib.sha256(content.encode()).hexdigest()[:16]
        timing = [(one.length, one.time, one.tenant, one.number) for one in conversation.requests]
        whole.update(repr((conversation.digest, timing)).encode())
    return whole.hexdigest()

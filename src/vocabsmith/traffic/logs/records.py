"""Read the values of a log as records: detect each one's format, let it read, and keep the fields that name it."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import plain_name
from vocabsmith.traffic.logs.entries import LogEntry, open_entry
from vocabsmith.traffic.logs.files import PlacedValue
from vocabsmith.traffic.logs.formats import detect_format
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.linking import CONVERSATION_IDS
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.model import BadRecord, NoTraffic, Record
from vocabsmith.traffic.logs.pool import ValuePool

_USUAL_NAMING_FIELDS = ("task", *CONVERSATION_IDS)


class RecordReader:
    """Reads the files of one trace. Their records are numbered through, and share one copy of each message.

    A record that cannot be read, or that lacks `tenant_field` or `group_field`, goes to the ledger as a bad one.
    """

    def __init__(self, ledger: Ledger, *, tenant_field: str | None = None, group_field: str | None = None) -> None:
        self._ledger = ledger
        self._tenant_field = tenant_field
        self._required_fields = [name for name in (tenant_field, group_field) if name]
        self.pool = ValuePool(ledger)
        self._numbers = itertools.count()

    def read_file(self, values: Iterable[PlacedValue]) -> Iterator[Record]:
        """Yield the records of one file, in order."""
        for log_format, run in itertools.groupby(self._detected(values), key=operator.itemgetter(0)):
            for entry in log_format.gather(entry for _, entry in run):
                try:
                    yield self._read(entry, log_format)
                except NoTraffic as reason:
                    self._ledger.note("record", f"left out {reason}", entry.request.place)
                except BadRecord as problem:
                    self._report(entry.request.place, problem)

    def _detected(self, values: Iterable[PlacedValue]) -> Iterator[tuple[LogFormat, LogEntry]]:
        """Yield each value as an entry, with its format."""
        for place, value in values:
            try:
                entry = open_entry(value, place, self.pool, self._ledger)
                yield detect_format(entry), entry
            except BadRecord as problem:
                self._report(place, problem)

    def _read(self, entry: LogEntry, log_format: LogFormat) -> Record:
        """Have the format read an entry, and add what does not depend on the format."""
        record = log_format.read(entry)
        record.format_name = log_format.name
        record.fields = self._naming_fields(record.fields)
        record.request.number = next(self._numbers)
        if self._tenant_field:
            record.request.tenant = repr((record.request.tenant, record.fields[self._tenant_field]))
        return record

    def _naming_fields(self, fields: Mapping[str, Any]) -> dict[str, str]:
        """Return the fields that name a record's conversation, task, tenant or group. The rest need not be kept."""
        naming = {}
        for name in _USUAL_NAMING_FIELDS:
            text = _field_text(fields, name) or _field_text(fields, f"metadata.{name}")
            if text:
                naming[name] = text
        for name in self._required_fields:
            naming[name] = naming.get(name) or _field_text(fields, name)
            if not naming[name]:
                raise BadRecord(f"has no field {name!r}")
        return naming

    def _report(self, place: str, problem: BadRecord) -> None:
        self._ledger.bad_record(place, str(problem), problem.remedy)


def _field_text(fields: Mapping[str, Any], dotted_name: str) -> str:
    """Return the value of a field such as "metadata.user" as text, or "" if there is none. Case does not matter."""
    first, *steps = dotted_name.split(".")
    value = fields.get(plain_name(first))
    for step in steps:
        holder = parse_embedded_json(value)
        if not isinstance(holder, Mapping):
            return ""
        by_plain_name = {plain_name(key): inner for key, inner in holder.items()}
        value = by_plain_name.get(plain_name(step))
    return "" if value is None else str(value)

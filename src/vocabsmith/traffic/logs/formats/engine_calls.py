"""What the logs of serving engines have in common: a request is spread over lines, among those of other requests."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.model import REQUEST, BadRecord, NoTraffic, Record, Request

_CALL = "engine call"  # The key of a call in the fields of its entry.


@dataclass(slots=True)
class EngineCall:
    """A request, as far as the lines so far tell of it. Its prompt and its output are in the pool, so it is small."""

    request: Request
    fields: Mapping[str, Any] = field(default_factory=dict)  # Those that may name its conversation or its tenant.
    problem: tuple[type[BadRecord | NoTraffic], str] | None = None  # What `read_engine_call` is to raise.
    warnings: list[str] = field(default_factory=list)

    def set_prompt(self, entry: LogEntry, prompt: Any) -> None:
        """Keep a prompt of text or token ids."""
        try:
            self.request.plain = entry.plain_request(prompt).plain
        except BadRecord as problem:
            self.refuse(problem)

    def set_output(self, entry: LogEntry, output: Any) -> None:
        """Keep what the model wrote, as text or token ids."""
        if output:
            try:
                self.request.output = entry.plain_request(output).plain
            except BadRecord:
                self.refuse(BadRecord("has an output that is neither text nor token ids"))

    def refuse(self, problem: BadRecord | NoTraffic) -> None:
        """Keep the first problem. The exception itself would keep its line in memory."""
        self.problem = self.problem or (type(problem), str(problem))


def entries_of(calls: Iterable[EngineCall], like: LogEntry) -> Iterator[LogEntry]:
    """Yield an entry for each call, for `read_engine_call`."""
    for call in calls:
        fields = {**call.fields, _CALL: call}
        yield replace(like, fields=fields, outer=fields, body={}, response=None, request=call.request)


def read_engine_call(entry: LogEntry) -> Record:
    call: EngineCall = entry.fields[_CALL]
    if call.problem:
        kind, message = call.problem
        raise kind(message)
    for warning in call.warnings:
        entry.note("request", warning)
    return Record(fields=call.fields, request=call.request, unit=REQUEST)

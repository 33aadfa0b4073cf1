"""What the session logs of agents have in common: one conversation, whose calls need not share one list of messages.

A session may be rewound, summarised or handed to a subagent. It stays one conversation, so that a split never parts
it, and a text that only it has is not counted as that of several.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.model import CONVERSATION, BadRecord, Message, NoTraffic, Record, Request

LOST_PAST = "with a past that its file lacks, counted without it, so with too few prompt tokens"
SUMMARISED = "where an agent summarised its context: the log lacks the request for the summary, so that is not counted"
_LACKS = (
    "without {what}, which the log lacks: prompt tokens are too few, most of all the cached ones, "
    "and a saving is too large a share of them"
)


class _KnownCalls(set[Hashable]):
    """The calls that were read so far. A session that is resumed or forked copies them into its own file."""


@dataclass(frozen=True, slots=True)
class Thread:
    """The messages of a session up to some point. Threads that only go on from one another share one list."""

    shared: list[Message]
    length: int

    @classmethod
    def of(cls, messages: Sequence[Message] = ()) -> "Thread":
        return cls(list(messages), len(messages))

    @property
    def messages(self) -> list[Message]:
        return self.shared[: self.length]

    def plus(self, messages: Sequence[Message]) -> "Thread":
        """Return the thread with more messages. Only a second branch from the same point makes a copy."""
        if not messages:
            return self
        shared = self.shared if self.length == len(self.shared) else self.messages
        shared += messages
        return Thread(shared, len(shared))

    def call(self, request: Request, reply: Sequence[Message]) -> tuple[Request, "Thread"]:
        """Return a request whose prompt is this thread, and the thread that ends in its reply."""
        after = self.plus(reply)
        history = after.shared if reply else self.messages  # What is added later must not pass for its reply.
        return replace(request, history=history, length=self.length), after


@dataclass(kw_only=True)
class SessionRecord(Record):
    """A session, with each of its calls as a request of its own. Read as one request, it is the last call."""

    calls: list[Request]
    has_one_model: bool  # That which --map names.

    def requests(self) -> list[Request]:
        """Return the calls, with what the reader has set for the record as a whole."""
        whole = self.request
        calls = [replace(call, tenant=whole.tenant, number=whole.number) for call in self.calls]
        if self.has_one_model:
            for call in calls:
                call.model = whole.model
        return calls


def session_record(entry: LogEntry, calls: list[Request]) -> Record:
    """Return the record of a session that made these calls. They are put in order of time, if each has one."""
    if not calls:
        raise NoTraffic("as a session with no call to a model, or none of its own")
    if all(call.time is not None for call in calls):
        calls.sort(key=lambda call: call.time or 0)
    return SessionRecord(
        fields=entry.fields,
        request=replace(calls[-1]),
        unit=CONVERSATION,
        calls=calls,
        has_one_model="model" in entry.conversions.field_map,
    )


def joined(lines: list[LogEntry], fields: Mapping[str, Any]) -> LogEntry:
    """Return one entry for the lines of a session, which `lines_of` gives back. `fields` may name or group it."""
    return replace(lines[0], fields=fields, outer={"lines": lines})


def lines_of(entry: LogEntry) -> list[LogEntry]:
    lines: list[LogEntry] = entry.outer["lines"]
    return lines


def report_bad_line(line: LogEntry, problem: BadRecord) -> None:
    """Stop at one line of a session, or leave only that line out under --skip-bad."""
    line.ledger.bad_record(line.request.place, str(problem), "Mend the line")


def is_copy(entry: LogEntry, key: Hashable, place: str) -> bool:
    """Whether the trace has had a call with this key. If so the copy is counted, and if not the key is kept."""
    known = entry.state(_KnownCalls)
    if key in known:
        entry.ledger.note("call", "left out as a copy, such as a resumed or forked session holds", place)
        return True
    known.add(key)
    return False


def note_lack(entry: LogEntry, *, system_prompt: bool, tools: bool) -> None:
    """Warn that a session's requests had a system prompt or tools that the log does not have."""
    if system_prompt and tools:
        what = "its system prompt and its tools' definitions"
    elif system_prompt:
        what = "its system prompt"
    elif tools:
        what = "its tools' definitions"
    else:
        return
    entry.note("session", "counted " + _LACKS.format(what=what))

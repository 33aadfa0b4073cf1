"""Join OpenTelemetry's spans to their events, so that each call to a model is found once and whole."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from vocabsmith.common.spool import SpooledTexts
from vocabsmith.traffic.logs.formats.otlp import TelemetryItem

COMPLETIONS = ("text_completion", "completion", "atext_completion")
_LITELLM_CHATS = ("acompletion", "anthropic_messages", "responses", "aresponses")  # It names its own functions.
_GENERATING = ("chat", "generate_content", *COMPLETIONS, *_LITELLM_CHATS)
DETAILS = "gen_ai.client.inference.operation.details"
CHOICE = "gen_ai.choice"
ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
CONTENT_EVENTS = (DETAILS, CHOICE, "gen_ai.content.prompt", "gen_ai.content.completion", *ROLE_OF_EVENT)

_PROMPT_ATTRIBUTES = ("gen_ai.input.messages", "gen_ai.prompt")
_NO_SPAN = ""  # Stands for the id of a span, where events were written outside any.


@dataclass(slots=True)
class TracedCall:
    """A span with its events. Either may be missing."""

    place: str
    span: TelemetryItem | None = None
    events: list[TelemetryItem] = field(default_factory=list)

    @property
    def first(self) -> TelemetryItem:
        return self.span or self.events[0]

    def attributes(self) -> dict[str, Any]:
        """Return the attributes of the span, and those that only its events have."""
        attributes: dict[str, Any] = {}
        for event in self.events:
            if event.event_name not in (CHOICE, *ROLE_OF_EVENT):
                attributes |= event.attributes
                if event.event_name == DETAILS and isinstance(event.body, Mapping):
                    attributes |= event.body
        return attributes | (self.span.attributes if self.span else {})

    def is_generation(self) -> bool:
        """Whether a model was called for text. The span of an agent has messages too, and is no such call."""
        if self.span is None and self.first.event_name not in CONTENT_EVENTS:
            return False
        attributes = self.attributes()
        if operation := operation_in(attributes):
            return operation in _GENERATING
        return self.span is None or "gen_ai.request.model" in attributes or self.has_prompt()

    def has_prompt(self) -> bool:
        if any(event.event_name in ROLE_OF_EVENT for event in self.events):
            return True
        return any(key in _PROMPT_ATTRIBUTES or key.startswith("gen_ai.prompt.0.") for key in self.attributes())


def operation_in(attributes: Mapping[str, Any]) -> Any:
    return attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")


@dataclass(slots=True)
class JoinedSpans:
    """The ids of the spans whose calls a trace has had. Spans and events may each have a call whole, in two files."""

    with_span: set[str] = field(default_factory=set)
    from_events: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _OpenCall:
    """A call that may get more events, or its span."""

    call: TracedCall
    spooled: list[int] = field(default_factory=list)  # The numbers in the spool of its events.
    is_answered: bool = False


class CallJoiner:
    """Joins the items of one file. A span's events may come before it or after, and wait on disk."""

    def __init__(self, joined: JoinedSpans) -> None:
        self._joined = joined
        self._open: dict[str, _OpenCall] = {}  # By the id of the span.
        self._spool = SpooledTexts()

    def add(self, piece: TracedCall) -> Iterator[TracedCall]:
        """Take in one span or event, and yield the calls that are now whole."""
        span_id = piece.first.span_id or _NO_SPAN
        if not piece.is_generation() or (piece.span and span_id == _NO_SPAN):
            yield piece
            return
        if span_id in self._joined.with_span or (piece.span and span_id in self._joined.from_events):
            return
        # A call that has no span of its own writes its events in its caller's, where the next call's follow.
        is_new_call = piece.first.event_name in (DETAILS, *ROLE_OF_EVENT)
        if is_new_call and span_id in self._open and self._open[span_id].is_answered:
            yield self._close(span_id)

        known = self._open.setdefault(span_id, _OpenCall(TracedCall(piece.place)))
        if piece.span:
            known.call.span, known.call.events = piece.span, piece.events
            known.is_answered |= piece.has_prompt()
        else:
            event = piece.first
            known.spooled.append(len(self._spool))
            self._spool.append(json.dumps({name: getattr(event, name) for name in event.__slots__}, default=str))
            known.is_answered |= event.event_name in (DETAILS, CHOICE)
        if known.call.span and known.is_answered:
            yield self._close(span_id)

    def rest(self) -> Iterator[TracedCall]:
        """Yield the calls that still lack their span or their answer."""
        for span_id in list(self._open):
            yield self._close(span_id)

    def _close(self, span_id: str) -> TracedCall:
        known = self._open.pop(span_id)
        if known.call.span is None:
            self._joined.from_events.add(span_id)
        elif known.spooled or known.is_answered:
            self._joined.with_span.add(span_id)
        known.call.events += [TelemetryItem(**json.loads(self._spool[number])) for number in known.spooled]
        return known.call

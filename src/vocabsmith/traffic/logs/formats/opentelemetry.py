"""OpenTelemetry's spans and events for generative AI, in OTLP's JSON or as the SDKs print them.

{"name": "chat m", "attributes": {"gen_ai.operation.name": "chat", "gen_ai.input.messages": "[...]"}}

A call's messages are in the attributes of its span, or in one event with the same attributes, or in an event each.
"""

import functools
import json
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vocabsmith.common.spool import SpooledTexts
from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats import genai_messages, otlp
from vocabsmith.traffic.logs.formats.chat_shapes import (
    RawMessage,
    has_chat_or_prompt,
    label_in,
    note_left_out,
    object_in,
)
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.otlp import TelemetryItem
from vocabsmith.traffic.logs.formats.wrapped_calls import read_call
from vocabsmith.traffic.logs.messages import NoteLeftOut, parse_embedded_json, text_of
from vocabsmith.traffic.logs.model import BadRecord, LoggedUsage, NoTraffic, Record, Request
from vocabsmith.traffic.logs.pool import ValuePool
from vocabsmith.traffic.logs.times import time_in
from vocabsmith.traffic.logs.usage import token_count

_CHATS = ("chat", "generate_content")
_COMPLETIONS = ("text_completion", "completion")
_DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
_CONTENT_EVENTS = (_DETAILS, _CHOICE, "gen_ai.content.prompt", "gen_ai.content.completion", *_ROLE_OF_EVENT)
_PROMPT_ATTRIBUTES = ("gen_ai.input.messages", "gen_ai.prompt")
_CONTENT_ATTRIBUTES = (*_PROMPT_ATTRIBUTES, "gen_ai.output.messages", "gen_ai.completion")
_CALL = "call in spans and events"  # The key in an entry's fields of what `gather` found.

_NO_CONTENT = (
    "as a call whose messages were not captured; set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, "
    "and put spans and events in one file"
)
_NO_SYSTEM = "had no system prompt; if the instrumentation left one out, too few prompt and cached tokens are counted"
_NO_SPAN = "had events whose span is not in the file, so no model and no counts, and may have failed"
_NO_SCHEMA = "had tools with only a name, so too few prompt and cached tokens; capture their full definitions"
_DROPPED = (
    "had lost attributes to the SDK's limit, so too few tokens are counted; raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
)

# By trace: the ids of the spans that were read with their messages. A call may be logged as a span and as an event.
_READ_SPANS = weakref.WeakKeyDictionary[ValuePool, set[str]]()


@dataclass(slots=True)
class _LoggedCall:
    """A span with its events. Either may be missing."""

    place: str
    span: TelemetryItem | None = None
    events: list[TelemetryItem] = field(default_factory=list)


def recognizes(entry: LogEntry) -> bool:
    outer = entry.outer
    if any(key in outer for key in otlp.BATCH_KEYS):
        return True
    if ("attributes" not in outer and "resource" not in outer) or has_chat_or_prompt(entry):
        return False
    if any(key.startswith("gen_ai.") for key in otlp.plain_attributes(outer.get("attributes"))):
        return True
    if "context" in outer:
        return "kind" in outer and nested_value(outer, "context", "span_id") is not None
    return "observed_timestamp" in outer  # A log record.


def gather(entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """Yield an entry for each span, with its events. Those may come before it or after, and wait on disk."""
    waiting: dict[str, _LoggedCall] = {}
    spooled: dict[str, list[int]] = {}  # By span: the numbers in the spool of its events.
    answered: set[str] = set()  # The spans whose last event has come.
    spool = SpooledTexts()

    def with_events(span_id: str) -> _LoggedCall:
        call = waiting.pop(span_id)
        call.events += [TelemetryItem(**json.loads(spool[number])) for number in spooled.pop(span_id, ())]
        answered.discard(span_id)
        return call

    entry = None
    for entry in entries:
        read_spans = _READ_SPANS.setdefault(entry.pool, set())
        for call, item in _items_of(entry):
            span_id = item.span_id
            if span_id is None or not (item.event_name in _CONTENT_EVENTS or _is_model_call(item)):
                yield _entry_of(call, entry)
            elif span_id not in read_spans:
                known = waiting.setdefault(span_id, _LoggedCall(call.place))
                if call.span is None:
                    spooled.setdefault(span_id, []).append(len(spool))
                    spool.append(json.dumps({name: getattr(item, name) for name in item.__slots__}, default=str))
                else:
                    known.span, known.events = call.span, call.events
                if item.event_name in (_DETAILS, _CHOICE) or (call.span and _has_prompt(call)):
                    answered.add(span_id)
                if known.span and span_id in answered:
                    read_spans.add(span_id)
                    yield _entry_of(with_events(span_id), entry)
    for span_id in list(waiting):
        assert entry is not None
        if span_id in spooled:
            _READ_SPANS[entry.pool].add(span_id)
        yield _entry_of(with_events(span_id), entry)


def read(entry: LogEntry) -> Record:
    call: _LoggedCall = entry.fields[_CALL]
    attributes = _attributes(call)
    items = [call.span, *call.events] if call.span else call.events
    operation = _operation(attributes)
    if not _is_model_call(items[0]) and not (call.span is None and items[0].event_name in _CONTENT_EVENTS):
        raise NoTraffic("as a span or an event that is no call to a language model")
    if operation not in (None, *_CHATS, *_COMPLETIONS):
        raise NoTraffic("as a span or an event that is no call to a language model")
    if any(item.failed for item in items):
        raise NoTraffic("as a failed call")

    note = functools.partial(note_left_out, entry)
    messages, reply = _prompt(attributes, call, note), _reply(attributes, call, note)
    if not any(message.get("content") for message in messages):
        raise NoTraffic(_NO_CONTENT)
    tools = genai_messages.chat_tools(attributes.get("gen_ai.tool.definitions"), note)
    tools = tools or [*genai_messages.indexed_tools(attributes)]
    body: dict[str, Any] = {"messages": messages, "tools": tools}
    if operation in _COMPLETIONS and len(messages) == 1:
        texts = [text_of(message) for raw in (*messages, *reply) for message in entry.read_message(raw)]
        body = {"prompt": texts[0], "response": {"choices": [{"text": "".join(texts[1:])}]}}
    elif not any(message.get("role") in ("system", "developer") for message in messages):
        entry.note("request", _NO_SYSTEM)
    if tools and all(
        nested_value(tool, "function") == {"name": nested_value(tool, "function", "name")} for tool in tools
    ):
        entry.note("request", _NO_SCHEMA)
    if items[0].dropped_attributes:
        entry.note("request", _DROPPED)
    if call.span is None and not any(event.event_name == _DETAILS for event in call.events):
        entry.note("request", _NO_SPAN)

    record = read_call(
        entry,
        {**body, "reasoning_effort": label_in(attributes.get("gen_ai.request.reasoning_effort"))},
        reply=reply,
        time=time_in(items[0].time_field, items[0].time),
        model=attributes.get("gen_ai.request.model") or attributes.get("gen_ai.response.model"),
        usage=_usage(attributes),
    )
    ids = {"conversation_id": attributes.get("gen_ai.conversation.id"), "session_id": attributes.get("session.id")}
    record.fields = {**record.fields, **ids}
    return record


def _items_of(entry: LogEntry) -> Iterator[tuple[_LoggedCall, TelemetryItem]]:
    """Yield each span or log record of an entry, alone in a call."""
    is_batch = any(key in entry.outer for key in otlp.BATCH_KEYS)
    raw_items = otlp.items_in_batch(entry.outer) if is_batch else []
    for number, raw in enumerate(raw_items or [entry.outer], 1):
        place = entry.request.place
        if raw_items:
            place += f", item {number:,}"
        item = otlp.read_item(raw)
        if item.event_name is None:
            events = [event for event in otlp.events_in(raw) if event.event_name in _CONTENT_EVENTS]
            yield _LoggedCall(place, item, events), item
        else:
            yield _LoggedCall(place, None, [item]), item


def _entry_of(call: _LoggedCall, like: LogEntry) -> LogEntry:
    """Return an entry for a call. Its attributes are its fields, so that options can name them."""
    attributes = _attributes(call)
    fields = {**attributes, "attributes": attributes, _CALL: call}
    return replace(like, fields=fields, outer=fields, body={}, response=None, request=Request(call.place))


def _attributes(call: _LoggedCall) -> dict[str, Any]:
    """Return the attributes of a call's span, and those that only its events have."""
    attributes: dict[str, Any] = {}
    for event in call.events:
        if event.event_name not in (_CHOICE, *_ROLE_OF_EVENT):
            attributes |= event.attributes
            if event.event_name == _DETAILS and isinstance(event.body, Mapping):
                attributes |= event.body
    return attributes | (call.span.attributes if call.span else {})


def _operation(attributes: Mapping[str, Any]) -> Any:
    return attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")


def _is_model_call(item: TelemetryItem) -> bool:
    """Whether an item is the span of a call that generates text. That of an agent has messages too, and is none."""
    if item.event_name is not None:
        return False
    operation = _operation(item.attributes)
    if operation:
        return operation in (*_CHATS, *_COMPLETIONS)
    return "gen_ai.request.model" in item.attributes or _has_prompt(_LoggedCall("", item))


def _has_prompt(call: _LoggedCall) -> bool:
    if any(event.event_name in _ROLE_OF_EVENT for event in call.events):
        return True
    return any(key in _PROMPT_ATTRIBUTES or key.startswith("gen_ai.prompt.0.") for key in _attributes(call))


def _prompt(attributes: Mapping[str, Any], call: _LoggedCall, note: NoteLeftOut) -> list[RawMessage]:
    messages = (
        _messages_in(attributes, "gen_ai.input.messages", "user", note)
        or genai_messages.indexed_messages(attributes, "gen_ai.prompt.", usual_role="user")
        or _messages_in(attributes, "gen_ai.prompt", "user", note)
        or [_event_message(event) for event in call.events if event.event_name in _ROLE_OF_EVENT]
    )
    if not messages:
        return []
    system = genai_messages.system_messages(attributes.get("gen_ai.system_instructions"), note)
    return messages if messages[: len(system)] == system else system + messages  # Some instrumentations log both.


def _reply(attributes: Mapping[str, Any], call: _LoggedCall, note: NoteLeftOut) -> list[RawMessage]:
    """Return the first of the model's answers, if there is one."""
    choices = (
        _messages_in(attributes, "gen_ai.output.messages", "assistant", note)
        or genai_messages.indexed_messages(attributes, "gen_ai.completion.", usual_role="assistant")
        or _messages_in(attributes, "gen_ai.completion", "assistant", note)
        or [_event_message(event) for event in call.events if event.event_name == _CHOICE]
    )
    # OpenLLMetry has the reasoning as an answer of its own.
    answers = [choice for choice in choices if choice.get("role") != "thinking"]
    return [
        {**answer, "role": "assistant"} for answer in answers[:1] if answer.get("content") or answer.get("tool_calls")
    ]


def _messages_in(attributes: Mapping[str, Any], name: str, usual_role: str, note: NoteLeftOut) -> list[RawMessage]:
    """Return the messages in an attribute, which has them as a list, as JSON, or as the text of one."""
    logged = attributes.get(name)
    messages = parse_embedded_json(logged)
    if not messages:
        return []
    if isinstance(messages, str) and messages.lstrip().startswith("[{"):
        remedy = "Record it with a higher OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
        raise BadRecord(f"has a {name} that is cut short, or is no JSON", remedy=remedy)
    if isinstance(logged, str) and not (nested_value(messages, 0, "role") or nested_value(messages, "role")):
        if name.endswith(".messages") and not isinstance(messages, str):
            raise BadRecord("has a message without a role")
        return [{"role": usual_role, "content": logged}]
    return genai_messages.chat_messages(messages, note)


def _event_message(event: TelemetryItem) -> RawMessage:
    """Return the message of an event that has one. An event inside a span has no body, and uses its attributes."""
    logged = event.body or event.attributes.get("gen_ai.event.content") or event.attributes
    body = object_in(parse_embedded_json(logged), "body")
    if event.event_name == _CHOICE:
        body = object_in(parse_embedded_json(body.get("message")), "message")
    role = body.get("role") or _ROLE_OF_EVENT.get(event.event_name or "", "assistant")
    message = {"role": role, "content": body.get("content"), "tool_calls": body.get("tool_calls")}
    return {**message, "tool_call_id": body.get("id")} if role == "tool" else message


def _usage(attributes: Mapping[str, Any]) -> LoggedUsage | None:
    """Return a call's counts. By the conventions, the input's include those that were cached."""

    def count(*names: str) -> int | None:
        counts = (token_count(attributes.get(f"gen_ai.usage.{name}")) for name in names)
        return next((count for count in counts if count is not None), None)

    prompt = count("input_tokens", "prompt_tokens")
    cached = count("cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached", "cached_tokens")
    if prompt is not None and cached is not None and cached > prompt:  # Anthropic's own count, which leaves them out.
        prompt += cached + (count("cache_creation.input_tokens", "cache_creation_input_tokens") or 0)
    usage = LoggedUsage(prompt, cached, count("output_tokens", "completion_tokens"))
    return None if usage == LoggedUsage() else usage


FORMAT = LogFormat(name="opentelemetry", recognizes=recognizes, read=read, gather=gather)

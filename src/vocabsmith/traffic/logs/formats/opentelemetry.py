"""OpenTelemetry's spans and events for generative AI, in OTLP's JSON or as the SDKs print them.

{"name": "chat m", "attributes": {"gen_ai.operation.name": "chat", "gen_ai.input.messages": "[...]"}}

A call's messages are in the attributes of its span, or in one event with the same attributes, or in an event each.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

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
from vocabsmith.traffic.logs.formats.otel_calls import (
    CHOICE,
    COMPLETIONS,
    CONTENT_EVENTS,
    DETAILS,
    ROLE_OF_EVENT,
    CallJoiner,
    JoinedSpans,
    TracedCall,
    operation_in,
)
from vocabsmith.traffic.logs.formats.otlp import TelemetryItem
from vocabsmith.traffic.logs.formats.repeats import check_is_no_repeat
from vocabsmith.traffic.logs.formats.wrapped_calls import read_call
from vocabsmith.traffic.logs.messages import NoteLeftOut, parse_embedded_json, text_of
from vocabsmith.traffic.logs.model import BadRecord, LoggedUsage, NoTraffic, Record, Request
from vocabsmith.traffic.logs.times import time_in
from vocabsmith.traffic.logs.usage import token_count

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
    """Yield an entry for each span, with its events."""
    first = next(entries)
    joiner = CallJoiner(first.state(JoinedSpans))
    for entry in itertools.chain([first], entries):
        for piece in _pieces_of(entry):
            yield from (_entry_of(call, entry) for call in joiner.add(piece))
    yield from (_entry_of(call, first) for call in joiner.rest())


def read(entry: LogEntry) -> Record:
    call: TracedCall = entry.fields[_CALL]
    attributes = call.attributes()
    if not call.is_generation():
        raise NoTraffic("as a span or an event that is no call to a language model")
    if call.first.failed or any(event.failed for event in call.events):
        raise NoTraffic("as a failed call")

    note = functools.partial(note_left_out, entry)
    messages, reply = _prompt(attributes, call, note), _reply(attributes, call, note)
    if not any(message.get("content") for message in messages):
        raise NoTraffic(_NO_CONTENT)
    tools = genai_messages.chat_tools(attributes.get("gen_ai.tool.definitions"), note)
    tools = tools or [*genai_messages.indexed_tools(attributes)]
    body: dict[str, Any] = {"messages": messages, "tools": tools}
    if operation_in(attributes) in COMPLETIONS and len(messages) == 1:
        texts = [text_of(message) for raw in (*messages, *reply) for message in entry.read_message(raw)]
        body = {"prompt": texts[0], "response": {"choices": [{"text": "".join(texts[1:])}]}}
    elif not any(message.get("role") in ("system", "developer") for message in messages):
        entry.note("request", _NO_SYSTEM)
    if tools and all(
        nested_value(tool, "function") == {"name": nested_value(tool, "function", "name")} for tool in tools
    ):
        entry.note("request", _NO_SCHEMA)
    if call.first.dropped_attributes:
        entry.note("request", _DROPPED)
    if call.span is None and not any(event.event_name == DETAILS for event in call.events):
        entry.note("request", _NO_SPAN)

    record = read_call(
        entry,
        {**body, "reasoning_effort": label_in(attributes.get("gen_ai.request.reasoning_effort"))},
        reply=reply,
        time=time_in(call.first.time_field, call.first.time),
        model=attributes.get("gen_ai.request.model") or attributes.get("gen_ai.response.model"),
        usage=_usage(attributes),
    )
    check_is_no_repeat(entry, record.request, call_id=call.first.span_id, parent_id=call.first.parent_id)
    ids = {"conversation_id": attributes.get("gen_ai.conversation.id"), "session_id": attributes.get("session.id")}
    record.fields = {**record.fields, **ids}
    return record


def _pieces_of(entry: LogEntry) -> Iterator[TracedCall]:
    """Yield each span or log record of an entry, alone in a call."""
    is_batch = any(key in entry.outer for key in otlp.BATCH_KEYS)
    raw_items = otlp.items_in_batch(entry.outer) if is_batch else []
    for number, raw in enumerate(raw_items or [entry.outer], 1):
        place = entry.request.place
        if raw_items:
            place += f", item {number:,}"
        item = otlp.read_item(raw)
        if item.event_name is None:
            yield TracedCall(
                place, item, [event for event in otlp.events_in(raw) if event.event_name in CONTENT_EVENTS]
            )
        else:
            yield TracedCall(place, None, [item])


def _entry_of(call: TracedCall, like: LogEntry) -> LogEntry:
    """Return an entry for a call. Its attributes are its fields, so that options can name them."""
    attributes = call.attributes()
    fields = {**attributes, "attributes": attributes, _CALL: call}
    return replace(like, fields=fields, outer=fields, body={}, response=None, request=Request(call.place))


def _prompt(attributes: Mapping[str, Any], call: TracedCall, note: NoteLeftOut) -> list[RawMessage]:
    messages = (
        _messages_in(attributes, "gen_ai.input.messages", "user", note)
        or genai_messages.indexed_messages(attributes, "gen_ai.prompt.", usual_role="user")
        or _messages_in(attributes, "gen_ai.prompt", "user", note)
        or [_event_message(event) for event in call.events if event.event_name in ROLE_OF_EVENT]
    )
    if not messages:
        return []
    system = genai_messages.system_messages(attributes.get("gen_ai.system_instructions"), note)
    return messages if messages[: len(system)] == system else system + messages  # Some instrumentations log both.


def _reply(attributes: Mapping[str, Any], call: TracedCall, note: NoteLeftOut) -> list[RawMessage]:
    """Return the first of the model's answers, if there is one."""
    choices = (
        _messages_in(attributes, "gen_ai.output.messages", "assistant", note)
        or genai_messages.indexed_messages(attributes, "gen_ai.completion.", usual_role="assistant")
        or _messages_in(attributes, "gen_ai.completion", "assistant", note)
        or [_event_message(event) for event in call.events if event.event_name == CHOICE]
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
    if event.event_name == CHOICE:
        body = object_in(parse_embedded_json(body.get("message")), "message")
    role = body.get("role") or ROLE_OF_EVENT.get(event.event_name or "", "assistant")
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

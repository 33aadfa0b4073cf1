"""Requests to OpenAI's Responses API, bare or inside a batch file or a gateway's log.

{"instructions": "Be brief.", "input": [{"role": "user", "content": "Depth?"}], "response": {"output": [...]}}
"""

import functools
import json
from collections.abc import Iterator, Mapping
from typing import Any

from vocabsmith.common.spool import Spool
from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.chat_shapes import (
    forced_tool,
    has_chat_or_prompt,
    label_in,
    note_left_out,
    objects_in,
    request_record,
    stored_messages,
)
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.responses_items import chat_messages, chat_tools
from vocabsmith.traffic.logs.formats.served import route_of
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.model import Message, NoTraffic, Record
from vocabsmith.traffic.logs.times import time_of
from vocabsmith.traffic.logs.usage import read_usage

__all__ = ["FORMAT", "chat_messages", "chat_tools"]

# Requests for embeddings, moderation and speech have a string as `input` too, and so have many data sets.
_OWN_FIELDS = ("instructions", "previous_response_id", "max_output_tokens", "tools", "store", "temperature", "stream")
_OTHERS_FIELDS = ("encoding_format", "dimensions", "voice", "instruction")
_OTHERS_MODELS = ("embed", "moderation")
# A response stands in the last event of a stream, or alone.
_RESPONSE_ROUTES: tuple[tuple[str | int, ...], ...] = ((-1, "response"), ("response",), ())

_LOST_PAST = (
    "that went on from a response that the log lacks, counted without that past, so with too few prompt tokens; "
    "log each response beside its request"
)
_STORED_PROMPT = "that used a prompt stored on the server, counted without its text, so with too few prompt tokens"
_MAYBE_EMBEDDING = (
    "with only a `model` and an `input`, read as a chat, though a request for an embedding looks the same"
)


class _ServerState:
    """What the server kept of earlier responses. A request may name such a thing, and not repeat it."""

    def __init__(self) -> None:
        # By the id of a response or a conversation: the messages up to its end, without the instructions.
        self.pasts: dict[str, list[Message]] = {}
        self._spool = Spool()
        self._item_spans: dict[str, tuple[int, int]] = {}

    def keep_items(self, items: list[Mapping[str, Any]]) -> None:
        for item in items:
            if label_in(item.get("id")):
                data = json.dumps(item, default=str).encode()
                self._item_spans[item["id"]] = (self._spool.append(data), len(data))

    def resolved(self, item: Mapping[str, Any]) -> Any:
        """Return the item that a reference names, if it is known. Any other item comes back as it is."""
        if item.get("type") != "item_reference" and item.keys() != {"id"}:
            return item
        span = self._item_spans.get(label_in(item.get("id")) or "")
        return {"type": "item_reference"} if span is None else json.loads(self._spool.read(*span))


def recognizes(entry: LogEntry) -> bool:
    fields = entry.fields
    if ("input" not in fields and "previous_response_id" not in fields) or has_chat_or_prompt(entry):
        return False
    items = parse_embedded_json(fields.get("input"))
    if _is_items(items) or _names_the_api(entry):
        return True
    if not isinstance(fields.get("input"), str) or "url" in fields or any(name in fields for name in _OTHERS_FIELDS):
        return False
    if nested_value(items, "messages"):  # Some tool's record of a chat request.
        return False
    model = label_in(fields.get("model"))
    if model is None:
        return "instructions" in fields and "output" not in fields
    return not any(word in model.lower() for word in _OTHERS_MODELS)


def gather(entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """Yield each entry after that of the response that it goes on from, since a log may have the newest first."""
    waiting: dict[str, list[LogEntry]] = {}  # By the id of the response that they wait for.
    given: set[str | None] = set()  # The ids of the responses that were yielded.

    def with_followers(first: LogEntry) -> Iterator[LogEntry]:
        stack = [first]
        while stack:
            entry = stack.pop()
            yield entry
            given.add(_response_id(entry))
            stack += reversed(waiting.pop(_response_id(entry) or "", []))

    for entry in entries:
        previous = label_in(entry.fields.get("previous_response_id"))
        is_known = previous in given or previous in entry.state(_ServerState).pasts
        if previous and _response_id(entry) and not is_known:
            waiting.setdefault(previous, []).append(entry)
        else:
            yield from with_followers(entry)
    # What is left goes on from responses that the log lacks. Each such chain is still read from its start.
    waiting_ids = {_response_id(entry) for group in waiting.values() for entry in group}
    for previous in sorted(waiting, key=waiting_ids.__contains__):
        for entry in waiting.pop(previous, []):
            yield from with_followers(entry)


def read(entry: LogEntry) -> Record:
    fields, state = entry.fields, entry.state(_ServerState)
    note = functools.partial(note_left_out, entry)
    response = _response_of(entry)
    if (response or entry.outer).get("error") or response.get("status") == "failed":
        raise NoTraffic("as a failed call")
    if entry.response and "output" not in response:
        entry.note("response", "with no `output`, so its reply is not read")

    items = parse_embedded_json(fields.get("input"))
    if isinstance(fields.get("input"), str) and not _is_items(items):
        items = fields["input"]
        if not response and not _names_the_api(entry) and not any(name in fields for name in _OWN_FIELDS):
            entry.note("request", _MAYBE_EMBEDDING)
    else:
        items = [state.resolved(item) for item in objects_in(items, "input")]
    if isinstance(fields.get("prompt"), Mapping):
        entry.note("request", _STORED_PROMPT)

    conversation_id = label_in(fields.get("conversation")) or label_in(nested_value(fields, "conversation", "id"))
    sent = _past(entry, conversation_id) + stored_messages(entry, chat_messages(items, note))
    output = objects_in(response.get("output"), "output")
    reply = stored_messages(entry, chat_messages(output, note))
    record = request_record(
        entry,
        _instructions(entry) + sent,
        tools=chat_tools(parse_embedded_json(fields.get("tools")), note),
        reply=reply,
        settings=_settings(fields),
    )

    if record.request.time is None:
        record.request.time = time_of(response)
    record.request.usage = read_usage(response.get("usage")) or record.request.usage
    record.request.model = record.request.model or label_in(response.get("model"))
    if conversation_id:
        record.fields = {"conversation_id": conversation_id, **fields}
        if not response:
            entry.note("request", _LOST_PAST)
    if fields.get("store") is not False:
        state.keep_items(output)
        past = sent + reply
        state.pasts |= {name: past for name in (_response_id(entry), conversation_id) if name}
    return record


def _is_items(value: Any) -> bool:
    first = nested_value(value, 0) if isinstance(value, list) else None
    if not isinstance(first, Mapping):
        return False
    item_type = label_in(first.get("type")) or ""
    return "role" in first or "call_id" in first or item_type in ("message", "reasoning", "item_reference")


def _names_the_api(entry: LogEntry) -> bool:
    is_response = _response_of(entry).get("object") == "response"
    return route_of(entry).endswith("/responses") or is_response or "previous_response_id" in entry.fields


def _response_of(entry: LogEntry) -> Mapping[str, Any]:
    """Return the response, if any: under `response`, or merged with the request."""
    for route in _RESPONSE_ROUTES:
        response = nested_value(entry.response, *route)
        if isinstance(response, Mapping):
            return response
    if isinstance(entry.response, str) and entry.response:
        return {"output": [{"role": "assistant", "content": entry.response}]}
    output = parse_embedded_json(entry.outer.get("output"))
    if _is_items(output) or entry.outer.get("object") == "response":
        return {**entry.outer, "output": output}
    if isinstance(output, str) and output:
        return {"output": [{"role": "assistant", "content": output}]}
    return {}


def _response_id(entry: LogEntry) -> str | None:
    return label_in(_response_of(entry).get("id"))


def _past(entry: LogEntry, conversation_id: str | None) -> list[Message]:
    """Return the messages that the server puts before a request's own."""
    pasts = entry.state(_ServerState).pasts
    previous = label_in(entry.fields.get("previous_response_id"))
    if previous and previous not in pasts:
        entry.note("request", _LOST_PAST)
    return pasts.get(previous or conversation_id or "", [])


def _instructions(entry: LogEntry) -> list[Message]:
    instructions = entry.fields.get("instructions")
    if not instructions:
        return []
    if isinstance(instructions, str):
        return entry.read_message({"role": "system", "content": instructions})
    items = objects_in(instructions, "instructions")
    return stored_messages(entry, chat_messages(items, functools.partial(note_left_out, entry)))


def _settings(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields by which an engine may render the prompt otherwise, as a chat request has them."""
    settings = {"reasoning_effort": label_in(nested_value(parse_embedded_json(fields.get("reasoning")), "effort"))}
    name = label_in(nested_value(fields, "tool_choice", "name"))
    return {**settings, "tool_choice": forced_tool(name) if name else None}


FORMAT = LogFormat(name="openai-responses", recognizes=recognizes, read=read, gather=gather)

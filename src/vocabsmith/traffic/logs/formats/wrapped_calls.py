"""What the logs of gateways and tracing tools have in common: each entry wraps one call to some provider's API."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value, open_entry, plain_keys
from vocabsmith.traffic.logs.formats import gemini, openai_responses, plain_prompt
from vocabsmith.traffic.logs.formats.chat_shapes import RawMessage, label_in, stored_messages
from vocabsmith.traffic.logs.formats.message_list import read_message_list
from vocabsmith.traffic.logs.model import REQUEST, BadRecord, LoggedUsage, Message, Record, Request
from vocabsmith.traffic.logs.pool import StoredMessage

PROMPT_KEYS = ("messages", "contents", "input", "prompt")  # Those of chat, Gemini, Responses and completions.
NOT_GENERATION = "as an embedding or another call that generates no text"

_TEMPLATE_TOKENS = 500  # More than a template adds to a prompt without tools.
_NO_TOOLS = "had tool calls but no tool definitions, which the log leaves out, so too few prompt and cached tokens"
_PART_MISSING = (
    "had more prompt tokens by the server's count than the log has bytes, so it lacks a part, such as the "
    "system prompt, the tools, earlier turns or an image, and our counts are too low"
)


def page_of(entry: LogEntry) -> list[Any]:
    """Return the items of an entry that is a page of an API's answer, `{"data": [...]}`, or a bare list."""
    outer = entry.outer
    items = outer.get("messages") if outer.get("trajectory") is True else outer.get("data")
    return items if isinstance(items, list) else []


def first_on_page(entry: LogEntry) -> Mapping[str, Any]:
    """Return the fields of a page's first item, or none if the entry is no page."""
    first = nested_value(page_of(entry), 0)
    return plain_keys(first) if isinstance(first, Mapping) else {}


def entries_for(entry: LogEntry, items: Sequence[Any], noun: str) -> Iterator[LogEntry]:
    """Yield an entry for each item that another holds, with a place such as "a.jsonl, line 3, span 2"."""
    for number, item in enumerate(items, 1):
        fields = plain_keys(item) if isinstance(item, Mapping) else {}
        place = f"{entry.request.place}, {noun} {number:,}"
        yield replace(entry, fields=fields, outer=fields, body={}, response=None, request=Request(place))


def read_call(
    entry: LogEntry,
    body: Mapping[str, Any],
    *,
    reply: Sequence[RawMessage] = (),
    time: float | None,
    model: Any,
    usage: LoggedUsage | None,
) -> Record:
    """Read the body of a request, in whichever API it is. It may have that API's `response` in it.

    `reply` is for a body that has none. The time, the model and the counts are the log's, and come before the body's.
    """
    field_map = entry.conversions.field_map
    mapped = {name: field_map.find(name, entry.fields) for name in ("system", "tools") if name in field_map}
    inner = open_entry({**body, **mapped}, entry.request.place, entry.pool, entry.ledger)
    inner.conversions = entry.conversions
    record = _read_body(inner)
    record.unit = REQUEST
    record.turns = ()
    record.fields = {**record.fields, **entry.fields}

    request = record.request
    request.time = time
    request.usage = usage or request.usage
    if label_in(model):
        request.model = entry.intern(model)
    if request.plain is None:
        if reply and request.reply is None:
            request.history = [*request.history, *stored_messages(entry, reply)]
        _note_what_is_missing(entry, request)
    return record


def _read_body(body: LogEntry) -> Record:
    fields = body.fields
    if "messages" in fields:
        if not isinstance(fields["messages"], list):
            raise BadRecord("has messages that are not a list")
        return read_message_list(body, fields["messages"])
    if "contents" in fields:
        return gemini.read(body)
    if "input" in fields:
        return openai_responses.read(body)
    prompts = list(plain_prompt.gather(iter([body])))
    if len(prompts) > 1:
        raise BadRecord("has a batch of prompts", remedy="Give each prompt a record of its own")
    return plain_prompt.read(prompts[0])


def _note_what_is_missing(entry: LogEntry, request: Request) -> None:
    """Warn where a request shows that it was sent with more than the log has."""
    if request.tools:
        return
    counted = request.usage.prompt_tokens if request.usage else None
    if any(message["role"] == "tool" for message in request.messages) or "tool_calls" in (request.reply or ()):
        entry.note("request", _NO_TOOLS)
    elif counted and counted > _TEMPLATE_TOKENS + sum(map(_size, request.messages)):  # A token has a byte at least.
        entry.note("request", _PART_MISSING)


def _size(message: Message) -> int:
    return message.size if isinstance(message, StoredMessage) else len(str(message))

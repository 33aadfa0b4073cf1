"""Build messages, tools and records in OpenAI's chat format, for the log formats that have a shape of their own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from vocabsmith.traffic.logs.entries import MESSAGE_LIST_KEYS, LogEntry
from vocabsmith.traffic.logs.formats.served import check_was_served
from vocabsmith.traffic.logs.messages import note_part_left_out, parse_embedded_json, read_tools
from vocabsmith.traffic.logs.model import REQUEST, BadRecord, LoggedTurn, Message, Record

RawMessage = dict[str, Any]  # In OpenAI's chat format, as a log might have it. `LogEntry.read_message` checks it.


def has_chat_or_prompt(entry: LogEntry) -> bool:
    """Whether an entry has a list of messages or a prompt, which a more general format reads."""
    fields = entry.fields
    if isinstance(fields.get("prompt"), str | list):
        return True
    return any(isinstance(parse_embedded_json(fields.get(key)), list) for key in MESSAGE_LIST_KEYS)


def objects_in(value: Any, name: str) -> list[Mapping[str, Any]]:
    """Return the objects of a field that is a list of them, a single one, or missing. `name` is for the error."""
    if value is None:
        return []
    if isinstance(value, Mapping):
        return [value]
    if isinstance(value, list) and all(isinstance(inner, Mapping) for inner in value):
        return value
    raise BadRecord(f"has `{name}` that is not a list of objects")


def object_in(value: Any, name: str) -> Mapping[str, Any]:
    """Return a field that must be an object, or an empty one if the field is missing."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise BadRecord(f"has `{name}` that is not an object")
    return value


def string_in(value: Any, name: str) -> str:
    """Return a field that must be a string, or "" if it is missing."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise BadRecord(f"has `{name}` that is not a string")
    return value


def label_in(value: Any) -> str | None:
    """Return an id, a type or a model's name, or None if the value is no such thing."""
    return value if isinstance(value, str) and value else None


def text_content(texts: Sequence[str]) -> str | list[dict[str, str]]:
    """Return a message's content: a string, or parts if there are several texts."""
    if len(texts) > 1:
        return [{"type": "text", "text": text} for text in texts]
    return "".join(texts)


def tool_call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    return {"id": label_in(call_id), "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_result(call_id: Any, content: Any) -> RawMessage:
    return {"role": "tool", "tool_call_id": label_in(call_id), "content": content}


def function_tool(name: Any, description: Any, parameters: Any) -> dict[str, Any]:
    """Return a tool's definition, without the fields that it lacks."""
    if not isinstance(name, str):
        raise BadRecord("has a tool without a name")
    function = {"name": name, "description": description, "parameters": parse_embedded_json(parameters)}
    return {"type": "function", "function": {key: value for key, value in function.items() if value is not None}}


def forced_tool(name: Any) -> dict[str, Any]:
    """Return the `tool_choice` that makes a model call one tool."""
    return {"type": "function", "function": {"name": name}}


class SortedBlocks:
    """The blocks of one logged message, sorted by where OpenAI's chat format has them."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.thoughts: list[str] = []
        self.tool_calls: list[dict[str, Any]] = []
        self.tool_results: list[RawMessage] = []

    def messages(self, role: str) -> list[RawMessage]:
        """Return a message for each tool result, and then one for the rest, if there is any."""
        message: RawMessage = {"role": role}
        if self.texts:
            message["content"] = text_content(self.texts)
        if any(self.thoughts):
            message["reasoning_content"] = "".join(self.thoughts)
        if self.tool_calls:
            message["tool_calls"] = self.tool_calls
        if len(message) == 1:
            return self.tool_results
        return [*self.tool_results, message]


def note_left_out(entry: LogEntry, part_type: str) -> None:
    note_part_left_out(part_type, entry.note)


def stored_messages(entry: LogEntry, raw_messages: Iterable[RawMessage]) -> list[Message]:
    """Check some messages, and return the trace's copy of each."""
    return [message for raw in raw_messages for message in entry.read_message(raw)]


def stored_tools(entry: LogEntry, raw_tools: Any) -> list[Any] | None:
    """Check a list of tools, and return the trace's copy of it, or None if it is empty."""
    tools = read_tools(raw_tools)
    return entry.intern(tools) if tools else None


def request_record(
    entry: LogEntry,
    prompt: list[Message],
    *,
    tools: list[dict[str, Any]],
    reply: list[Message],
    settings: Mapping[str, Any],
) -> Record:
    """Return the record of one call to an API. Of `settings`, those that are None are left out.

    A prompt that ends in the model's own message and got no reply may be a whole conversation, as in a file for tuning.
    """
    if not prompt:
        raise BadRecord("has no messages")
    if not reply:
        check_was_served(entry)
    request = replace(entry.request, history=prompt + reply, length=len(prompt), tools=stored_tools(entry, tools))
    given = {name: value for name, value in settings.items() if value is not None}
    if given:
        request.settings = entry.intern({**(request.settings or {}), **given})
    turns = [
        LoggedTurn(index, None) for index, message in enumerate(prompt) if index and message["role"] == "assistant"
    ]
    record = Record(fields=entry.fields, request=request, turns=turns)
    if not record.ends_in_reply:
        record.unit = REQUEST
    return record

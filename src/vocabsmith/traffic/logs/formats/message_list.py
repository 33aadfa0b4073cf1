"""What the formats that hold a list of chat messages have in common. They differ in the key of that list."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value, plain_keys
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.messages import has_anthropic_parts, parse_embedded_json, read_tools, text_of
from vocabsmith.traffic.logs.model import ANTHROPIC, CONVERSATION, REQUEST, BadRecord, LoggedTurn, Message, Record
from vocabsmith.traffic.logs.times import time_of
from vocabsmith.traffic.logs.usage import read_usage

# Fields that give away what an entry is: a single request to a server, or a finished conversation.
_SAMPLING_FIELDS = ("max_tokens", "max_completion_tokens", "temperature", "stream", "top_p")
_CONVERSATION_FIELDS = ("calls", "trajectory", "trajectory_format", "history", "conversations")


def message_list_format(*, name: str, key: str) -> LogFormat:
    """Return the format of entries that have a list of messages under `key`, perhaps as JSON in a string."""

    def recognizes(entry: LogEntry) -> bool:
        return isinstance(parse_embedded_json(entry.fields.get(key)), list)

    def read(entry: LogEntry) -> Record:
        return read_message_list(entry, parse_embedded_json(entry.fields[key]))

    return LogFormat(name=name, recognizes=recognizes, read=read)


def read_message_list(entry: LogEntry, raw_messages: list[Any]) -> Record:
    """Read some messages, with the system prompt, the tools and the response that the entry has beside them."""
    history, turns = _read_history(entry, raw_messages)
    request = replace(entry.request, history=history, length=len(history), tools=_read_entry_tools(entry))
    if _is_anthropic(entry, raw_messages):
        request.api = ANTHROPIC
    record = Record(fields=entry.fields, request=request, turns=turns)
    if raw_reply := _reply_in(entry.response):
        reply = entry.read_message(raw_reply)
        if not record.ends_in_reply or _follows_a_prefill(entry, history[-1], reply[-1]):
            request.history = [*history, *reply]
    record.unit = _evident_unit(entry, record)
    return record


def _read_history(entry: LogEntry, raw_messages: list[Any]) -> tuple[list[Message], list[LoggedTurn]]:
    """Return the messages in OpenAI's format, and a turn for each of them that the model wrote."""
    if not raw_messages:
        raise BadRecord("has no messages")
    history: list[Message] = []
    system = entry.fields.get("system")  # Anthropic and ShareGPT keep it outside the list.
    if system and isinstance(system, str | list):
        history += entry.read_message({"role": "system", "content": system})

    calls = _logged_calls(entry)
    turns = []
    for index, raw in enumerate(raw_messages):
        if isinstance(raw, Mapping):
            raw = plain_keys(raw)
        messages = entry.read_message(raw)
        # SWE-agent's prompt may open with a worked example, whose replies were no calls.
        if history and messages[-1]["role"] == "assistant" and not raw.get("is_demo"):
            extra = raw.get("extra")  # mini-swe-agent keeps the server's response there.
            response = nested_value(extra, "response")
            call = calls.get(str(index))
            usage = read_usage(call) or read_usage(nested_value(response, "usage"))
            turns.append(LoggedTurn(len(history), time_of(call, raw, extra, response), usage))
        history += messages
    return history, turns


def _is_anthropic(entry: LogEntry, raw_messages: list[Any]) -> bool:
    """Whether an entry has anything that a request to Anthropic's Messages API has, and one to OpenAI's has not."""
    fields = entry.fields
    if "system" in fields and ("max_tokens" in fields or isinstance(fields["system"], list)):
        return True
    if any(name in fields for name in ("anthropic_version", "stop_sequences")):
        return True
    if any(str(fields.get(name)).partition("?")[0].endswith("/v1/messages") for name in ("url", "path", "endpoint")):
        return True
    if nested_value(fields, "tools", 0, "input_schema") or nested_value(entry.response, "stop_reason"):
        return True
    return any(map(has_anthropic_parts, raw_messages))


def _follows_a_prefill(entry: LogEntry, last: Message, reply: Message) -> bool:
    """Whether a server's response goes on from the assistant's last message, and is not that message logged twice."""
    if isinstance(entry.response, str) or "tool_calls" in last:
        return False
    return not text_of(last).strip().endswith(text_of(reply).strip()) or "tool_calls" in reply


def _logged_calls(entry: LogEntry) -> dict[str, Mapping[str, Any]]:
    """Return each reply's call by its index as a string, from `"calls": [{"message": 1, "time": ...}]`."""
    calls = parse_embedded_json(entry.fields.get("calls"))
    if not isinstance(calls, list):
        return {}
    return {str(call.get("message")): call for call in calls if isinstance(call, Mapping)}


def _read_entry_tools(entry: LogEntry) -> list[Any] | None:
    """Return the entry's tools. `functions` is OpenAI's older word, and OpenHands logs them under `kwargs`."""
    fields = entry.fields
    tools = read_tools(fields.get("tools") or fields.get("functions") or nested_value(fields.get("kwargs"), "tools"))
    return entry.intern(tools) if tools else None


def _reply_in(response: Any) -> Mapping[str, Any] | None:
    """Return the model's message in a logged response: a string, OpenAI's, Anthropic's, or one wrapped as `body`."""
    if isinstance(response, str) and response:
        return {"role": "assistant", "content": response}
    for body in (response, nested_value(response, "body")):
        message = nested_value(body, "choices", 0, "message") or body
        if nested_value(message, "content") or nested_value(message, "tool_calls"):
            return {**message, "role": "assistant"}
    return None


def _evident_unit(entry: LogEntry, record: Record) -> str | None:
    """Return what the entry's own fields show it to be, or None if only the rest of the log can tell."""
    fields = entry.fields
    if not entry.body and any(name in fields for name in _CONVERSATION_FIELDS):
        return CONVERSATION
    if "messages" in entry.body or "request_id" in fields or not record.request.opens_a_turn:
        return REQUEST
    was_sent = entry.response or any(name in fields for name in _SAMPLING_FIELDS)
    if was_sent and not record.ends_in_reply:
        return REQUEST
    return None

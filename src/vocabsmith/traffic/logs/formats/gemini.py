"""Requests to Gemini's `generateContent`, bare, in a batch file, or as Vertex AI logs them.

{"request": {"contents": [{"role": "user", "parts": [{"text": "Depth?"}]}]}, "response": {"candidates": [...]}}
"""

import functools
from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value, plain_keys
from vocabsmith.traffic.logs.formats.chat_shapes import (
    RawMessage,
    forced_tool,
    has_chat_or_prompt,
    label_in,
    note_left_out,
    object_in,
    objects_in,
    request_record,
    stored_messages,
)
from vocabsmith.traffic.logs.formats.gemini_contents import camel_keys, chat_messages, chat_tools
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.message_list import note_unread_response
from vocabsmith.traffic.logs.messages import NoteLeftOut, parse_embedded_json
from vocabsmith.traffic.logs.model import LoggedUsage, NoTraffic, Record
from vocabsmith.traffic.logs.times import time_in
from vocabsmith.traffic.logs.usage import token_count

__all__ = ["FORMAT", "chat_messages", "chat_tools", "read_usage_metadata"]

# A document of a corpus may have a string as `contents` too.
_OWN_FIELDS = ("model", "config", "generationconfig", "generation_config", "systeminstruction", "system_instruction")
_GOOD_STATUSES = ("200", "ok", "success", "succeeded", "completed")
_TOOL_CHOICES = {"AUTO": "auto", "ANY": "required", "NONE": "none"}
_CACHED_CONTENT = (
    "that used a `cachedContent`, counted without its text, which the log lacks, "
    "so with too few prompt tokens and too few cached ones"
)


def recognizes(entry: LogEntry) -> bool:
    if "contents" not in entry.fields and "full_request" not in entry.fields:
        return False
    fields = _request_fields(entry)
    if "contents" not in fields or has_chat_or_prompt(entry):
        return False
    contents = parse_embedded_json(fields["contents"])
    first = nested_value(contents, 0) if isinstance(contents, list) else contents
    return (isinstance(first, Mapping) and "parts" in first) or any(name in fields for name in _OWN_FIELDS)


def read(entry: LogEntry) -> Record:
    fields = _request_fields(entry)
    config = parse_embedded_json(fields.get("config"))  # Where Google's client takes all but the contents.
    if isinstance(config, Mapping):
        fields = {**plain_keys(config), **fields}
    fields = {name.replace("_", ""): value for name, value in fields.items()}
    chunks = _response_chunks(entry)
    if any(chunk.get("error") for chunk in chunks) or (not chunks and _has_error(entry)):
        raise NoTraffic("as a failed call")
    if fields.get("cachedcontent"):
        entry.note("request", _CACHED_CONTENT)
    if chunks and not any("candidates" in chunk for chunk in chunks):
        note_unread_response(entry)

    note = functools.partial(note_left_out, entry)
    instruction = _parsed(fields.get("systeminstruction"))
    prompt = chat_messages(_parsed(fields["contents"]), note, system_instruction=instruction)
    record = request_record(
        entry,
        stored_messages(entry, prompt),
        tools=chat_tools(parse_embedded_json(fields.get("tools")), note),
        reply=stored_messages(entry, _reply(chunks, note)),
        settings={
            "tool_choice": _tool_choice(fields.get("toolconfig")),
            "reasoning_effort": _thinking_level(fields.get("generationconfig") or config),
        },
    )

    request = record.request
    last = chunks[-1] if chunks else {}
    request.usage = read_usage_metadata(last.get("usageMetadata")) or request.usage
    model = label_in(fields.get("model")) or label_in(last.get("modelVersion"))
    if model:
        request.model = entry.intern(model.rpartition("models/")[2])  # As in "publishers/google/models/gemini-pro".
    if request.time is None:
        times = {"createTime": last.get("createTime")}
        times |= {name: entry.fields.get(name) for name in ("logging_time", "processed_time")}
        request.time = next((time_in(name, value) for name, value in times.items() if value), None)
    return record


def read_usage_metadata(raw: Any) -> LoggedUsage | None:
    """Read a response's `usageMetadata`. Its prompt count has the cached tokens, and it leaves out counts of 0."""
    if not isinstance(raw, Mapping):
        return None
    counts = {name: token_count(value) for name, value in camel_keys(raw).items()}
    if counts.get("promptTokenCount") is None:
        return None
    output = (counts.get("candidatesTokenCount") or 0) + (counts.get("thoughtsTokenCount") or 0)
    return LoggedUsage(counts["promptTokenCount"], counts.get("cachedContentTokenCount") or 0, output)


def _request_fields(entry: LogEntry) -> Mapping[str, Any]:
    """Return the entry's fields, with those of `full_request`, where Vertex AI's table of requests has the body."""
    body = parse_embedded_json(entry.fields.get("full_request"))
    return {**entry.fields, **plain_keys(body)} if isinstance(body, Mapping) else entry.fields


def _parsed(value: Any) -> Any:
    """Return the contents that a table keeps as JSON in a string. A prompt that only is JSON stays a string."""
    inner = parse_embedded_json(value)
    if nested_value(inner, "parts") or nested_value(inner, 0, "parts"):
        return inner
    return value


def _has_error(entry: LogEntry) -> bool:
    """Whether a batch says why a request has no response: Gemini's has an `error`, and Vertex AI's a `status`."""
    status = entry.outer.get("status") if entry.body else None
    return bool(entry.outer.get("error") or (status and str(status).lower() not in _GOOD_STATUSES))


def _response_chunks(entry: LogEntry) -> list[dict[str, Any]]:
    """Return the response, or the pieces in which it was streamed."""
    response = entry.response or parse_embedded_json(entry.fields.get("full_response"))
    if not response:
        return []
    if isinstance(response, str):
        return [{"candidates": [{"content": {"parts": [{"text": response}]}}]}]
    return [camel_keys(chunk) for chunk in objects_in(response, "response")]


def _reply(chunks: list[dict[str, Any]], note: NoteLeftOut) -> list[RawMessage]:
    """Return the first candidate's message. The texts of a stream are pieces of one text."""
    parts = []
    for chunk in chunks:
        for candidate in objects_in(chunk.get("candidates"), "candidates")[:1]:
            parts += objects_in(object_in(candidate.get("content"), "content").get("parts"), "parts")
    messages = chat_messages({"role": "model", "parts": parts}, note)
    if len(chunks) > 1 and messages and isinstance(messages[-1].get("content"), list):
        messages[-1]["content"] = "".join(part["text"] for part in messages[-1]["content"])
    return messages


def _inner_object(holder: Any, key: str) -> dict[str, Any]:
    """Return the object under a key, however the key is spelled, or an empty one."""
    inner = camel_keys(holder).get(key) if isinstance(holder, Mapping) else None
    return camel_keys(inner) if isinstance(inner, Mapping) else {}


def _tool_choice(tool_config: Any) -> Any:
    config = _inner_object(tool_config, "functionCallingConfig")
    choice = _TOOL_CHOICES.get(str(config.get("mode")).upper())
    names = config.get("allowedFunctionNames")
    if choice == "required" and isinstance(names, list) and len(names) == 1:
        return forced_tool(names[0])
    return choice


def _thinking_level(generation_config: Any) -> str | None:
    level = str(_inner_object(generation_config, "thinkingConfig").get("thinkingLevel")).lower()
    return level if level in ("minimal", "low", "medium", "high") else None


FORMAT = LogFormat(name="gemini", recognizes=recognizes, read=read)

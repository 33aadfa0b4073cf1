"""Convert the contents and tools of Google's Gemini API to chat messages and tools."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.formats.chat_shapes import (
    RawMessage,
    SortedBlocks,
    function_tool,
    label_in,
    object_in,
    objects_in,
    string_in,
    tool_call,
    tool_result,
)
from vocabsmith.traffic.logs.messages import NoteLeftOut, json_text, parse_embedded_json
from vocabsmith.traffic.logs.model import BadRecord

_PART_ANNOTATIONS = ("thought", "thoughtSignature", "partMetadata", "videoMetadata", "mediaResolution")
_SCHEMA_TYPES = ("STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL")


def camel_keys(mapping: Mapping[str, Any]) -> dict[str, Any]:
    """Return an object with its keys in camel case, and without nulls. Gemini takes `function_call` as well."""
    return {_camel_case(key): value for key, value in mapping.items() if value is not None}


def chat_messages(contents: Any, note_left_out: NoteLeftOut, *, system_instruction: Any = None) -> list[RawMessage]:
    """Convert a request's `contents`, or a candidate's `content`. Each function response is a message of its own.

    As in Google's client, a string or a part may stand for a message of the user's. `note_left_out` is told the type of
    each part that has no text for us.
    """
    messages = []
    instruction = SortedBlocks()
    for content in _as_contents(system_instruction):
        instruction.texts += _sort_parts(content.get("parts"), note_left_out).texts
    if any(instruction.texts):
        messages += instruction.messages("system")
    for content in _as_contents(contents):
        role = string_in(content.get("role"), "role").lower()
        if role == "model":
            role = "assistant"
        elif role in ("", "function", "tool"):
            role = "user"
        messages += _sort_parts(content.get("parts"), note_left_out).messages(role)
    _pair_calls(messages)
    return messages


def chat_tools(tools: Any, note_left_out: NoteLeftOut) -> list[dict[str, Any]]:
    """Convert a request's `tools`. One that the server defines itself, such as search, is left out and noted."""
    converted = []
    for tool in objects_in(tools, "tools"):
        kinds = camel_keys(tool)
        for declaration in objects_in(kinds.pop("functionDeclarations", None), "functionDeclarations"):
            fields = camel_keys(declaration)
            schema = fields.get("parametersJsonSchema") or _json_schema(parse_embedded_json(fields.get("parameters")))
            converted.append(function_tool(fields.get("name"), fields.get("description"), schema))
        for kind in kinds:
            note_left_out(f"{kind} tool")
    return converted


@functools.lru_cache(maxsize=256)
def _camel_case(key: Any) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), str(key))


def _as_contents(value: Any) -> list[Mapping[str, Any]]:
    """Return a list of contents. Strings and parts that follow one another are one content."""
    if value is None:
        return []
    contents: list[Mapping[str, Any]] = []
    loose_parts: list[Any] = []
    for inner in value if isinstance(value, list) else [value]:
        if isinstance(inner, Mapping) and ("parts" in inner or "role" in inner):
            if inner.keys() - {"parts", "role"} and "parts" not in inner:
                raise BadRecord("has a content without `parts`")
            contents.append(inner)
            loose_parts = []
            continue
        if not loose_parts:
            contents.append({"parts": loose_parts})
        loose_parts.append(inner)
    return contents


def _sort_parts(parts: Any, note_left_out: NoteLeftOut) -> SortedBlocks:
    blocks = SortedBlocks()
    if parts is None:
        return blocks
    for raw in parts if isinstance(parts, list) else [parts]:
        part = {"text": raw} if isinstance(raw, str) else camel_keys(object_in(raw, "parts"))
        if "functionCall" in part:
            call = object_in(part["functionCall"], "functionCall")
            blocks.tool_calls.append(tool_call(call.get("id"), call.get("name"), call.get("args")))
        elif "functionResponse" in part:
            blocks.tool_results.append(_function_response(part["functionResponse"], note_left_out))
        elif "executableCode" in part:
            blocks.texts.append(string_in(object_in(part["executableCode"], "executableCode").get("code"), "code"))
        elif "codeExecutionResult" in part:
            result = object_in(part["codeExecutionResult"], "codeExecutionResult")
            blocks.texts.append(string_in(result.get("output"), "output"))
        elif "text" in part and part.get("thought"):
            blocks.thoughts.append(string_in(part["text"], "text"))
        elif "text" in part:
            if string_in(part["text"], "text"):  # A stream ends in an empty one, which only carries a signature.
                blocks.texts.append(part["text"])
        else:
            for key in part:
                if key not in _PART_ANNOTATIONS:
                    note_left_out(key)
        if "thoughtSignature" in part:
            note_left_out("encrypted reasoning")
    return blocks


def _function_response(raw: Any, note_left_out: NoteLeftOut) -> RawMessage:
    """Convert a function's response. It must be an object, so clients wrap a text: {"output": "2 m"} is "2 m"."""
    fields = object_in(raw, "functionResponse")
    if fields.get("parts"):
        note_left_out("inlineData")
    response = fields.get("response")
    if isinstance(response, Mapping) and len(response) == 1:
        ((key, value),) = response.items()
        if key in ("output", "result", "content") and isinstance(value, str):
            response = value
    result = tool_result(fields.get("id"), "" if response is None else json_text(response))
    return {**result, "name": label_in(fields.get("name"))}


def _pair_calls(messages: list[RawMessage]) -> None:
    """Give an id to each call that lacks one, and to its response. Gemini pairs them by name, and templates by id.

    The id says only where the call stands in its message, so a reply reads the same in the requests that repeat it.
    """
    unanswered: list[tuple[Any, str]] = []  # The name and the id of each call.
    for message in messages:
        if "tool_calls" in message:
            for index, call in enumerate(message["tool_calls"]):
                call["id"] = call["id"] or f"call{index:05}"  # Mistral's templates want nine letters or digits.
            unanswered = [(call["function"]["name"], call["id"]) for call in message["tool_calls"]]
        elif message["role"] == "tool":
            name = message.pop("name")
            pair = next((pair for pair in unanswered if pair[0] == name), None)
            if pair is not None and message["tool_call_id"] is None:
                unanswered.remove(pair)
                message["tool_call_id"] = pair[1]


def _json_schema(schema: Any) -> Any:
    """Convert Gemini's own form of a schema, whose types are in capitals, to JSON Schema."""
    if isinstance(schema, list):
        return [_json_schema(inner) for inner in schema]
    if not isinstance(schema, Mapping):
        return schema
    converted = camel_keys(schema)
    if converted.get("type") in _SCHEMA_TYPES:
        converted["type"] = converted["type"].lower()
    for key in ("items", "anyOf"):
        if key in converted:
            converted[key] = _json_schema(converted[key])
    for key in ("properties", "defs"):
        if isinstance(converted.get(key), Mapping):
            converted[key] = {name: _json_schema(inner) for name, inner in converted[key].items() if inner is not None}
    return converted

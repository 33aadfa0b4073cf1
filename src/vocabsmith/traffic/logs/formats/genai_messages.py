"""Convert the messages and tools of OpenTelemetry's conventions for generative AI to OpenAI's chat format."""

import re
from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.entries import nested_value
from vocabsmith.traffic.logs.formats.chat_shapes import (
    RawMessage,
    SortedBlocks,
    function_tool,
    label_in,
    objects_in,
    string_in,
    text_content,
    tool_call,
    tool_result,
)
from vocabsmith.traffic.logs.messages import NoteLeftOut, json_text, parse_embedded_json
from vocabsmith.traffic.logs.model import BadRecord

_INDEXED_KEY = re.compile(r"(\d{1,9})\.(.+)")
_TEXT_TYPES = ("text", "input_text", "output_text")
_PART_TYPES = (*_TEXT_TYPES, "image", "image_url", "tool_use", "tool_result", "thinking", "document", "input_audio")


def chat_messages(messages: Any, note_left_out: NoteLeftOut) -> list[RawMessage]:
    """Convert messages that have `parts`. One that has none is taken to be in OpenAI's format already.

    LiteLLM keeps OpenAI's `tool_calls` beside the parts, and Anthropic's blocks among them.
    """
    converted: list[RawMessage] = []
    for message in objects_in(messages, "messages"):
        if "parts" not in message:
            converted.append(dict(message))
            continue
        role = label_in(message.get("role"))
        if role is None:
            raise BadRecord("has a message without a role")
        blocks = _sort_parts(message["parts"], note_left_out)
        blocks.tool_calls = blocks.tool_calls or [
            dict(call) for call in objects_in(message.get("tool_calls"), "tool_calls")
        ]
        if role == "tool" and not blocks.tool_results:
            converted.append(tool_result(message.get("tool_call_id"), text_content(blocks.texts)))
            continue
        own_messages = blocks.messages(role)
        if label_in(message.get("name")) and own_messages:
            own_messages[-1]["name"] = message["name"]
        converted += own_messages
    return converted


def system_messages(instructions: Any, note_left_out: NoteLeftOut) -> list[RawMessage]:
    """Convert `gen_ai.system_instructions`, which are parts, messages or a plain string."""
    parts = parse_embedded_json(instructions)
    if isinstance(parts, list) and nested_value(parts, 0, "parts") is not None:
        texts = [
            text
            for inner in objects_in(parts, "parts")
            for text in _sort_parts(inner.get("parts"), note_left_out).texts
        ]
        return [{"role": "system", "content": text_content(texts)}] if any(texts) else []
    if not parts:
        return []
    if isinstance(instructions, str) and not _are_parts(parts):
        return [{"role": "system", "content": instructions}]
    return _sort_parts(parts, note_left_out).messages("system")


def chat_tools(definitions: Any, note_left_out: NoteLeftOut) -> list[Mapping[str, Any]]:
    """Convert tool definitions. Those in a provider's own form are left to the reader of that."""
    tools: list[Mapping[str, Any]] = []
    for tool in objects_in(parse_embedded_json(definitions), "tools"):
        tool_type = string_in(tool.get("type"), "type") or "function"
        if "function" in tool or "input_schema" in tool:
            tools.append(tool)
        elif tool_type == "function":
            converted = function_tool(tool.get("name"), tool.get("description"), tool.get("parameters"))
            if tool.get("strict") is not None:
                converted["function"]["strict"] = tool["strict"]
            tools.append(converted)
        else:
            note_left_out(f"{tool_type} tool")
    return tools


def indexed_items(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Collect numbered attributes in a list. With the prefix "a.", {"a.0.b": 1, "a.1.b": 2} has two items."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and (match := _INDEXED_KEY.fullmatch(key, len(prefix))):
            items.setdefault(int(match[1]), {})[match[2]] = value
    return [items[index] for index in sorted(items)]


def indexed_messages(attributes: Mapping[str, Any], prefix: str, *, usual_role: str) -> list[RawMessage]:
    """Convert messages such as `gen_ai.prompt.0.content`, which OpenLLMetry wrote before the conventions had parts."""
    messages = []
    for item in indexed_items(attributes, prefix):
        content = item.get("content", item.get("user"))  # A completion's prompt is under `user`.
        parts = parse_embedded_json(content)
        message = {
            "role": item.get("role") or usual_role,
            "content": parts if _are_parts(parts) else content,
            "tool_call_id": item.get("tool_call_id"),
            "tool_calls": [
                tool_call(call.get("id"), call.get("name"), call.get("arguments"))
                for call in indexed_items(item, "tool_calls.")
            ],
        }
        if content is not None or message["tool_calls"] or message["tool_call_id"]:
            messages.append(message)
    return messages


def indexed_tools(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Convert the tools that OpenLLMetry writes as `llm.request.functions.0.name` and so on."""
    return [
        function_tool(tool.get("name"), tool.get("description"), tool.get("parameters", tool.get("input_schema")))
        for tool in indexed_items(attributes, "llm.request.functions.")
    ]


def _are_parts(value: Any) -> bool:
    """Whether JSON in a string is the parts of a message, and not a text that happens to be JSON."""
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(part, Mapping) and part.get("type") in _PART_TYPES for part in value)


def _sort_parts(parts: Any, note_left_out: NoteLeftOut) -> SortedBlocks:
    blocks = SortedBlocks()
    for part in objects_in(parts, "parts"):
        part_type = string_in(part.get("type"), "type")
        if part_type in (*_TEXT_TYPES, "reasoning", "thinking", "refusal"):
            text = part.get("content", part.get("text", part.get("thinking")))
            if not isinstance(text, str):
                raise BadRecord(f"has a part of type {part_type} without its text")
            if part_type in ("reasoning", "thinking"):
                blocks.thoughts.append(text)
            else:
                blocks.texts.append(text)
        elif part_type in ("tool_call", "tool_use"):
            blocks.tool_calls.append(
                tool_call(part.get("id"), part.get("name"), part.get("arguments", part.get("input")))
            )
        elif part_type == "tool_result":
            blocks.tool_results.append(tool_result(part.get("tool_use_id"), part.get("content") or ""))
        elif part_type == "tool_call_response":
            result = part.get("response", part.get("result"))  # The conventions' own examples have had both.
            if not _are_parts(result):
                result = "" if result is None else json_text(result)
            blocks.tool_results.append(tool_result(part.get("id"), result))
        elif part_type:
            note_left_out(part_type)
        else:
            raise BadRecord("has a part of a message without a `type`")
    return blocks

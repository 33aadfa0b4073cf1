"""Bring the messages and tools of OpenAI, Anthropic and ShareGPT to OpenAI's chat format."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vocabsmith.common import limits
from vocabsmith.traffic.logs.model import BadRecord, Message

NoteLeftOut = Callable[[str], None]  # Is told the type of each part that has no text, such as "image_url".

_ROLE_ALIASES = {
    "human": "user",
    "gpt": "assistant",
    "bot": "assistant",
    "model": "assistant",
    "observation": "tool",
    "function": "tool",
}
_TEXT_TYPES = ("text", "input_text", "output_text")
_KEPT_KEYS = ("name", "tool_call_id", "reasoning_content", "reasoning", "thinking")  # A chat template may show them.


def parse_embedded_json(value: Any) -> Any:
    """Return the list or object that a string holds as JSON. Any other value comes back as it is.

    Tables and ShareGPT files keep lists and objects that way.
    """
    if not isinstance(value, str) or value.lstrip()[:1] not in ("[", "{"):
        return value
    try:
        inner = json.loads(value)
    except (ValueError, RecursionError):
        return value
    brackets = value.count("[") + value.count("{")  # Quicker to count than the depth, which cannot be greater.
    if brackets > limits.NESTING and limits.is_too_deep(inner):
        return value
    return inner


def text_of(message: Message) -> str:
    """Return a message's text. Parts are joined by a line end, as vLLM does for a template that wants a string."""
    content = message.get("content", "")
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content)


def read_message(raw: Any, note_left_out: NoteLeftOut) -> list[Message]:
    """Convert one logged message. One of Anthropic's may become several: each tool result is a message of its own."""
    role = _role(raw)
    content = raw.get("content", raw.get("value"))
    calls = parse_embedded_json(raw.get("tool_calls") or raw.get("function_call")) or []
    if role == "function_call":  # ShareGPT has the call as the text of a message with this role.
        role = "assistant"
        calls = parse_embedded_json(content)
        content = None
    if not isinstance(calls, list):
        calls = [calls]

    message: dict[str, Any] = {"role": _ROLE_ALIASES.get(role, role)}
    for key in _KEPT_KEYS:
        if isinstance(raw.get(key), str):
            message[key] = raw[key]

    tool_results: list[Message] = []
    if isinstance(content, list | Mapping):
        parts = _sort_parts(content, note_left_out)
        content = parts.texts or None
        calls = [*calls, *parts.tool_calls]
        tool_results = parts.tool_results
        if parts.thoughts:
            message["reasoning_content"] = message.get("reasoning_content", "") + "".join(parts.thoughts)
    elif not isinstance(content, str | None):
        raise BadRecord(f"has a message whose content is {type(content).__name__}")

    if content is not None:
        message["content"] = content
    if calls:
        message["tool_calls"] = [_read_tool_call(call) for call in calls]
    if tool_results and content is None and not calls:  # The message was only a wrapper for the results.
        return tool_results
    return [*tool_results, message]


def read_tools(raw: Any) -> list[Any] | None:
    """Convert a list of tool definitions, or return None if there are none."""
    tools = parse_embedded_json(raw)
    if not tools:
        return None
    if not isinstance(tools, list) or not all(isinstance(tool, Mapping) for tool in tools):
        raise BadRecord("has tools that are not a list of objects")
    return [_read_tool(tool) for tool in tools]


def _role(raw: Any) -> str:
    """Return a logged message's role in lower case. ShareGPT calls it `from`."""
    if isinstance(raw, Mapping):
        role = raw.get("role") or raw.get("from")
        if isinstance(role, str):
            return role.strip().lower()
    raise BadRecord("has a message without a role")


@dataclass
class _SortedParts:
    """The parts of a message's content, sorted by where OpenAI's format has them."""

    texts: list[dict[str, str]] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    tool_calls: list[Any] = field(default_factory=list)  # As they were logged.
    tool_results: list[Message] = field(default_factory=list)


def _sort_parts(content: list[Any] | Mapping[str, Any], note_left_out: NoteLeftOut) -> _SortedParts:
    """Sort content that is a list of parts, or a single part. An image or the like is left out, and noted."""
    parts = _SortedParts()
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str):
            part = {"type": "text", "text": part}
        part_type = part.get("type", "text") if isinstance(part, Mapping) else None
        if part_type in _TEXT_TYPES and isinstance(part.get("text"), str):
            parts.texts.append({"type": "text", "text": part["text"]})
        elif part_type == "document" and _is_text_source(part.get("source")):
            parts.texts.append({"type": "text", "text": str(part["source"].get("data", ""))})
        elif part_type == "thinking" and isinstance(part.get("thinking"), str):
            parts.thoughts.append(part["thinking"])
        elif part_type == "tool_use":
            parts.tool_calls.append(part)
        elif part_type == "tool_result":
            result = {"role": "tool", "content": part.get("content") or "", "tool_call_id": part.get("tool_use_id")}
            parts.tool_results += read_message(result, note_left_out)
        elif isinstance(part_type, str) and part_type not in _TEXT_TYPES:
            note_left_out(part_type)
        else:
            raise BadRecord("has a part of a message that is neither text nor of a named type")
    return parts


def _is_text_source(source: Any) -> bool:
    return isinstance(source, Mapping) and source.get("type") == "text"


def _read_tool_call(raw: Any) -> dict[str, Any]:
    """Convert a tool call. OpenAI has its name and arguments under `function`, and the others have them at the top."""
    function = raw
    if isinstance(raw, Mapping) and raw.get("function"):
        function = raw["function"]
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise BadRecord("has a tool call without a name")
    arguments = function.get("arguments")
    if arguments is None:
        arguments = function.get("input")  # Anthropic's word.
    if arguments is None:
        arguments = {}
    call = {"type": "function", "function": {"name": function["name"], "arguments": arguments}}
    if raw.get("id") is None:
        return call
    return {"id": raw["id"], **call}


def _read_tool(raw: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a tool's definition. Its keys keep their order, since a chat template prints them in it."""
    tool = {("parameters" if key == "input_schema" else key): value for key, value in raw.items()}
    if "function" in tool:
        return tool
    return {"type": "function", "function": tool}

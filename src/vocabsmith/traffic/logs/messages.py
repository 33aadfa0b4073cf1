"""Messages and tools of OpenAI, Anthropic and ShareGPT, brought to OpenAI's form."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from vocabsmith.common import limits
from vocabsmith.traffic.logs.model import BadRecord, Message

Note = Callable[[str], None]  # Told the kind of each part that has no text.

_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "bot": "assistant",
    "model": "assistant",
    "observation": "tool",
    "function": "tool",
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_KEPT = ("name", "tool_call_id", "reasoning_content", "reasoning", "thinking")


def parsed(value: Any) -> Any:
    """Tables and ShareGPT files keep lists and objects as JSON in a string."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            inner = json.loads(value)
        except (ValueError, RecursionError):
            return value
        return value if value.count("[") + value.count("{") > limits.NESTING and limits.is_too_deep(inner) else inner
    return value


def read_message(raw: Any, note: Note) -> list[Message]:
    """One of Anthropic's may become several: its tool results are messages of their own."""
    role = raw.get("role") or raw.get("from") if isinstance(raw, Mapping) else None
    if not isinstance(role, str):
        raise BadRecord("has a message without a role")
    role = role.strip().lower()
    content = raw.get("content", raw.get("value"))
    calls = parsed(raw.get("tool_calls") or raw.get("function_call")) or []
    if role == "function_call":
        role, calls, content = "assistant", parsed(content), None
    calls = list(calls) if isinstance(calls, list) else [calls]
    message: Message = {
        "role": _ROLES.get(role, role),
        **{key: raw[key] for key in _KEPT if isinstance(raw.get(key), str)},
    }
    results: list[Message] = []
    if isinstance(content, list | Mapping):
        content = (
            list(_text_parts(content if isinstance(content, list) else [content], message, calls, results, note))
            or None
        )
    elif not isinstance(content, str | None):
        raise BadRecord(f"has a message whose content is {type(content).__name__}")
    if content is not None:
        message["content"] = content
    if calls:
        message["tool_calls"] = list(map(_call, calls))
    return results if results and content is None and not calls else [*results, message]


def _text_parts(
    parts: list[Any], message: Message, calls: list[Any], results: list[Message], note: Note
) -> Iterator[Any]:
    """Yield the parts that are text. Calls, results and thoughts go where OpenAI's form has them."""
    for part in parts:
        part = {"type": "text", "text": part} if isinstance(part, str) else part
        kind = part.get("type", "text") if isinstance(part, Mapping) else None
        if kind in _TEXT_PARTS and isinstance(part.get("text"), str):
            yield {"type": "text", "text": part["text"]}
        elif kind == "document" and isinstance(source := part.get("source"), Mapping) and source.get("type") == "text":
            yield {"type": "text", "text": str(source.get("data", ""))}
        elif kind == "tool_use":
            calls.append(part)
        elif kind == "tool_result":
            results += read_message(
                {"role": "tool", "content": part.get("content") or "", "tool_call_id": part.get("tool_use_id")}, note
            )
        elif kind == "thinking" and isinstance(part.get("thinking"), str):
            message["reasoning_content"] = message.get("reasoning_content", "") + part["thinking"]
        elif isinstance(kind, str) and kind not in _TEXT_PARTS:
            note(kind)
        else:
            raise BadRecord("has a part of a message that is neither text nor of a named type")


def _call(raw: Any) -> dict[str, Any]:
    function = raw.get("function") or raw if isinstance(raw, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise BadRecord("has a tool call without a name")
    arguments: Any = next((function[key] for key in ("arguments", "input") if function.get(key) is not None), {})
    identity = {"id": raw["id"]} if raw.get("id") is not None else {}
    return {**identity, "type": "function", "function": {"name": function["name"], "arguments": arguments}}


def read_tools(raw: Any) -> list[Any] | None:
    tools = parsed(raw)
    if not tools:
        return None
    if not isinstance(tools, list) or not all(isinstance(tool, Mapping) for tool in tools):
        raise BadRecord("has tools that are not a list of objects")
    renamed = ({"parameters" if key == "input_schema" else key: value for key, value in tool.items()} for tool in tools)
    return [tool if "function" in tool else {"type": "function", "function": tool} for tool in renamed]


def text_of(message: Message) -> str:
    """Parts are joined by a line end, as vLLM joins them for a template that wants a string."""
    content = message.get("content", "")
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)

"""Convert the blocks and tools of Bedrock's Converse API.

A block has no `type`, but one key that says what it is. It becomes the same block in Anthropic's format, which we read.
"""

from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.chat_shapes import (
    RawMessage,
    forced_tool,
    function_tool,
    note_left_out,
    object_in,
    objects_in,
    string_in,
)
from vocabsmith.traffic.logs.messages import json_text
from vocabsmith.traffic.logs.model import BadRecord

_OWN_BLOCKS = ("toolUse", "toolResult", "reasoningContent", "cachePoint", "guardContent", "citationsContent")
_MEDIA_BLOCKS = ("image", "document", "video", "audio")


def has_converse_blocks(content: Any) -> bool:
    """Whether some content has a block that only the Converse API has."""
    if not isinstance(content, list):
        return False
    for block in content:
        if not isinstance(block, Mapping) or "type" in block:
            continue
        if any(key in block for key in _OWN_BLOCKS) or any(nested_value(block, key, "source") for key in _MEDIA_BLOCKS):
            return True
    return False


def chat_message(entry: LogEntry, message: Any) -> RawMessage:
    """Convert a message. Its other fields stay, such as a time."""
    fields = object_in(message, "messages")
    return {**fields, "content": _parts(entry, fields.get("content"))}


def chat_tools(entry: LogEntry, tools: Any) -> list[dict[str, Any]]:
    """Convert the `tools` of a `toolConfig`."""
    converted = []
    for tool in objects_in(tools, "tools"):
        if tool.get("toolSpec") is not None:
            spec = object_in(tool["toolSpec"], "toolSpec")
            schema = object_in(spec.get("inputSchema"), "inputSchema").get("json")
            converted.append(function_tool(spec.get("name"), spec.get("description"), schema))
        elif "systemTool" in tool:
            note_left_out(entry, "systemTool")
        elif "cachePoint" not in tool:
            raise BadRecord("has a tool without a `toolSpec`")
    return converted


def tool_choice(choice: Any) -> Any:
    """Convert a `toolChoice`, or return None if it leaves the choice to the model."""
    if nested_value(choice, "tool", "name"):
        return forced_tool(choice["tool"]["name"])
    return None if nested_value(choice, "any") is None else "required"


def _parts(entry: LogEntry, content: Any) -> Any:
    if isinstance(content, str):
        return content
    return [part for block in objects_in(content, "content") for part in _block_parts(entry, block)]


def _block_parts(entry: LogEntry, block: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Convert one block. A mark for the cache gives nothing, and what has no text is left out and noted."""
    kind = next((key for key, value in block.items() if value is not None), None)
    if "type" in block or isinstance(block.get("text"), str):
        return [block]
    if kind is None or kind == "cachePoint":
        return []
    if kind == "json":
        return [{"text": json_text(block[kind])}]
    fields = object_in(block[kind], f"{kind:.30}")
    if kind == "toolUse":
        return [
            {
                "type": "tool_use",
                "id": fields.get("toolUseId"),
                "name": fields.get("name"),
                "input": fields.get("input"),
            }
        ]
    if kind == "toolResult":
        content = _parts(entry, fields.get("content"))
        typed = content if isinstance(content, str) else [{"type": "text", **part} for part in content]
        return [{"type": "tool_result", "tool_use_id": fields.get("toolUseId"), "content": typed}]
    if kind == "reasoningContent" and nested_value(fields, "reasoningText", "text"):
        return [{"type": "thinking", "thinking": string_in(fields["reasoningText"]["text"], "reasoningText")}]
    if kind == "guardContent" and "text" in fields:
        return [{"text": nested_value(fields, "text", "text")}]
    if kind == "document" and nested_value(fields, "source", "text"):
        return [{"text": fields["source"]["text"]}]
    inner = fields.get("content") or nested_value(fields, "source", "content")
    if kind in ("citationsContent", "searchResult", "document") and inner:
        return [{"text": piece.get("text")} for piece in objects_in(inner, "content")]
    note_left_out(entry, "encrypted reasoning" if kind == "reasoningContent" else kind)
    return []

"""Convert the items and tools of OpenAI's Responses API to chat messages and tools, in the way that vLLM does."""

from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.formats.chat_shapes import (
    RawMessage,
    function_tool,
    label_in,
    objects_in,
    string_in,
    text_content,
    tool_call,
    tool_result,
)
from vocabsmith.traffic.logs.messages import NoteLeftOut, json_text
from vocabsmith.traffic.logs.model import BadRecord

# Calls of tools that are built into the API and run by the client: the tool's name, and the key of its arguments.
_BUILT_IN_CALLS = {
    "local_shell_call": ("local_shell", "action"),
    "shell_call": ("shell", "action"),
    "apply_patch_call": ("apply_patch", "operation"),
    "computer_call": ("computer", "action"),
    "tool_search_call": ("tool_search", "arguments"),
}
_TEXT_RESULTS = ("function_call_output", "custom_tool_call_output", "computer_call_output")
_JSON_RESULTS = {
    "local_shell_call_output": "output",
    "shell_call_output": "output",
    "apply_patch_call_output": "output",
    "tool_search_output": "tools",
}
_TEXT_KEYS = {
    "input_text": "text",
    "output_text": "text",
    "text": "text",
    "reasoning_text": "text",
    "summary_text": "text",
    "refusal": "refusal",
}
# A custom tool takes free text. A chat template knows only functions, so it becomes one with a single argument.
_CUSTOM_PARAMETERS = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
    "additionalProperties": False,
}


def chat_messages(items: Any, note_left_out: NoteLeftOut) -> list[RawMessage]:
    """Convert a request's `input` or a response's `output`. A string is one message of the user's.

    The items of one reply make one message: reasoning, text and two function calls become a message with all four.
    `note_left_out` is told the type of each item or part that has no text for us.
    """
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    pieces = (_item_as_message(item, note_left_out) for item in objects_in(items, "input"))
    return joined_replies([piece for piece in pieces if piece is not None])


def joined_replies(pieces: list[RawMessage]) -> list[RawMessage]:
    """Join the messages that were the items of one reply."""
    messages: list[RawMessage] = []
    for piece in pieces:
        if messages and _fits_in(piece, messages[-1]):
            calls = messages[-1].get("tool_calls", []) + piece.get("tool_calls", [])
            messages[-1] = messages[-1] | piece
            if calls:
                messages[-1]["tool_calls"] = calls
        else:
            messages.append(piece)
    return messages


def chat_tools(tools: Any, note_left_out: NoteLeftOut) -> list[dict[str, Any]]:
    """Convert a request's `tools`. One that the server defines itself, such as web search, is left out and noted."""
    converted = []
    for tool in objects_in(tools, "tools"):
        tool_type = string_in(tool.get("type"), "type") or "function"
        if tool_type == "namespace":
            for member in chat_tools(tool.get("tools"), note_left_out):
                name = _full_name(tool.get("name"), member["function"]["name"])
                converted.append({**member, "function": {**member["function"], "name": name}})
        elif tool_type == "custom":
            converted.append(function_tool(tool.get("name"), tool.get("description"), _CUSTOM_PARAMETERS))
        elif tool_type == "tool_search" and tool.get("parameters"):
            converted.append(function_tool("tool_search", tool.get("description"), tool["parameters"]))
        elif tool_type == "function":
            converted.append(_function_tool(tool))
        else:
            note_left_out(f"{tool_type} tool")
    return converted


def is_from_model(item: Mapping[str, Any]) -> bool:
    """Whether an item is part of a reply, and not of what the client sent."""
    item_type = label_in(item.get("type")) or ""
    return item.get("role") == "assistant" or item_type == "reasoning" or item_type.endswith("_call")


def _function_tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    fields = tool["function"] if isinstance(tool.get("function"), Mapping) else tool  # Gateways take either shape.
    converted = function_tool(fields.get("name"), fields.get("description"), fields.get("parameters"))
    for key in ("strict", "defer_loading"):
        if fields.get(key) is not None:
            converted["function"][key] = fields[key]
    return converted


def _fits_in(message: RawMessage, earlier: RawMessage) -> bool:
    """Whether a piece of a reply can join the message before it, which has room for one text and one reasoning."""
    if message["role"] != "assistant" or earlier["role"] != "assistant":
        return False
    return not any(key in message and key in earlier for key in ("content", "reasoning_content"))


def _item_as_message(item: Mapping[str, Any], note_left_out: NoteLeftOut) -> RawMessage | None:
    """Convert one item, or return None if it has no text."""
    item_type = string_in(item.get("type"), "type") or "message"
    call_id = item.get("call_id") or item.get("id")
    if item_type == "message":
        return _message(item, note_left_out)
    if item_type == "reasoning":
        return _reasoning(item, note_left_out)
    if item_type in _TEXT_RESULTS:
        return tool_result(call_id, text_content(_result_texts(item.get("output"), note_left_out)))
    if item_type in _JSON_RESULTS:
        return tool_result(call_id, json_text(item.get(_JSON_RESULTS[item_type]) or ""))

    if item_type == "function_call":
        name, arguments = _full_name(item.get("namespace"), item.get("name")), item.get("arguments")
    elif item_type == "custom_tool_call":
        name = _full_name(item.get("namespace"), item.get("name"))
        arguments = json_text({"input": string_in(item.get("input"), "input")})
    elif item_type in _BUILT_IN_CALLS:
        name, key = _BUILT_IN_CALLS[item_type]
        arguments = json_text(item.get(key) or {})
    else:
        note_left_out(item_type)
        return None
    return {"role": "assistant", "tool_calls": [tool_call(call_id, name, arguments)]}


def _message(item: Mapping[str, Any], note_left_out: NoteLeftOut) -> RawMessage | None:
    role = label_in(item.get("role"))
    if role is None:
        raise BadRecord("has an item with neither a `type` nor a `role`")
    message: RawMessage = {"role": role}
    texts = _texts(item.get("content"), note_left_out)
    if texts:
        message["content"] = text_content(texts)
    # A gateway that takes Responses may let a chat message through.
    if item.get("tool_calls"):
        message["tool_calls"] = objects_in(item["tool_calls"], "tool_calls")
    if item.get("tool_call_id"):
        message["tool_call_id"] = item["tool_call_id"]
    if len(message) > 1:
        return message
    if item.get("content") is None:
        raise BadRecord("has a message without `content`")
    return None


def _reasoning(item: Mapping[str, Any], note_left_out: NoteLeftOut) -> RawMessage | None:
    """Convert a reasoning item. Beside encrypted reasoning, a summary is for people: the model never reads it."""
    texts = _texts(item.get("content"), note_left_out)
    if not texts and not item.get("encrypted_content"):
        texts = _texts(item.get("summary"), note_left_out)
    if not texts:
        note_left_out("encrypted reasoning")
        return None
    return {"role": "assistant", "reasoning_content": "".join(texts)}


def _result_texts(output: Any, note_left_out: NoteLeftOut) -> list[str]:
    if isinstance(output, Mapping) and "type" not in output:
        if output.keys() <= {"content", "success"}:  # Early versions of Codex wrote this around the text.
            return _texts(output.get("content"), note_left_out)
        return [json_text(output)]
    return _texts(output, note_left_out)


def _texts(content: Any, note_left_out: NoteLeftOut) -> list[str]:
    """Return the texts of content that is a string or parts."""
    if isinstance(content, str):
        return [content]
    texts = []
    for part in objects_in(content, "content"):
        part_type = string_in(part.get("type"), "type") or "text"
        if part_type not in _TEXT_KEYS:
            note_left_out(part_type)
        elif isinstance(part.get(_TEXT_KEYS[part_type]), str):
            texts.append(part[_TEXT_KEYS[part_type]])
        else:
            raise BadRecord(f"has a part of type {part_type} without its text")
    return texts


def _full_name(namespace: Any, name: Any) -> Any:
    """Return the name by which a model knows a tool: `search` in the namespace `crm` is `crm__search`."""
    if label_in(namespace) and label_in(name):
        return f"{namespace}__{name}"
    return name

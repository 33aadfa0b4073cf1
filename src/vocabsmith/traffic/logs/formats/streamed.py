"""Join the events of a streamed response, in OpenAI's, Anthropic's or Bedrock's form."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.chat_shapes import object_in, objects_in, string_in
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.usage import read_usage

_ANTHROPIC_TYPES = ("message_start", "content_block_delta")
_DELTA_KEYS = {"text": "text", "thinking": "thinking", "partial_json": "input"}  # Anthropic's, and what each adds to.

_Piece = tuple[Any, dict[str, Any]]  # The index of a block, and what an event adds to it, such as {"text": "2 m"}.


def with_joined_stream(entry: LogEntry) -> LogEntry:
    """Return an entry with its response in one piece, if that is a stream's events. The counts are among them."""
    events = entry.response
    if not isinstance(events, list) or not any(map(_is_event, events)):
        return entry
    response = joined_stream(objects_in(events, "response"))
    usage = entry.request.usage or read_usage(response["usage"])
    return replace(entry, response=response, request=replace(entry.request, usage=usage))


def joined_stream(events: list[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the response that some events make up, in Anthropic's format."""
    blocks: dict[tuple[str, str], dict[str, Any]] = {}  # By their index and type.
    usage: dict[str, Any] = {}
    for event in events:
        for holder in (event.get("message"), event.get("metadata"), event):
            counts = object_in(nested_value(holder, "usage"), "usage")
            usage |= {name: count for name, count in counts.items() if count is not None}
        for index, piece in _pieces(event):
            block_type = "tool_use" if "input" in piece or "name" in piece else next(iter(piece))
            block = blocks.setdefault((str(index), block_type), {"type": block_type})
            for key, text in piece.items():
                block[key] = string_in(text, key) if key == "id" else block.get(key, "") + string_in(text, key)
    for block in blocks.values():
        if block["type"] == "tool_use":
            block["input"] = parse_embedded_json(block.get("input")) or {}
    return {"content": list(blocks.values()), "usage": usage}


def _is_event(value: Any) -> bool:
    if nested_value(value, "type") in _ANTHROPIC_TYPES:
        return True
    choice = nested_value(value, "choices", 0)
    return isinstance(choice, Mapping) and ("delta" in choice or "text" in choice)


def _pieces(event: Mapping[str, Any]) -> Iterator[_Piece]:
    """Yield what an event adds to each block: reasoning, text, or a part of a tool call."""
    if "contentBlockStart" in event or "contentBlockDelta" in event:
        additions = [_converse_addition(event.get("contentBlockStart") or event.get("contentBlockDelta"))]
    elif "choices" in event:
        additions = list(_openai_additions(event))
    else:
        fields = {key: nested_value(event, "delta", name) for name, key in _DELTA_KEYS.items()}
        fields |= {key: nested_value(event, "content_block", key) for key in ("id", "name")}
        additions = [(event.get("index"), fields)]
    for index, fields in additions:
        yield from ((index, {key: fields[key]}) for key in ("thinking", "text") if fields.get(key))
        call_piece = {key: fields[key] for key in ("id", "name", "input") if fields.get(key)}
        if call_piece.keys() - {"id"}:
            yield index, call_piece


def _converse_addition(event: Any) -> _Piece:
    return nested_value(event, "contentBlockIndex"), {
        "id": nested_value(event, "start", "toolUse", "toolUseId"),
        "name": nested_value(event, "start", "toolUse", "name"),
        "input": nested_value(event, "delta", "toolUse", "input"),
        "text": nested_value(event, "delta", "text"),
        "thinking": nested_value(event, "delta", "reasoningContent", "text"),
    }


def _openai_additions(event: Mapping[str, Any]) -> Iterator[_Piece]:
    """Yield what a chunk of a chat or of a completion adds to the first choice."""
    for choice in objects_in(event["choices"], "choices"):
        if choice.get("index"):
            continue
        delta = object_in(choice.get("delta"), "delta")
        thinking = delta.get("reasoning_content") or delta.get("reasoning")
        yield None, {"thinking": thinking, "text": delta.get("content") or choice.get("text")}
        for call in objects_in(delta.get("tool_calls"), "tool_calls"):
            name, arguments = (nested_value(call, "function", key) for key in ("name", "arguments"))
            yield call.get("index"), {"id": call.get("id"), "name": name, "input": arguments}

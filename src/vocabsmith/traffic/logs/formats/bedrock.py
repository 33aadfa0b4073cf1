"""Requests to Amazon Bedrock: those of its Converse API, its model invocation logs, and its batch files.

{"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Depth?"}]}], "toolConfig": {...}}
{"schemaType": "ModelInvocationLog", "input": {"inputBodyJson": {...}}, "output": {"outputBodyJson": {...}}}

A log or a batch may also hold a body in the model's own format, such as Anthropic's.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value, plain_keys
from vocabsmith.traffic.logs.formats.bedrock_converse import (
    chat_message,
    chat_tools,
    has_converse_blocks,
    tool_choice,
)
from vocabsmith.traffic.logs.formats.chat_shapes import label_in, object_in, objects_in
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.message_list import read_message_list
from vocabsmith.traffic.logs.formats.streamed import joined_stream
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.model import REQUEST, BadRecord, LoggedUsage, NoTraffic, Record
from vocabsmith.traffic.logs.usage import read_usage, token_count

_CONVERSE_FIELDS = ("modelid", "toolconfig", "inferenceconfig")
_OUTPUT_TEXTS = (
    ("generation",),
    ("completion",),
    ("outputText",),
    ("outputs", 0, "text"),
    ("results", 0, "outputText"),
)
_NOT_GENERATION = ("embed", "rerank")  # In a model's id.
_IN_S3 = (
    "since Bedrock kept its body in S3, as it does with the longest requests, so the figures lean to short ones; "
    "put each such body under `input.inputBodyJson`"
)


def recognizes(entry: LogEntry) -> bool:
    fields = entry.fields
    if "modelinput" in fields or _is_invocation(fields):
        return True
    if "messages" not in fields:
        return False
    messages = parse_embedded_json(fields["messages"])
    block = nested_value(messages, 0, "content", 0)
    if not isinstance(block, Mapping) or "type" in block:
        return False
    # Blocks of plain text alone are also those of a looser chat format.
    if any(name in fields for name in _CONVERSE_FIELDS) or nested_value(entry.response, "output", "message"):
        return True
    return has_converse_blocks(fields.get("system")) or any(
        has_converse_blocks(nested_value(message, "content")) for message in messages
    )


def read(entry: LogEntry) -> Record:
    fields = entry.fields
    model = label_in(fields.get("modelid"))
    if fields.get("errorcode") or ("modelinput" in fields and fields.get("error")):
        raise NoTraffic("as a failed call")
    if fields.get("operation") == "CountTokens" or any(word in (model or "") for word in _NOT_GENERATION):
        raise NoTraffic("as a call that generates no text")

    body, response = _body_and_response(entry)
    request = replace(entry.request, usage=_usage(fields, response) or entry.request.usage)
    if model:
        request.model = entry.intern(model.rpartition("/")[2])  # An ARN ends in the id.
    metadata = {"metadata": fields["requestmetadata"]} if "requestmetadata" in fields else {}
    inner = replace(entry, fields={**metadata, **fields, **plain_keys(body)}, request=request, response=response)
    messages = parse_embedded_json(inner.fields.get("messages"))
    if messages is None:
        return _read_plain(inner)
    if not isinstance(messages, list):
        raise BadRecord("has `messages` that is not a list")
    if "anthropic_version" in inner.fields or not _is_converse(messages):
        record = read_message_list(inner, messages)
    else:
        record = _read_converse(inner, messages)
    was_sent = body or any(name in fields for name in _CONVERSE_FIELDS)
    if record.unit is None and was_sent and not record.ends_in_reply:
        record.unit = REQUEST
    return record


def _is_invocation(fields: Mapping[str, Any]) -> bool:
    if fields.get("schematype") == "ModelInvocationLog":
        return True
    sent = fields.get("input")
    return isinstance(sent, Mapping) and ("inputBodyJson" in sent or "inputBodyS3Path" in sent)


def _is_converse(messages: list[Any]) -> bool:
    block = nested_value(messages, 0, "content", 0)
    return isinstance(block, Mapping) and "type" not in block


def _body_and_response(entry: LogEntry) -> tuple[Mapping[str, Any], Any]:
    """Return the body that an entry wraps, which is empty for a bare request, and the response in one piece."""
    fields = entry.fields
    body, response = None, entry.response
    if "modelinput" in fields:
        body, response = fields["modelinput"], fields.get("modeloutput")
    elif _is_invocation(fields):
        sent = object_in(parse_embedded_json(fields.get("input")), "input")
        body = sent.get("inputBodyJson")
        response = nested_value(parse_embedded_json(fields.get("output")), "outputBodyJson")
        if body is None and sent.get("inputBodyS3Path"):
            raise NoTraffic(_IN_S3)
        if body is None:
            raise NoTraffic("since the log has no body for it; turn on the logging of text")
    response = parse_embedded_json(response)
    if isinstance(response, list):
        events = objects_in(response, "outputBodyJson")
        text = "".join(_output_text(event) for event in events)
        response = {"generation": text} if text else joined_stream(events)
    return object_in(parse_embedded_json(body), "the request's body"), response


def _read_converse(entry: LogEntry, messages: list[Any]) -> Record:
    fields = dict(entry.fields)
    if fields.get("system"):
        system = {"role": "system", "content": parse_embedded_json(fields["system"])}
        fields["system"] = chat_message(entry, system)["content"]
    config = object_in(parse_embedded_json(fields.get("toolconfig")), "toolConfig")
    fields["tools"] = chat_tools(entry, config.get("tools")) or fields.get("tools")
    reply = nested_value(entry.response, "output", "message")
    response = entry.response if reply is None else chat_message(entry, reply)
    record = read_message_list(
        replace(entry, fields=fields, response=response), [chat_message(entry, message) for message in messages]
    )
    record.request.api = None  # Its blocks were only read as Anthropic's.
    settings = {
        "tool_choice": tool_choice(config.get("toolChoice")),
        "reasoning_effort": label_in(nested_value(fields, "outputconfig", "effort")),
    }
    if any(settings.values()):
        record.request.settings = entry.intern({name: value for name, value in settings.items() if value})
    return record


def _read_plain(entry: LogEntry) -> Record:
    """Read a body whose prompt is text with the template already applied, as Llama's and Titan's are."""
    prompt = entry.fields.get("prompt") or entry.fields.get("inputtext")
    if nested_value(entry.response, "embedding"):
        raise NoTraffic("as a call that generates no text")
    if prompt is None:
        raise NoTraffic("as a call to Bedrock whose body has no `messages`, `prompt` or `inputText`")
    return Record(fields=entry.fields, request=entry.plain_request(prompt, _output_text(entry.response)), unit=REQUEST)


def _output_text(response: Any) -> str:
    texts = (nested_value(response, *route) for route in _OUTPUT_TEXTS)
    return next((text for text in texts if isinstance(text, str)), "")


def _usage(fields: Mapping[str, Any], response: Any) -> LoggedUsage | None:
    """Return the counts in the response, which is Converse's or the model's own, or else those beside it in the log."""
    usage = nested_value(response, "usage")
    in_response = _counts(usage, usage, suffix="Tokens") or read_usage(usage)
    return in_response or _counts(fields.get("input"), fields.get("output"), suffix="TokenCount")


def _counts(of_input: Any, of_output: Any, *, suffix: str) -> LoggedUsage | None:
    """Read counts such as `inputTokens`. That one leaves out what was read from the cache, and written to it."""
    fresh, read, written = (
        token_count(nested_value(of_input, name + suffix)) for name in ("input", "cacheReadInput", "cacheWriteInput")
    )
    if fresh is None:
        return None
    output = token_count(nested_value(of_output, "output" + suffix))
    return LoggedUsage(fresh + (read or 0) + (written or 0), read, output)


FORMAT = LogFormat(name="bedrock", recognizes=recognizes, read=read)

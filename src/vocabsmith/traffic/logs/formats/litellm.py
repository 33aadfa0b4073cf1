"""The LiteLLM gateway's standard logging payloads, which its callbacks get, and the rows of its spend log.

{"call_type": "acompletion", "startTime": 1760000000.0, "messages": [...], "model_parameters": {"tools": [...]}}
{"request_id": "r1", "startTime": "2026-01-05T10:00:00Z", "proxy_server_request": {"messages": [...]}}
"""

import base64
import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats import gemini, openai_responses
from vocabsmith.traffic.logs.formats.chat_shapes import RawMessage, label_in, note_left_out, object_in, string_in
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.formats.repeats import check_is_no_repeat
from vocabsmith.traffic.logs.formats.wrapped_calls import (
    NOT_GENERATION,
    PROMPT_KEYS,
    entries_for,
    first_on_page,
    page_of,
    read_call,
)
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.model import ANTHROPIC, BadRecord, LoggedUsage, NoTraffic, Record
from vocabsmith.traffic.logs.times import time_in
from vocabsmith.traffic.logs.usage import read_usage

_OWN_FIELDS = ("cache_hit", "model_parameters", "model_group")
# A call's type is the name of LiteLLM's function, with an "a" before it if that is asynchronous, or else a route.
_GENERATES_TEXT = re.compile(
    r"a?(completion|text_completion|anthropic_messages|responses|generate_content(_stream)?)"
    r"|.*pass_?through.*|.*/(completions|messages|responses)|"
)

# What LiteLLM writes in place of text.
_REDACTED = "redacted-by-litellm"
_STRING_WAS_CUT = "(litellm_truncated skipped "
_FIELD_WAS_CUT = "truncated by litellm, this logger does not support large content"

_CUT_STRINGS = (
    "had long strings cut by LiteLLM's spend log, so too few tokens are counted; raise MAX_STRING_LENGTH_PROMPT_IN_DB"
)
_LAST_MESSAGE_ONLY = "to Gemini's API had only the last message, so too few tokens are counted; the spend log has all"


class _Sessions(dict[str, Record | None]):
    """By `session_id`: the first record that had it, until a second one comes."""


def recognizes(entry: LogEntry) -> bool:
    if entry.body or "prompt" in entry.outer:  # LiteLLM writes neither, so it is someone's own record of a call.
        return False
    return _is_call(entry.outer) or _is_call(first_on_page(entry))


def gather(entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """Yield each call, of a page too. One that goes on from a stored response comes after that, in any log's order."""
    return openai_responses.gather(_with_response_ids(call) for entry in entries for call in _calls_in(entry))


def read(entry: LogEntry) -> Record:
    fields = entry.outer
    if not _is_call(fields):
        raise BadRecord("is not one of LiteLLM's calls, as the first in its list is")
    call_type = string_in(fields.get("call_type"), "call_type")
    _check_was_served(fields, call_type)
    body = _stored_request(fields) or _rebuilt_request(entry, call_type)
    if _is_redacted(body.get("messages")):
        raise NoTraffic("as redacted by LiteLLM; unset turn_off_message_logging")
    if _STRING_WAS_CUT in str(fields.get("proxy_server_request")):
        entry.note("request", _CUT_STRINGS)

    if "previous_response_id" in entry.fields:
        body = {**body, "previous_response_id": entry.fields["previous_response_id"]}
    response = entry.response
    if _STRING_WAS_CUT in str(response):
        entry.note("response", _CUT_STRINGS)
    if isinstance(response, str) and (_FIELD_WAS_CUT in response or response == _REDACTED):
        entry.note("response", "left out, which LiteLLM had cut or redacted")
        response = None
    record = read_call(
        entry,
        {**body, "response": response or None},
        reply=_chat_reply(response),
        time=time_in("startTime", fields.get("starttime")),
        model=_model(fields),
        usage=_usage(fields, response),
    )
    check_is_no_repeat(entry, record.request, call_id=label_in(fields.get("request_id") or fields.get("id")))
    if "anthropic_messages" in call_type:
        record.request.api = ANTHROPIC
    _keep_session_if_shared(entry, record)
    return record


def _is_call(fields: Mapping[str, Any]) -> bool:
    if "proxy_server_request" in fields or ("call_type" in fields and "model_parameters" in fields):
        return True
    if "starttime" not in fields or ("id" not in fields and "request_id" not in fields):
        return False
    return any(name in fields for name in _OWN_FIELDS) or _is_redacted(fields.get("messages"))


def _is_redacted(messages: Any) -> bool:
    return _REDACTED in (messages, nested_value(messages, -1, "content"))


def _calls_in(entry: LogEntry) -> Iterator[LogEntry]:
    if _is_call(entry.outer):
        yield entry
    else:
        yield from entries_for(entry, page_of(entry), "call")


def _with_response_ids(entry: LogEntry) -> LogEntry:
    """Return an entry with its response, and for the Responses API with the provider's ids of that and the last one."""
    fields, response = entry.fields, parse_embedded_json(entry.fields.get("response"))
    if "responses" in str(fields.get("call_type")):
        body = parse_embedded_json(fields.get("proxy_server_request")) or fields.get("model_parameters")
        if previous := label_in(nested_value(body, "previous_response_id")):
            fields = {**fields, "previous_response_id": _providers_id(previous)}
        if own := label_in(nested_value(response, "id")):
            response = {**response, "id": _providers_id(own)}
    return replace(entry, fields=fields, response=response)


def _providers_id(response_id: str) -> str:
    """Unwrap the id of a response. LiteLLM gives out "resp_" and the Base64 of "litellm:...;response_id:ID"."""
    try:
        text = base64.b64decode(response_id.removeprefix("resp_"), validate=True).decode()
    except ValueError:
        return response_id
    return text.rpartition(";response_id:")[2] if text.startswith("litellm:") else response_id


def _check_was_served(fields: Mapping[str, Any], call_type: str) -> None:
    """Leave out a call for which no model read a prompt and wrote text."""
    if not _GENERATES_TEXT.fullmatch(call_type):
        raise NoTraffic(NOT_GENERATION)
    if "failure" in (fields.get("status"), nested_value(parse_embedded_json(fields.get("metadata")), "status")):
        raise NoTraffic("as a failed call")
    if str(fields.get("cache_hit")).lower() == "true":  # The spend log has it as a string.
        raise NoTraffic("as answered from the gateway's own cache")


def _stored_request(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the client's request as a spend log keeps it, or an empty one if that has no prompt."""
    request = object_in(parse_embedded_json(fields.get("proxy_server_request") or None), "proxy_server_request")
    if isinstance(request.get("body"), Mapping):  # Callbacks get it with its address and its headers.
        request = request["body"]
    return request if any(request.get(key) for key in PROMPT_KEYS) else {}


def _rebuilt_request(entry: LogEntry, call_type: str) -> Mapping[str, Any]:
    """Return a payload's request. LiteLLM puts the prompt of every API under `messages`, and the rest apart."""
    parameters = {name: value for name, value in entry.fields.items() if name not in PROMPT_KEYS}
    parameters |= object_in(parse_embedded_json(entry.outer.get("model_parameters")), "model_parameters")
    logged = entry.outer.get("messages")
    messages = parse_embedded_json(logged)
    if not messages:
        raise NoTraffic("as having no prompt; LiteLLM's spend log keeps it under store_prompts_in_spend_logs: true")
    if isinstance(messages, str) and messages.endswith(_FIELD_WAS_CUT):
        raise NoTraffic("as cut short by LiteLLM, whose callback takes no long prompts; use another callback")
    if _is_redacted(messages):
        return {"messages": messages}

    only_text = logged
    if isinstance(messages, list) and len(messages) == 1:
        only_text = nested_value(messages, 0, "content") or logged
    if "text_completion" in call_type:
        return {**parameters, "prompt": only_text}
    if "responses" in call_type:
        return {**parameters, "input": messages}
    if "pass" in call_type and isinstance(only_text, str):  # The one message is the whole request, as JSON.
        request = parse_embedded_json(only_text)
        if not isinstance(request, Mapping) or not any(request.get(key) for key in PROMPT_KEYS):
            raise NoTraffic("as a call that LiteLLM passed through without logging a prompt")
        return request
    if "generate_content" in call_type:
        entry.note("request", _LAST_MESSAGE_ONLY)
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if nested_value(parameters, "tools", 0, "function_declarations"):  # As LiteLLM sent them on to Gemini.
        parameters["tools"] = gemini.chat_tools(parameters["tools"], functools.partial(note_left_out, entry))
    return {**parameters, "messages": messages}


def _chat_reply(response: Any) -> list[RawMessage]:
    """Return the reply in a chat's response. LiteLLM may log that form for a request to another API."""
    message = nested_value(response, "choices", 0, "message")
    if isinstance(message, Mapping) and (message.get("content") or message.get("tool_calls")):
        return [{**message, "role": "assistant"}]
    return []


def _model(fields: Mapping[str, Any]) -> str | None:
    """Return the model that served a call. Its `model_group` is only the name that the client asked for."""
    model = label_in(fields.get("model"))
    if model is None:
        return label_in(fields.get("model_group"))
    return model.removeprefix(f"{fields.get('custom_llm_provider')}/")


def _usage(fields: Mapping[str, Any], response: Any) -> LoggedUsage | None:
    """Return the first counts that were filled in. LiteLLM writes zeros where it has none."""
    metadata = parse_embedded_json(fields.get("metadata"))
    for counts in (nested_value(response, "usage"), nested_value(metadata, "usage_object"), fields):
        usage = read_usage(counts)
        if usage and usage.prompt_tokens:
            return usage
    return None


def _keep_session_if_shared(entry: LogEntry, record: Record) -> None:
    """Let a `session_id` name a conversation only once two requests have it.

    Where the client sends none, LiteLLM makes up a new one for each request, which would take a conversation apart.
    """
    session = label_in(record.fields.get("session_id"))
    record.fields = {**record.fields, "litellm_session_id": session, "session_id": None}
    if session is None:
        return
    sessions = entry.state(_Sessions)
    if session not in sessions:
        sessions[session] = record
        return
    for sharing in (sessions[session], record):
        if sharing is not None:
            sharing.fields = {**sharing.fields, "session_id": session}
    sessions[session] = None


FORMAT = LogFormat(name="litellm", recognizes=recognizes, read=read, gather=gather)

"""Open one JSON value or table row of a log, so that every log format is given its fields in the same form."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from vocabsmith.common import limits
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import plain_name, whole_characters
from vocabsmith.traffic.logs.messages import parse_embedded_json, read_message
from vocabsmith.traffic.logs.model import BadRecord, Message, Request
from vocabsmith.traffic.logs.times import time_of

_BODY_KEYS = ("body", "request", "params")  # Where batch files and gateways keep the request itself.


class ValuePool:
    """Keeps one copy of each distinct value, since a log repeats a conversation's whole past in every request."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._copy_of_json: dict[bytes, Any] = {}

    def intern(self, value: Any, place: str) -> Any:
        """Return the pool's copy of a message, a text or a list of tools."""
        try:
            return self._copy_of_json.setdefault(orjson.dumps(value), value)
        except orjson.JSONEncodeError:  # Half a character, a huge number, or a value of Parquet's that JSON lacks.
            text = json.dumps(value, ensure_ascii=False, default=str)
            mended = whole_characters(text, self._ledger, place)
            return self._copy_of_json.setdefault(mended, json.loads(mended))


@dataclass(slots=True, kw_only=True)
class LogEntry:
    """One JSON value or table row of a log, as a log format is given it."""

    fields: Mapping[str, Any]  # Those of `outer`, `body` and `extra_body` together, in lower case and without nulls.
    outer: Mapping[str, Any]  # The top level alone.
    body: Mapping[str, Any]  # The request inside a gateway's wrapper, as it was logged. Empty if there is no wrapper.
    response: Any
    request: Request  # With the place, time, tenant and template variables. The format adds the prompt.
    pool: ValuePool
    ledger: Ledger

    def read_message(self, raw: Any) -> list[Message]:
        """Convert a message of OpenAI, Anthropic or ShareGPT to one or more in OpenAI's format, and intern them."""
        place = self.request.place
        return [self.pool.intern(message, place) for message in read_message(raw, self._note_left_out)]

    def intern(self, value: Any) -> Any:
        """Return the one copy that is kept of a text or a list of tools."""
        return self.pool.intern(value, self.request.place)

    def _note_left_out(self, part_type: str) -> None:
        what = f"of type {part_type:.30} left out, not being plain text"
        self.ledger.note("message part", what, self.request.place)


def open_entry(value: Any, place: str, pool: ValuePool, ledger: Ledger) -> LogEntry:
    """Unwrap a value of a log, and read what any format may say of a request: its time, salt and template variables."""
    if limits.is_too_deep(value):
        raise BadRecord(f"is nested over {limits.NESTING} levels deep")
    if isinstance(value, list) and value and isinstance(value[-1], Mapping):
        value = {"messages": value, "trajectory": True}  # A bare list of messages is a whole conversation.
    if not isinstance(value, Mapping):
        raise BadRecord("is not a conversation or a request, but a bare value")

    outer = plain_keys(value)
    body = _wrapped_body(outer)
    fields = outer | plain_keys(body)
    if isinstance(fields.get("extra_body"), Mapping):  # Where OpenAI's client takes an engine's own settings.
        fields |= plain_keys(fields["extra_body"])
    response = parse_embedded_json(fields.get("response"))

    request = Request(place, time=time_of(fields, response))
    if "cache_salt" in fields:
        request.tenant = str(fields["cache_salt"])
    variables = parse_embedded_json(fields.get("chat_template_kwargs"))
    if isinstance(variables, Mapping) and variables:
        request.variables = pool.intern(variables, place)
    return LogEntry(fields=fields, outer=outer, body=body, response=response, request=request, pool=pool, ledger=ledger)


def plain_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Return a copy with its keys stripped and in lower case, and without the keys whose value is null."""
    return {plain_name(key): value for key, value in mapping.items() if value is not None}


def nested_value(value: Any, *route: str | int) -> Any:
    """Return `value[route[0]][route[1]]...`, or None where a step is missing."""
    try:
        for step in route:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _wrapped_body(outer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the request that an entry wraps, or an empty mapping."""
    for key in _BODY_KEYS:
        body = parse_embedded_json(outer.get(key))
        if isinstance(body, Mapping):
            return body
    return {}

"""Open one JSON value or table row of a log, so that every log format is given its fields in the same form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from vocabsmith.common import limits
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import plain_name
from vocabsmith.traffic.logs.messages import parse_embedded_json, read_message
from vocabsmith.traffic.logs.model import PROMPT_SETTINGS, BadRecord, Message, Request
from vocabsmith.traffic.logs.pool import ValuePool
from vocabsmith.traffic.logs.times import time_of
from vocabsmith.traffic.logs.usage import read_usage

_BODY_KEYS = ("body", "request", "params")  # Where batch files and gateways keep the request itself.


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
        return [self.pool.message(message, place) for message in read_message(raw, self.note)]

    def plain_request(self, prompt: Any, output: Any = None) -> Request:
        """Return the entry's request with a prompt that needs no template. It and its output are text or token ids."""
        if not prompt or not _is_text_or_ids(prompt):
            raise BadRecord("has a prompt that is not one string of text, or one list of token ids")
        place = self.request.place
        request = replace(self.request, plain=self.pool.prompt(prompt, place))
        if output and _is_text_or_ids(output):
            request.output = self.pool.prompt(output, place)
        return request

    def intern(self, value: Any) -> Any:
        """Return the one copy that is kept of a list of tools, or the like."""
        return self.pool.intern(value, self.request.place)

    def note(self, noun: str, what: str) -> None:
        """Count something in this entry for a warning, as `Ledger.note` does."""
        self.ledger.note(noun, what, self.request.place)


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
    request.usage = read_usage(nested_value(response, "usage") or fields.get("usage"))
    if "cache_salt" in fields:
        request.tenant = str(fields["cache_salt"])
    variables = parse_embedded_json(fields.get("chat_template_kwargs"))
    if isinstance(variables, Mapping) and variables:
        request.variables = pool.intern(variables, place)
    settings = {name: fields[name] for name in PROMPT_SETTINGS if name in fields}
    if settings:
        request.settings = pool.intern(settings, place)
    if isinstance(fields.get("model"), str):
        request.model = pool.intern(fields["model"], place)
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


def _is_text_or_ids(value: Any) -> bool:
    if isinstance(value, str):
        return True
    if not isinstance(value, Sequence) or set(map(type, value)) != {int}:
        return False
    return bool(min(value) >= 0 and max(value) < limits.VOCAB_SIZE)


def _wrapped_body(outer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the request that an entry wraps, or an empty mapping."""
    for key in _BODY_KEYS:
        body = parse_embedded_json(outer.get(key))
        if isinstance(body, Mapping):
            return body
    return {}

"""Open one JSON value or table row of a log, so that every log format is given its fields in the same form."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import orjson

from vocabsmith.common import limits
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import plain_name
from vocabsmith.traffic.logs.answers import answer_in, is_broken_answer
from vocabsmith.traffic.logs.field_map import FieldMap, value_at
from vocabsmith.traffic.logs.messages import has_anthropic_parts, parse_embedded_json, read_message
from vocabsmith.traffic.logs.model import PROMPT_SETTINGS, BadRecord, LoggedTurn, Message, Request
from vocabsmith.traffic.logs.nesting import is_too_deep
from vocabsmith.traffic.logs.pool import ValuePool, content_key
from vocabsmith.traffic.logs.times import time_in, time_of
from vocabsmith.traffic.logs.usage import read_usage

Kind = TypeVar("Kind")

_BODY_KEYS = ("body", "request", "params")  # Where batch files and gateways keep the request itself.
MESSAGE_LIST_KEYS = ("messages", "history", "conversations", "conversation")
_REQUEST_FIELDS = ("system", "tools", "functions", "model", "cache_salt", "chat_template_kwargs", *PROMPT_SETTINGS)
_KEYS_SHOWN = 8
_BARE_TURN = LoggedTurn(0, None)
_MOST_REMEMBERED = 1 << 16  # Converted messages. Those of the conversations that are under way are enough.


@dataclass(slots=True, kw_only=True)
class ConvertedMessage:
    """All that is read from one logged message. A log of requests repeats it in every later request."""

    messages: list[Message]
    notes: Sequence[tuple[str, str]] = ()  # For the ledger, each time that it comes.
    has_anthropic_parts: bool = False
    turn: LoggedTurn | None = None  # If the model wrote it. Its length is that of the last prompt that it followed.


@dataclass(slots=True)
class Conversions:
    """How the entries of one trace are converted, and what is remembered from one to the next."""

    field_map: FieldMap = field(default_factory=FieldMap)
    remembered: dict[bytes, ConvertedMessage] = field(default_factory=dict)  # By the hash of the logged message.
    states: dict[type, Any] = field(default_factory=dict)  # What `LogEntry.state` gives.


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
    conversions: Conversions = field(default_factory=Conversions)

    def read_message(self, raw: Any) -> list[Message]:
        """Convert a logged message to one or more in OpenAI's format, and return the trace's copy of each."""
        return list(self.convert_message(raw).messages)

    def convert_message(self, raw: Any) -> ConvertedMessage:
        """Return all that a logged message says. One that came lately is not converted again."""
        remembered = self.conversions.remembered
        try:
            key = content_key(orjson.dumps(raw))
        except orjson.JSONEncodeError:  # Half a character, or the like.
            return self._convert(raw)
        converted = remembered.get(key)
        if converted is None:
            if len(remembered) >= _MOST_REMEMBERED:
                remembered.clear()
            converted = remembered[key] = self._convert(raw)
        else:
            for noun, what in converted.notes:
                self.note(noun, what)
        return converted

    def time_of(self, *holders: Any) -> float | None:
        """Return the first time that any of these mappings has: in the field that --map names, or in a usual one."""
        field_map = self.conversions.field_map
        if "time" in field_map:
            return time_in(field_map.paths["time"], field_map.find("time", *holders))
        return time_of(*holders)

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

    def state(self, kind: type[Kind]) -> Kind:
        """Return the trace's one object of a class. A format keeps in it what must last from one file to the next."""
        states = self.conversions.states
        if kind not in states:
            states[kind] = kind()
        state: Kind = states[kind]
        return state

    def note(self, noun: str, what: str) -> None:
        """Count something in this entry for a warning, as `Ledger.note` does."""
        self.ledger.note(noun, what, self.request.place)

    def _convert(self, raw: Any) -> ConvertedMessage:
        if _is_plain_message(raw) and not self.conversions.field_map.paths:
            turn = _BARE_TURN if raw["role"] == "assistant" else None
            return ConvertedMessage(messages=[self.pool.message(raw, self.request.place)], turn=turn)
        if isinstance(raw, Mapping):
            raw = plain_keys(raw)
            if self.conversions.field_map.paths:
                raw = self.conversions.field_map.message(raw)
        notes: list[tuple[str, str]] = []
        messages = read_message(raw, lambda noun, what: notes.append((noun, what)))
        for noun, what in notes:
            self.note(noun, what)
        converted = ConvertedMessage(
            messages=[self.pool.message(message, self.request.place) for message in messages],
            notes=tuple(notes),
            has_anthropic_parts=has_anthropic_parts(raw),
        )
        # SWE-agent's prompt may open with a worked example, whose replies were no calls.
        if messages[-1]["role"] == "assistant" and not raw.get("is_demo"):
            extra = raw.get("extra")  # mini-swe-agent keeps the server's response there.
            response = nested_value(extra, "response")
            usage = read_usage(nested_value(response, "usage") or raw.get("usage"))
            converted.turn = LoggedTurn(0, self.time_of(raw, extra, response), usage)
        return converted


def open_entry(
    value: Any, place: str, pool: ValuePool, ledger: Ledger, conversions: Conversions | None = None
) -> LogEntry:
    """Unwrap a value of a log, and read what any format may say of a request: its time, salt and template variables."""
    if is_too_deep(value):
        raise BadRecord(f"is nested over {limits.NESTING} levels deep")
    if isinstance(value, list) and value and isinstance(value[-1], Mapping) and not _is_record(value[-1]):
        value = {"messages": value, "trajectory": True}  # A bare list of messages is a whole conversation.
    if not isinstance(value, Mapping):
        raise BadRecord("is not a conversation or a request, but a bare value")

    conversions = conversions or Conversions()
    outer = plain_keys(value)
    body = _wrapped_body(outer)
    fields = outer | plain_keys(body)
    if isinstance(fields.get("extra_body"), Mapping):  # Where OpenAI's client takes an engine's own settings.
        fields |= plain_keys(fields["extra_body"])
    if conversions.field_map.paths:
        fields = with_mapped_fields(fields, conversions.field_map)
    for key in MESSAGE_LIST_KEYS:  # Parsed here, since several formats look at it.
        if isinstance(fields.get(key), str) and isinstance(messages := parse_embedded_json(fields[key]), list):
            fields[key] = messages
    logged_response = parse_embedded_json(fields.get("response"))
    response = answer_in(logged_response)
    if is_broken_answer(response):
        ledger.note("response", "left out, being JSON that is cut short or broken", place)
        response = None
        del fields["response"]

    request = Request(place)
    entry = LogEntry(
        fields=fields,
        outer=outer,
        body=body,
        response=response,
        request=request,
        pool=pool,
        ledger=ledger,
        conversions=conversions,
    )
    request.time = entry.time_of(fields, logged_response)
    if "usage" in conversions.field_map:
        request.usage = read_usage(parse_embedded_json(fields.get("usage")))
    else:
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
    return entry


def plain_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Return a copy with its keys stripped and in lower case, and without the keys whose value is null."""
    return {plain_name(key): value for key, value in mapping.items() if value is not None}


def with_mapped_fields(fields: dict[str, Any], field_map: FieldMap) -> dict[str, Any]:
    """Return the fields with each that --map names in its usual place. What stood there was something else."""
    names = [name for name in ("messages", "prompt", "system", "tools", "response", "usage") if name in field_map]
    mapped = _beside_mapped_prompt(fields, field_map) | fields | {name: field_map.find(name, fields) for name in names}
    if isinstance(mapped.get("messages"), str) and "messages" in field_map:
        mapped["messages"] = parse_embedded_json(mapped["messages"])
        if not isinstance(mapped["messages"], list):  # A question, as a data set has it.
            mapped["messages"] = [{"role": "user", "content": field_map.find("messages", fields)}]
    return {name: value for name, value in mapped.items() if value is not None}


def first_keys(mapping: Mapping[Any, Any]) -> str:
    """List some keys of a value that could not be read, for the error."""
    return ", ".join(map(str, itertools.islice(mapping, _KEYS_SHOWN))) or "no fields"


def nested_value(value: Any, *route: str | int) -> Any:
    """Return `value[route[0]][route[1]]...`, or None where a step is missing."""
    try:
        for step in route:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _is_record(value: Mapping[Any, Any]) -> bool:
    """Whether an item of a list is plainly a request or a conversation, and no message."""
    return "role" not in value and any(key in value for key in (*MESSAGE_LIST_KEYS, *_BODY_KEYS, "prompt"))


def _is_plain_message(raw: Any) -> bool:
    """Whether a message is just a usual role and a string, as most are. It is then in its final form already."""
    if type(raw) is not dict or tuple(raw) != ("role", "content"):
        return False
    return raw["role"] in ("system", "user", "assistant") and type(raw["content"]) is str


def _beside_mapped_prompt(fields: Mapping[str, Any], field_map: FieldMap) -> dict[str, Any]:
    """Return the fields of a request that stand beside its prompt. For "call.turns", those are such as "call.tools"."""
    path = field_map.paths.get("messages") or field_map.paths.get("prompt") or ""
    holder = parse_embedded_json(value_at(fields, path.rpartition(".")[0])) if "." in path else None
    if not isinstance(holder, Mapping):
        return {}
    return {name: value for name, value in plain_keys(holder).items() if name in _REQUEST_FIELDS}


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
            inner = parse_embedded_json(body.get("body"))  # A proxy has it beside the URL and the headers.
            return {**body, **inner} if isinstance(inner, Mapping) else body
    return {}

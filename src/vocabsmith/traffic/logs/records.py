"""One record of a trace, in any format that we know."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from vocabsmith.common import limits
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import plain_name, whole_characters
from vocabsmith.traffic.logs.messages import parsed, read_message, read_tools
from vocabsmith.traffic.logs.model import MOONCAKE_BLOCK, BadRecord, Message, Request
from vocabsmith.traffic.logs.times import time_of

_LISTS = {"messages": "messages", "history": "swe-agent", "conversations": "sharegpt", "conversation": "messages"}
_REQUEST_SETTINGS = ("max_tokens", "max_completion_tokens", "temperature", "stream", "top_p")
_CONVERSATION_MARKS = ("calls", "trajectory", "trajectory_format", "history", "conversations")


@dataclass
class Record:
    form: str
    fields: Mapping[str, Any]
    whole: Request  # Read as one request.
    turns: Sequence[tuple[int, float | None]] = ()  # Read as a conversation: the length and time of each prompt.
    unit: str | None = None  # Which reading is right, where the record shows it.

    @property
    def answered(self) -> bool:
        return self.whole.length > 0 and self.whole.history[self.whole.length - 1]["role"] == "assistant"

    def requests(self) -> list[Request]:
        turns = (
            replace(self.whole, length=length, time=self.whole.time if time is None else time)
            for length, time in self.turns
        )
        return list(turns) or [self.whole]


class RecordReader:
    """Keeps one copy of each distinct message, since a log repeats a conversation's whole past in every request."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._known: dict[bytes, Any] = {}

    def read(self, raw: Any, place: str) -> Record:
        if limits.is_too_deep(raw):
            raise BadRecord(f"is nested over {limits.NESTING} levels deep")
        raw = (
            {"messages": raw, "trajectory": True}
            if isinstance(raw, list) and raw and isinstance(raw[-1], Mapping)
            else raw
        )
        if not isinstance(raw, Mapping):
            raise BadRecord("is not a conversation or a request, but a bare value")
        outer = _plain_keys(raw)
        wrapped = next(
            (inner for key in ("body", "request", "params") if isinstance(inner := parsed(outer.get(key)), Mapping)), {}
        )
        fields = {**outer, **_plain_keys(wrapped)}
        if isinstance(extra := fields.get("extra_body"), Mapping):
            fields |= _plain_keys(extra)
        response = parsed(fields.get("response"))
        salt = fields.get("cache_salt")
        request = Request(place, time=time_of(fields, response), tenant=None if salt is None else str(salt))
        if isinstance(variables := parsed(fields.get("chat_template_kwargs")), Mapping) and variables:
            request.variables = self._shared(variables, place)
        if "hash_ids" in fields:
            return Record("mooncake", fields, replace(request, blocks=_blocks(fields)), unit="request")
        key = next((key for key in _LISTS if isinstance(parsed(fields.get(key)), list)), None)
        if key is None:
            if "prompt" in fields and not (isinstance(fields["prompt"], str) and fields["prompt"]):
                raise BadRecord("has a `prompt` that is not one string of text")
            if "prompt" not in fields:
                has = ", ".join(list(outer)[:8]) or "no fields"
                raise BadRecord(f"is not a conversation or a request: it has no `messages` or `prompt`, but {has}")
            return Record(
                "prompt", fields, replace(request, text=self._shared(fields["prompt"], place)), unit="request"
            )

        history, turns = self._history(fields, parsed(fields[key]), place)
        tools = read_tools(fields.get("tools") or fields.get("functions") or _inner(fields.get("kwargs"), "tools"))
        request = replace(request, history=history, length=len(history), tools=tools and self._shared(tools, place))
        record = Record(_LISTS[key], fields, request, turns)
        if reply := None if record.answered else _reply(response):
            request.history = [*history, *self._messages(reply, place)]
        asked = response or any(name in fields for name in _REQUEST_SETTINGS)
        if "messages" in wrapped or "request_id" in fields or (asked and not record.answered):
            record.unit = "request"
        if not wrapped and any(name in fields for name in _CONVERSATION_MARKS):
            record.unit = "conversation"
        return record

    def _history(
        self, fields: Mapping[str, Any], raw: list[Any], place: str
    ) -> tuple[list[Message], list[tuple[int, float | None]]]:
        if not raw:
            raise BadRecord("has no messages")
        system = fields.get("system")
        history = (
            self._messages({"role": "system", "content": system}, place)
            if system and isinstance(system, str | list)
            else []
        )
        calls = parsed(fields.get("calls"))
        times = (
            {str(call.get("message")): time_of(call) for call in calls if isinstance(call, Mapping)}
            if isinstance(calls, list)
            else {}
        )
        turns = []
        for index, one in enumerate(raw):
            one = _plain_keys(one) if isinstance(one, Mapping) else one
            messages = self._messages(one, place)
            if history and messages[-1]["role"] == "assistant" and not one.get("is_demo"):
                extra = one.get("extra")
                turns.append((len(history), times.get(str(index), time_of(one, extra, _inner(extra, "response")))))
            history += messages
        return history, turns

    def _messages(self, raw: Any, place: str) -> list[Message]:
        def note(kind: str) -> None:
            self._ledger.note("message part", f"of type {kind:.30} left out, not being plain text", place)

        return [self._shared(message, place) for message in read_message(raw, note)]

    def _shared(self, value: Any, place: str) -> Any:
        try:
            return self._known.setdefault(orjson.dumps(value), value)
        except orjson.JSONEncodeError:  # Half a character, a huge number, or a value of Parquet's that JSON lacks.
            text = json.dumps(value, ensure_ascii=False, default=str)
            mended = whole_characters(text, self._ledger, place)
            return self._known.setdefault(mended, json.loads(mended))


def _plain_keys(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {plain_name(key): value for key, value in record.items() if value is not None}


def _inner(value: Any, *route: str | int) -> Any:
    try:
        for step in route:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _reply(response: Any) -> Mapping[str, Any] | None:
    candidates: Iterator[Any] = (
        _inner(one, "choices", 0, "message") or one for one in (response, _inner(response, "body"))
    )
    if isinstance(response, str) and response:
        return {"role": "assistant", "content": response}
    return next(
        ({**one, "role": "assistant"} for one in candidates if _inner(one, "content") or _inner(one, "tool_calls")),
        None,
    )


def _blocks(fields: Mapping[str, Any]) -> list[tuple[int, int]]:
    hashes, length = fields["hash_ids"], fields.get("input_length")
    if not (
        isinstance(hashes, list)
        and all(isinstance(one, int) for one in hashes)
        and isinstance(length, int)
        and length > 0
    ):
        raise BadRecord("needs `hash_ids` as a list of numbers, and an `input_length`")
    if len(hashes) != -(-length // MOONCAKE_BLOCK):
        raise BadRecord(f"has {len(hashes):,} hashes for {length:,} tokens, and each should cover {MOONCAKE_BLOCK}")
    return [(one, min(MOONCAKE_BLOCK, length - at * MOONCAKE_BLOCK)) for at, one in enumerate(hashes)]

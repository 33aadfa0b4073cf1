"""Whether a reply that a model wrote calls its tools validly.

Two forms are read: a JSON object with a name and arguments, in any wrapping, and `<function=name>` with its
`<parameter=name>` tags.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from vocabsmith.traffic.logs.messages import parse_embedded_json

_JSON_CALL = re.compile(r'\{\s*"(?:name|arguments|parameters)"\s*:')
_TAGGED_CALL = re.compile(r"<function=([^>]*)>(.*?)(</function>|\Z)", re.DOTALL)
_TAGGED_ARGUMENT = re.compile(r"<parameter=([^>]*)>")
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class _Call(NamedTuple):
    name: object
    arguments: object
    is_typed: bool = True  # In tags, every value is text.


_MALFORMED = _Call(None, None)


def holds_a_call(text: str) -> bool:
    """Whether a text holds the start of a call in a form that we read."""
    return next(_calls(text), None) is not None


def calls_validly(text: str, tools: Sequence[Any]) -> bool:
    """Whether a text holds a call, and each of its calls is to one of these tools and fits that tool's schema."""
    functions = [tool.get("function", tool) for tool in tools if isinstance(tool, Mapping)]
    schemas = {
        str(function.get("name")): function.get("parameters") or function.get("input_schema") or {}
        for function in functions
        if isinstance(function, Mapping)
    }
    calls = list(_calls(text))
    return bool(calls) and all(
        isinstance(call.name, str) and call.name in schemas and _fits(call, schemas[call.name]) for call in calls
    )


def _calls(text: str) -> Iterator[_Call]:
    if tagged := _TAGGED_CALL.findall(text):
        for name, body, closing in tagged:
            yield _Call(name, dict.fromkeys(_TAGGED_ARGUMENT.findall(body)), is_typed=False) if closing else _MALFORMED
        return
    position = 0
    while match := _JSON_CALL.search(text, position):
        try:
            call, position = json.JSONDecoder().raw_decode(text, match.start())
        except (ValueError, RecursionError):
            yield _MALFORMED
            return
        arguments = call.get("arguments", call.get("parameters"))
        yield _Call(call.get("name"), parse_embedded_json(arguments) if isinstance(arguments, str) else arguments)


def _fits(call: _Call, schema: object) -> bool:
    """Whether a call has every required argument and no unknown one, each of its type. What is nested is not read."""
    if not isinstance(call.arguments, Mapping):
        return False
    if not isinstance(schema, Mapping):
        return True
    required = schema.get("required")
    if isinstance(required, list) and not all(str(name) in call.arguments for name in required):
        return False
    properties = schema.get("properties")
    if not isinstance(properties, Mapping):
        return True
    for name, value in call.arguments.items():
        if name not in properties and not schema.get("additionalProperties"):
            return False
        if call.is_typed and not _has_type(value, properties.get(name)):
            return False
    return True


def _has_type(value: object, schema: object) -> bool:
    if not isinstance(schema, Mapping):
        return True
    if isinstance(schema.get("enum"), list):
        return value in schema["enum"]
    wanted = _JSON_TYPES.get(str(schema.get("type")))
    return wanted is None or type(value) in wanted  # To `isinstance`, true would be an integer.

"""Read the values that servers print with Python's `repr`, without running anything."""

import re
from typing import Any

import orjson

from vocabsmith.common import limits
from vocabsmith.traffic.logs.model import BadRecord

CUT = "..."  # Stands where the middle of a string or a list was left out.

_ESCAPE = r"\\(?:[\\'\"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"
_STRING = re.compile(rf"""b?(?:'(?:[^'\\]++|{_ESCAPE})*+'|"(?:[^"\\]++|{_ESCAPE})*+")""")
_NUMBERS = re.compile(r"\[[0-9, ]*+\]")
_OPENING = re.compile(r"[\[{]|([\w.]*+)\(")
_CLOSING = {"[": "]", "{": "}", "(": ")"}
_KEYWORD = re.compile(r"(\w++)=")
_OTHER = re.compile(r"<[^<>]*+>|\s*+[^\s,:'\"()\[\]{}]++")  # None, a number, or such as <Modality.IMAGE: 1>.
_SEPARATOR = re.compile(r"\s*+,?\s*+")
_CONSTANTS = {"None": None, "True": True, "False": False}
_GAP = f" {CUT} "

CLASS_KEY = "class name"


def read_repr(text: str, start: int) -> tuple[Any, int]:
    """Return the value at a position, and where it ends.

    `Point(x=1)` gives {"class name": "Point", "x": 1}, and a tuple a list. SGLang cuts a value as `'ab' ... 'yz'` or
    `[1] ... [9]`. These give "ab...yz" and [1, "...", 9], as in its JSON.
    """
    return _value(text, start, 0)


def _value(text: str, start: int, depth: int) -> tuple[Any, int]:
    value, end = _whole_value(text, start, depth)
    if not text.startswith(_GAP, end):
        return value, end
    tail, end = _whole_value(text, end + len(_GAP), depth)
    if isinstance(value, str) and isinstance(tail, str):
        return value + CUT + tail, end
    if isinstance(value, list) and isinstance(tail, list):
        return [*value, CUT, *tail], end
    raise _unreadable()


def _whole_value(text: str, start: int, depth: int) -> tuple[Any, int]:
    if depth > limits.NESTING:
        raise BadRecord(f"is nested over {limits.NESTING} levels deep")
    if match := _STRING.match(text, start):
        inside = match[0].removeprefix("b")[1:-1]
        return inside.encode("latin-1", "backslashreplace").decode("unicode_escape"), match.end()
    if match := _NUMBERS.match(text, start):  # Token ids, which are most of a log.
        try:
            return orjson.loads(match[0]), match.end()
        except orjson.JSONDecodeError:
            raise _unreadable() from None
    if match := _OPENING.match(text, start):
        return _container(text, match, depth + 1)
    if match := _OTHER.match(text, start):
        return _constant(match[0].strip()), match.end()
    raise _unreadable()


def _container(text: str, opening: re.Match[str], depth: int) -> tuple[Any, int]:
    """Read a list, a tuple, a dict, or an object with its fields."""
    closing = _CLOSING[opening[0][-1]]
    items = []
    fields = {CLASS_KEY: opening[1]} if opening[1] else {}
    position = opening.end()
    while not text.startswith(closing, position):
        if keyword := _KEYWORD.match(text, position):
            fields[keyword[1]], position = _value(text, keyword.end(), depth)
        else:
            item, position = _value(text, position, depth)
            if text.startswith(": ", position):
                fields[str(item)], position = _value(text, position + len(": "), depth)
            else:
                items.append(item)
        separator = _SEPARATOR.match(text, position)
        assert separator is not None
        position = separator.end()
    return (fields if fields or closing == "}" else items), position + 1


def _constant(word: str) -> Any:
    if word in _CONSTANTS:
        return _CONSTANTS[word]
    try:
        return orjson.loads(word)
    except orjson.JSONDecodeError:
        return word


def _unreadable() -> BadRecord:
    return BadRecord("has a value that is cut off, or is not as Python prints one", remedy="Mend the line")

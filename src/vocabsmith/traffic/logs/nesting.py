"""Check the depth of a log's value without a walk through it in Python, which would cost more than parsing it."""

import orjson

from vocabsmith.common import limits

_ORJSON_NESTING = 255  # It refuses to write anything deeper.


def is_too_deep(value: object) -> bool:
    """Return whether lists and dictionaries are nested more than `limits.NESTING` deep."""
    wrapped = value
    for _ in range(_ORJSON_NESTING - limits.NESTING + 1):
        wrapped = [wrapped]
    try:
        orjson.dumps(wrapped)
    except orjson.JSONEncodeError:  # It is near the limit or past it, or has something that JSON lacks.
        return limits.is_too_deep(value)
    return False

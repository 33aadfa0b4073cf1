"""The time of a request, however a log spells it."""

import contextlib
import math
import re
import warnings
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from vocabsmith.traffic.logs.model import BadRecord

_NAMES = ("time", "timestamp", "created", "created_at", "start_time", "ts", "@timestamp", "starttime", "createdat")
_COMPACT = re.compile(r"20\d{12}")  # 20251118225506. As milliseconds it would be in the 27th century.
_EXAMPLE = "2025-11-18T22:55:06Z"


def time_of(*holders: Any) -> float | None:
    """Return the first time that any of these has, in seconds."""
    values = (holder.get(name) for holder in holders if isinstance(holder, Mapping) for name in _NAMES)
    return next((_seconds(value) for value in values if value is not None and value != ""), None)


def _seconds(value: Any) -> float:
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        if math.isfinite(number := float(value)) and not _COMPACT.fullmatch(str(value)):
            while number > 1e11:  # As seconds that would be past the year 5000, so it is in a smaller unit.
                number /= 1000
            return number
    text = str(value).strip().removesuffix(" UTC")
    try:
        moment = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        moment = _spelled_out(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _spelled_out(text: str) -> datetime:
    """Read it both ways round, and with two sets of defaults. Only a whole date with one meaning gives one answer."""
    from dateutil import parser

    text = re.sub(r"^(\d\d/\w{3}/\d{4}):", r"\1 ", text[:100])  # As web servers write it.
    readings = ((datetime(2001, 1, 1), False), (datetime(2002, 3, 3), not re.match(r"\d{4}", text)))
    try:
        with warnings.catch_warnings(action="error"):  # Of a time zone that is only a name.
            moments: list[datetime] = [parser.parse(text, default=one, dayfirst=first) for one, first in readings]
            moments[0].utcoffset()
    except (ValueError, ArithmeticError, Warning):
        raise BadRecord(f"has a time that is neither a number nor a date such as {_EXAMPLE} ({text!r:.40})") from None
    if moments[0] != moments[1]:
        raise BadRecord(f"has a time that can be read in two ways ({text!r:.40}); write it as {_EXAMPLE}")
    return moments[0]

"""Read the time of a request, however a log spells it."""

import math
import re
import warnings
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from vocabsmith.common.threads import GLOBAL_STATE
from vocabsmith.traffic.logs.model import BadRecord

_TIME_KEYS = (
    "time",
    "timestamp",
    "created",
    "created_at",
    "start_time",
    "ts",
    "@timestamp",
    "starttime",
    "createdat",
)
_COMPACT_DATE = re.compile(r"20\d{12}")  # 20251118225506. As milliseconds it would be in the 27th century.
_MOST_SECONDS = 1e11  # As seconds, more would be past the year 5000, so such a number is in a smaller unit.
_LONGEST_DATE = 100  # In characters.
_EXAMPLE = "2025-11-18T22:55:06Z"


def time_of(*holders: Any) -> float | None:
    """Return the first time that any of these mappings has, in seconds. What is no mapping is passed over."""
    for holder in holders:
        if not isinstance(holder, Mapping):
            continue
        for key in _TIME_KEYS:
            value = holder.get(key)
            if value is not None and value != "":
                return _seconds(value)
    return None


def _seconds(value: Any) -> float:
    """Convert a number or a date to seconds since 1970. A date without a time zone is in UTC."""
    number = _as_number(value)
    if number is not None:
        while number > _MOST_SECONDS:
            number /= 1000
        return number
    text = str(value).strip().removesuffix(" UTC")
    try:
        moment = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        moment = _parse_free_form(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _as_number(value: Any) -> float | None:
    """Return a value as a finite number, or None if it is none or is a date written in digits alone."""
    try:
        number = float(value)
        if math.isfinite(number) and not _COMPACT_DATE.fullmatch(str(value)):
            return number
    except (ValueError, TypeError, OverflowError):
        pass
    return None


def _parse_free_form(text: str) -> datetime:
    """Parse a date such as "Nov 18, 2025 10:55 PM", and refuse one that would have to be guessed.

    It is read month first and day first, and with two sets of defaults. Only a whole date with one meaning gives the
    same answer both times: "18/11/2025" does, and "01/02/2025" and "Nov 18" do not.
    """
    from dateutil import parser

    text = re.sub(r"^(\d\d/\w{3}/\d{4}):", r"\1 ", text[:_LONGEST_DATE])  # Web servers write 18/Nov/2025:22:55:06.
    starts_with_year = re.match(r"\d{4}", text) is not None  # Then the month comes next, everywhere.
    try:
        # dateutil only warns of a time zone that it does not know.
        with GLOBAL_STATE, warnings.catch_warnings(action="error"):
            moment: datetime = parser.parse(text, default=datetime(2001, 1, 1), dayfirst=False)
            other_reading = parser.parse(text, default=datetime(2002, 3, 3), dayfirst=not starts_with_year)
            moment.utcoffset()  # Raises for an offset of a day or more.
    except (ValueError, ArithmeticError, Warning):
        raise BadRecord(f"has a time that is neither a number nor a date such as {_EXAMPLE} ({text!r:.40})") from None
    if moment != other_reading:
        raise BadRecord(f"has a time that can be read in two ways ({text!r:.40}); write it as {_EXAMPLE}")
    return moment

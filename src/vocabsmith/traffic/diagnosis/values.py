"""Find what may be a date, a time, a counter or an id in a text."""

import re

_MONTH_OR_DAY = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    "|Nov(?:ember)?|Dec(?:ember)?|Mon(?:day)?|Tue(?:sday)?|Wed(?:nesday)?|Thu(?:rsday)?|Fri(?:day)?|Sat(?:urday)?"
    "|Sun(?:day)?)"
)
# A word is letters and digits, with hyphens or underscores inside. A value is a word with a digit, and any others or
# names of months that are joined to it: "Mon, 2 Mar 2026 09:00:00 PM" is one value, and so is a UUID.
_WORD = r"[A-Za-z_-]{0,64}+\d[A-Za-z\d_-]{0,128}+"
_JOINT = r"(?:[:./+ ]|, |  | at )"
_FROM_FIRST_DIGIT = re.compile(rf"\d[A-Za-z\d_-]{{0,128}}+(?:{_JOINT}(?:{_WORD}|(?:{_MONTH_OR_DAY}|[AP]M)\b)){{0,12}}")
_BEFORE_FIRST_DIGIT = re.compile(rf"(?:\b{_MONTH_OR_DAY}{_JOINT}){{1,2}}\Z")
_WORD_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-"
_LONGEST_NAMES = len("Wednesday, September, ")

_CLOCK_OR_DATE = re.compile(rf"(?:[\d:./+, TZ-]|[AP]M|at|st|nd|rd|th|{_MONTH_OR_DAY})+")
_HAS_PARTS = re.compile(rf"\d[:/]\d|\d\d[.-]\d\d?[.-]\d|{_MONTH_OR_DAY}")
_EPOCH = re.compile(r"[12]\d{9}(?:\d{3}|\.\d+)?")  # Seconds or milliseconds since 1970.


def split_at_values(text: str) -> list[str]:
    """Cut a text so that every second part is a value. "At 9:30 on req_a1." gives "At ", "9:30", " on ", "req_a1", ".".

    It is many times quicker to find a digit first, and then look back.
    """
    parts = []
    position = 0
    for match in _FROM_FIRST_DIGIT.finditer(text):
        before = text[position : match.start()].rstrip(_WORD_CHARACTERS)
        if names := _BEFORE_FIRST_DIGIT.search(before, max(len(before) - _LONGEST_NAMES, 0)):
            before = before[: names.start()]
        parts += [before, text[position + len(before) : match.end()]]
        position = match.end()
    return [*parts, text[position:]]


def alike_but_for_values(first: str, second: str) -> bool:
    return split_at_values(first)[::2] == split_at_values(second)[::2]


def is_clock_or_date(value: str) -> bool:
    return bool(_EPOCH.fullmatch(value) or (_CLOCK_OR_DATE.fullmatch(value) and _HAS_PARTS.search(value)))

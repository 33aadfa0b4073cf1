"""Make users' text safe to show, and put amounts into words."""

import re

# Controls drive a terminal, the bidirectional overrides reorder what follows, and surrogates cannot be encoded.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text on one line, with each unsafe character spelled as its escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def count_of(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun, such as "1 token" or "2,048 tokens"."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def byte_size(number: float) -> str:
    """Return a number of bytes in decimal units, such as "1.5 MB"."""
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if number >= size:
            return f"{number / size:.1f} {unit}"
    return count_of(int(number), "byte")

"""A bound on how much longer a normalizer or a decoder can make a text."""

from collections.abc import Iterable
from typing import Any


def most_growth(stages: Iterable[dict[str, Any]]) -> float:
    """Return the most times longer that these stages could make a text.

    Stages multiply only where a later one can match what an earlier one wrote: a -> bb and then b -> ccc give 6, but
    a -> bb and then x -> ccc give 3.
    """
    bound = 1.0
    written: set[str] = set()  # The characters that the stages so far may have put in.
    for stage in stages:
        if stage["type"] == "Replace":
            shortest_match = max(len(stage["pattern"].get("String") or ""), 1)
            factor = len(stage["content"]) / shortest_match
            if _may_match_again(stage["pattern"], written):
                factor *= bound
            bound = max(factor, bound)
            written.update(stage["content"])
        elif stage["type"] == "Prepend":
            bound += len(stage["prepend"])
            written.update(stage["prepend"])
        elif stage["type"] == "ByteLevel":
            bound *= 2
    return bound


def _may_match_again(pattern: dict[str, str], written: set[str]) -> bool:
    """Return whether a Replace's pattern could match all through what the earlier stages wrote."""
    regex = pattern.get("Regex", "")
    has_alternatives = "|" in regex.replace(r"\|", "")
    if regex.startswith(("^", r"\A")) and not has_alternatives:  # It matches only at a token's start.
        return False
    if string := pattern.get("String"):
        return not written.isdisjoint(string)
    return True

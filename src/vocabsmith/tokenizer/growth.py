"""A bound on how much longer a normalizer or a decoder can make a text."""

from collections.abc import Iterable
from typing import Any


def most_growth(stages: Iterable[dict[str, Any]]) -> float:
    """Steps multiply only where a later one can match what an earlier one wrote."""
    bound, written = 1.0, set[str]()
    for stage in stages:
        if stage["type"] == "Replace":
            fixed, regex = stage["pattern"].get("String"), stage["pattern"].get("Regex", "")
            factor = len(stage["content"]) / max(len(fixed or ""), 1)
            whole_token = regex.startswith(("^", r"\A")) and "|" not in regex.replace(r"\|", "")
            feeds = not whole_token and (not fixed or not written.isdisjoint(fixed))
            bound = max(bound * factor if feeds else factor, bound)
            written.update(stage["content"])
        elif stage["type"] == "Prepend":
            bound += len(stage["prepend"])
            written.update(stage["prepend"])
        elif stage["type"] == "ByteLevel":
            bound *= 2
    return bound

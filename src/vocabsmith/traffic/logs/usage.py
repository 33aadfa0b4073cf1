"""Read the server's own counts from a response's `usage`."""

from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.model import LoggedUsage


def token_count(value: Any) -> int | None:
    """Return a logged count, or None if the value is none."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 15:
        value = int(value)
    if type(value) in (int, float) and 0 <= value < 2**48:
        return int(value)
    return None


def read_usage(usage: Any) -> LoggedUsage | None:
    """Read a `usage` object of OpenAI's chat, completions or Responses endpoint, or of Anthropic's."""
    if not isinstance(usage, Mapping):
        return None
    prompt = _first_count(usage, "prompt_tokens", "input_tokens")
    cached = _first_count(usage, "cached_tokens", "cache_read_input_tokens")
    for key in ("prompt_tokens_details", "input_tokens_details"):
        if cached is None and key in usage and isinstance(usage.get(key), Mapping):
            cached = token_count(usage[key].get("cached_tokens"))
    if prompt is not None and "prompt_tokens" not in usage:
        # Anthropic's `input_tokens` leaves out what was read from its cache, and what was written to it.
        for key in ("cache_read_input_tokens", "cache_creation_input_tokens"):
            prompt += token_count(usage.get(key)) or 0
    counts = LoggedUsage(prompt, cached, _first_count(usage, "completion_tokens", "output_tokens"))
    return None if counts == (None, None, None) else counts


def _first_count(usage: Mapping[str, Any], *keys: str) -> int | None:
    for key in keys:
        if key in usage and (count := token_count(usage[key])) is not None:
            return count
    return None

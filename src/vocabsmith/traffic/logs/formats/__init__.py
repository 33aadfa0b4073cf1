"""The formats of log that we read, one file each. A new one is a file with a `LogFormat`, and a line in the list."""

import importlib

from vocabsmith.traffic.logs.entries import LogEntry, first_keys
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.model import BadRecord


def _format_in(module_name: str) -> LogFormat:
    """Return the `FORMAT` that a module of this package defines."""
    log_format: LogFormat = importlib.import_module(f"{__name__}.{module_name}").FORMAT
    return log_format


# The first that recognizes an entry reads it, so a format stands before any that is known by fewer fields.
LOG_FORMATS: tuple[LogFormat, ...] = (
    _format_in("mooncake"),
    _format_in("claude_code"),
    _format_in("codex"),
    _format_in("atif"),
    _format_in("opentelemetry"),
    _format_in("langfuse"),
    _format_in("litellm"),
    _format_in("vllm_log"),
    _format_in("sglang_log"),
    _format_in("bedrock"),
    _format_in("gemini"),
    _format_in("openai_responses"),
    _format_in("chat_messages"),
    _format_in("swe_agent"),
    _format_in("sharegpt"),
    _format_in("lmsys"),
    _format_in("plain_prompt"),
)


def detect_format(entry: LogEntry) -> LogFormat:
    """Return the first format that recognizes an entry. One file may hold entries of several."""
    for log_format in LOG_FORMATS:
        if log_format.recognizes(entry):
            return log_format
    present = first_keys(entry.outer)
    raise BadRecord(f"is not a conversation or a request: it has no `messages` or `prompt`, but {present}")

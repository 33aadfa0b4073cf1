"""The formats of log that we read, one file each. A new one is a file with a `LogFormat`, and a line in the list."""

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.formats import chat_messages, lmsys, mooncake, plain_prompt, sharegpt, swe_agent
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.model import BadRecord

# The first that recognizes an entry reads it, so a format stands before any that is known by fewer fields.
LOG_FORMATS: tuple[LogFormat, ...] = (
    mooncake.FORMAT,
    chat_messages.FORMAT,
    swe_agent.FORMAT,
    sharegpt.FORMAT,
    lmsys.FORMAT,
    plain_prompt.FORMAT,
)

_FIELDS_SHOWN = 8


def detect_format(entry: LogEntry) -> LogFormat:
    """Return the first format that recognizes an entry. One file may hold entries of several."""
    for log_format in LOG_FORMATS:
        if log_format.recognizes(entry):
            return log_format
    present = ", ".join(list(entry.outer)[:_FIELDS_SHOWN]) or "no fields"
    raise BadRecord(f"is not a conversation or a request: it has no `messages` or `prompt`, but {present}")

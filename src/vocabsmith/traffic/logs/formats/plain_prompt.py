"""Requests to a completions endpoint, whose prompt is text that needs no chat template.

{"prompt": "User: Depth?\\nBot:", "max_tokens": 9}
"""

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.model import REQUEST, Record


def recognizes(entry: LogEntry) -> bool:
    return "prompt" in entry.fields


def read(entry: LogEntry) -> Record:
    return Record(fields=entry.fields, request=entry.plain_request(entry.fields["prompt"]), unit=REQUEST)


FORMAT = LogFormat(name="prompt", recognizes=recognizes, read=read)

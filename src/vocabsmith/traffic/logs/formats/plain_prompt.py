"""Requests to a completions endpoint, whose prompt is text that needs no chat template.

{"prompt": "User: Depth?\\nBot:", "max_tokens": 9}
"""

from dataclasses import replace

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.model import REQUEST, BadRecord, Record


def recognizes(entry: LogEntry) -> bool:
    return "prompt" in entry.fields


def read(entry: LogEntry) -> Record:
    prompt = entry.fields["prompt"]
    if not isinstance(prompt, str) or not prompt:
        raise BadRecord("has a `prompt` that is not one string of text")
    return Record(fields=entry.fields, request=replace(entry.request, text=entry.intern(prompt)), unit=REQUEST)


FORMAT = LogFormat(name="prompt", recognizes=recognizes, read=read)

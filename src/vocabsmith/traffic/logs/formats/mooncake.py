"""Mooncake's traces, which have no text: a prompt is its length and the hash of each of its blocks.

{"timestamp": 27482, "input_length": 600, "hash_ids": [46, 47]}
"""

from dataclasses import replace

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.model import REQUEST, BadRecord, LoggedUsage, Record
from vocabsmith.traffic.logs.times import LoggedTime, time_in
from vocabsmith.traffic.logs.usage import token_count

BLOCK_TOKENS = 512
TIME_STEPS = 1000  # To a second: its times are milliseconds since the trace began.


def recognizes(entry: LogEntry) -> bool:
    return "hash_ids" in entry.fields


def read(entry: LogEntry) -> Record:
    """Read a request as blocks. The entry above gives [(46, 512), (47, 88)]."""
    hashes = entry.fields["hash_ids"]
    length = entry.fields.get("input_length")
    are_numbers = isinstance(hashes, list) and all(isinstance(block_hash, int) for block_hash in hashes)
    if not are_numbers or not isinstance(length, int) or length <= 0:
        raise BadRecord("needs `hash_ids` as a list of numbers, and an `input_length`")
    if len(hashes) != (length + BLOCK_TOKENS - 1) // BLOCK_TOKENS:
        raise BadRecord(f"has {len(hashes):,} hashes for {length:,} tokens, and each should cover {BLOCK_TOKENS}")
    blocks = [(block_hash, min(BLOCK_TOKENS, length - index * BLOCK_TOKENS)) for index, block_hash in enumerate(hashes)]
    request = replace(entry.request, blocks=blocks)
    if request.usage is None and (written := token_count(entry.fields.get("output_length"))) is not None:
        request.usage = LoggedUsage(output_tokens=written)
    if isinstance(request.time, LoggedTime) and request.time.field == "timestamp":
        request.time = time_in("timestamp", entry.fields.get("timestamp"), per_second=TIME_STEPS)
    return Record(fields=entry.fields, request=request, unit=REQUEST)


FORMAT = LogFormat(name="mooncake", recognizes=recognizes, read=read)

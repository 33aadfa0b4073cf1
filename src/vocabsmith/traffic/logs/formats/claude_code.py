"""The transcripts of Claude Code: a session, with a piece of a message or some bookkeeping on each line.

{"type": "user", "uuid": "u1", "parentUuid": null, "sessionId": "s", "message": {"role": "user", "content": "Depth?"}}
"""

import re
from collections.abc import Iterator

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.formats.agent_sessions import joined, lines_of, report_bad_line, session_record
from vocabsmith.traffic.logs.formats.chat_shapes import has_chat_or_prompt, label_in
from vocabsmith.traffic.logs.formats.claude_code_calls import session_calls
from vocabsmith.traffic.logs.formats.claude_code_tree import TranscriptTree
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.model import BadRecord, Record

# Each version adds types of line. Most have the session's id, and the others have one of these.
_OWN_FIELDS = ("sessionid", "leafuuid", "issidechain", "agentid")
_OWN_TYPES = re.compile(r"(file-history|attribution|api-request|fork-context)-.*|agent_metadata")
_TYPE = re.compile(r"[a-z][a-z_-]*")
_OTHERS_FIELDS = ("input", "contents", "steps", "attributes", "traceid", "request", "body")


def recognizes(entry: LogEntry) -> bool:
    outer = entry.outer
    line_type = label_in(outer.get("type"))
    if line_type is None or not _TYPE.fullmatch(line_type):
        return False
    if "uuid" in outer and "issidechain" in outer:
        return "message" in outer or not has_chat_or_prompt(entry)
    if not any(name in outer for name in _OWN_FIELDS) and not _OWN_TYPES.fullmatch(line_type):
        return False
    return not any(name in outer for name in _OTHERS_FIELDS) and not has_chat_or_prompt(entry)


def gather(entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """Join the lines of each session. One that was resumed has a new id, but goes on from a line of the old one."""
    lines: list[LogEntry] = []
    session_ids: set[str | None] = set()
    uuids: set[str] = set()
    for entry in entries:
        uuid, session_id = label_in(entry.outer.get("uuid")), label_in(entry.outer.get("sessionid"))
        if uuid:
            parent = label_in(entry.outer.get("parentuuid") or entry.outer.get("logicalparentuuid"))
            if uuids and session_id and session_id not in session_ids and parent not in uuids:
                yield _session(lines)
                lines, session_ids, uuids = [], set(), set()
            uuids.add(uuid)
            session_ids.add(session_id)
        lines.append(entry)
    if lines:
        yield _session(lines)


def read(entry: LogEntry) -> Record:
    tree = TranscriptTree()
    for line in lines_of(entry):
        try:
            tree.add(line)
        except BadRecord as problem:
            report_bad_line(line, problem)
    return session_record(entry, session_calls(entry, tree))


def _session(lines: list[LogEntry]) -> LogEntry:
    first = next((line.outer for line in lines if "uuid" in line.outer), {})
    return joined(lines, {**first, "session_id": label_in(first.get("sessionid"))})


FORMAT = LogFormat(name="claude-code", recognizes=recognizes, read=read, gather=gather)

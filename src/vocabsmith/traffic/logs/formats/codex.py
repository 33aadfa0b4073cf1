"""The rollout files of OpenAI's Codex CLI: a session, with an item of the Responses API or an event on each line.

{"timestamp": "2026-01-05T10:00:00Z", "type": "response_item", "payload": {"type": "message", "role": "user", ...}}

Early versions wrote a header, and then the items without that envelope.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.formats.agent_sessions import joined, lines_of, report_bad_line, session_record
from vocabsmith.traffic.logs.formats.chat_shapes import has_chat_or_prompt, label_in, object_in
from vocabsmith.traffic.logs.formats.codex_rollout import Rollout
from vocabsmith.traffic.logs.formats.interface import LogFormat
from vocabsmith.traffic.logs.model import BadRecord, Record

_LINE_TYPES = ("session_meta", "response_item", "turn_context", "event_msg", "compacted")
_ENVELOPE_FIELDS = {"timestamp", "ordinal", "type", "payload", "metadata"}
_HEADER_FIELDS = {"id", "timestamp", "instructions", "git", "cwd", "originator", "cli_version", "model"}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def recognizes(entry: LogEntry) -> bool:
    outer = entry.outer
    if "payload" not in outer:
        return _is_early_header(outer) or _is_bare_item(outer) or outer == {"record_type": "state"}
    if outer.get("type") in _LINE_TYPES:
        return not has_chat_or_prompt(entry)
    # Each version adds types of line, most of which say nothing of the prompt.
    if not {"timestamp", "type"} <= outer.keys() <= _ENVELOPE_FIELDS or not isinstance(outer["payload"], Mapping):
        return False
    return outer["payload"].keys().isdisjoint(("messages", "prompt", "input", "contents"))


def gather(entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    """Join the lines of each session. A fork's file has its own header, and right after that its parent's."""
    lines: list[LogEntry] = []
    header_ids: list[Any] = []
    past_headers = False
    for entry in entries:
        line_type, payload = _type_and_payload(entry)
        if line_type == "session_meta" and isinstance(payload, Mapping):
            if past_headers and payload.get("id") not in header_ids:
                yield _session(lines)
                lines, header_ids, past_headers = [], [], False
            header_ids.append(payload.get("id"))
        else:
            past_headers = True
        lines.append(entry)
    if lines:
        yield _session(lines)


def read(entry: LogEntry) -> Record:
    rollout = Rollout(entry)
    for line in lines_of(entry):
        line_type, payload = _type_and_payload(line)
        try:
            rollout.add(line, line_type, object_in(payload, "payload"))
        except BadRecord as problem:
            report_bad_line(line, problem)
    return session_record(entry, rollout.finish())


def _session(lines: list[LogEntry]) -> LogEntry:
    line_type, header = _type_and_payload(lines[0])
    if line_type != "session_meta" or not isinstance(header, Mapping):
        return joined(lines, {})
    return joined(lines, {"session_id": label_in(header.get("id")), **header})


def _type_and_payload(entry: LogEntry) -> tuple[Any, Any]:
    outer = entry.outer
    if "payload" in outer:
        return outer["type"], outer["payload"]
    if "type" in outer:
        return "response_item", outer
    return ("session_meta" if "id" in outer else "state"), outer


def _is_early_header(outer: Mapping[str, Any]) -> bool:
    return {"id", "timestamp"} <= outer.keys() <= _HEADER_FIELDS and _UUID.fullmatch(str(outer["id"])) is not None


def _is_bare_item(outer: Mapping[str, Any]) -> bool:
    item_type = label_in(outer.get("type"))
    if item_type is None or "model" in outer or "messages" in outer or "prompt" in outer:
        return False
    if item_type == "message":
        return "role" in outer and isinstance(outer.get("content"), list)
    if item_type == "reasoning":
        return "summary" in outer
    return item_type.endswith(("_call", "_call_output")) and ("call_id" in outer or "action" in outer)


FORMAT = LogFormat(name="codex", recognizes=recognizes, read=read, gather=gather)

"""Read the output of vLLM or SGLang: lines of text, a few of which are about requests.

Each such line becomes the value that the engine writes when it is told to log JSON, so one format reads both.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from vocabsmith.inputs.lines import TextStream, numbered_lines
from vocabsmith.traffic.logs.model import BadRecord
from vocabsmith.traffic.logs.python_reprs import read_repr

# The start of each message of vLLM's that we read. The arguments say whether prompts are cut.
VLLM_ARGUMENTS = ("args: ", "non-default args: ")
VLLM_MESSAGE = re.compile(
    r"Received request .+?: (prompt|params): |Request .+? (details: prompt|JSON body): |Generated response |"
    r"Request .{1,200}? failed\b|" + "|".join(VLLM_ARGUMENTS)
)

# Before an engine's own prefix there may be a process's name, or that of a container, but no quoted text.
_LEAD = r"[^'\"{\n]{0,200}?"
_VLLM_PREFIX = r"(?:DEBUG|INFO|WARNING) (?P<time>\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?) \[?[\w./]+\.py:\d+\] "
_SGLANG_PREFIX = r"\[(?P<time>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?)[^\]\n]{0,40}\] "
_VLLM_LINE = re.compile(_LEAD + _VLLM_PREFIX)
_SGLANG_LINE = re.compile(_LEAD + _SGLANG_PREFIX)
_SGLANG_EVENTS = {"Receive: obj=": "request.received", "Finish: obj=": "request.finished"}
_SGLANG_FIELD = re.compile(r", (\w+)=")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")

# For each engine: the starts of lines that only it writes, and what makes it log requests.
_SGLANG_MESSAGE = r'(?:server_args=|Receive: |Receive OpenAI: |Finish: |(?:Prefill|Decode) batch|{"timestamp)'
_VLLM_JSON = r'{"asctime": "[^"]*", "levelname": "\w+", "name": "vllm[."]'
_ENGINES = (
    (
        re.compile(f"^(?:{_LEAD}{_VLLM_PREFIX}|{_VLLM_JSON})", re.MULTILINE),
        "start vLLM with VLLM_LOGGING_LEVEL=DEBUG, --enable-log-requests and --enable-log-outputs",
    ),
    (
        re.compile(f"^{_LEAD}{_SGLANG_PREFIX}{_SGLANG_MESSAGE}", re.MULTILINE),
        "start SGLang with --log-requests and --log-requests-level 3",
    ),
)
_YEAR = 2024  # vLLM logs none. This one has a 29 February.
_YEARS_BETWEEN = {("12", "01"): 1, ("01", "12"): -1}  # By month. The lines of two processes may be out of order.


def is_server_log(head: bytes) -> bool:
    """Whether the start of a file has a line that vLLM or SGLang wrote."""
    return _how_to_log_requests(head) is not None


def read_server_lines(text: TextStream, head: bytes) -> Iterator[tuple[int, Any]]:
    """Yield a value for each line about a request, with the line's number. All other lines are passed over."""
    has_requests = False
    for number, value in _values(text):
        has_requests |= not str(value.get("message")).startswith(VLLM_ARGUMENTS)
        yield number, value
    if has_requests:
        return
    if advice := _how_to_log_requests(head):
        text.ledger.note("server log", f"had no line about a request; {advice}", text.name)
    else:
        text.ledger.note("file", "not read, being neither JSON nor a log of vLLM's or SGLang's requests", text.name)


def _how_to_log_requests(head: bytes) -> str | None:
    """Return the advice for the engine that wrote the start of a file, or None if none did."""
    text = _COLOUR.sub("", head.decode(errors="replace"))
    return next((advice for sign, advice in _ENGINES if sign.search(text)), None)


def _values(text: TextStream) -> Iterator[tuple[int, dict[str, Any]]]:
    year, last_month = _YEAR, ""
    for number, raw_line in numbered_lines(text):
        line = raw_line.decode()
        if "\x1b" in line:  # Only in a prefix, since a message has it escaped.
            line = _COLOUR.sub("", line)
        try:
            if prefix := _VLLM_LINE.match(line):
                month = prefix["time"][:2]
                year += _YEARS_BETWEEN.get((last_month, month), 0)
                last_month = month
                value = _vllm_value(line[prefix.end() :], f"{year}-{prefix['time']}")
            elif prefix := _SGLANG_LINE.match(line):
                value = _sglang_value(line, prefix.end(), prefix["time"])
            else:
                value = _json_value(line)
        except BadRecord as problem:
            text.ledger.bad_record(text.place(number), str(problem), problem.remedy)
            continue
        if value is not None:
            yield number, value


def _vllm_value(message: str, time: str) -> dict[str, Any] | None:
    if not VLLM_MESSAGE.match(message):
        return None
    return {"asctime": time, "name": "vllm", "message": message}


def _sglang_value(line: str, start: int, time: str) -> dict[str, Any] | None:
    """Read a message such as `Finish: obj=GenerateReqInput(rid='a', ...), out={...}`, or one in JSON."""
    for opening, event in _SGLANG_EVENTS.items():
        if line.startswith(opening, start):
            value: dict[str, Any] = {"timestamp": time, "event": event}
            value["obj"], end = read_repr(line, start + len(opening))
            while field := _SGLANG_FIELD.match(line, end):
                value[field[1]], end = read_repr(line, field.end())
            return value
    return _json_value(line[start:])


def _json_value(line: str) -> dict[str, Any] | None:
    """Return a line of JSON from either engine, if it is about a request."""
    if not line.startswith(('{"timestamp"', '{"asctime"')):
        return None
    try:
        value: dict[str, Any] = json.loads(line)
    except (ValueError, RecursionError):
        raise BadRecord("is not valid JSON", remedy="Mend the line") from None
    is_about_a_request = value.get("event") in _SGLANG_EVENTS.values() or VLLM_MESSAGE.match(str(value.get("message")))
    return value if is_about_a_request else None

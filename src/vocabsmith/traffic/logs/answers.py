"""Take a server's answer out of what a proxy or a batch file has around it."""

import re
from collections.abc import Mapping
from typing import Any

from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.usage import token_count

_STATUS_KEYS = ("status_code", "status")
_BODY_KEYS = ("body", "body_raw")
_ANSWER_START = re.compile(
    r'\s*\{.{0,300}?"(choices": ?\[|candidates": ?\[|object": ?"response"|role": ?"assistant")', re.DOTALL
)
_EVENT_STARTS = ("data:", "event:", ":")  # The last starts a comment, which keeps a connection open.


def answer_in(response: Any) -> Any:
    """Return the body of a logged response. That of a stream is the list of its events, and a refusal is an `error`."""
    if not isinstance(response, Mapping):
        return _decoded(response)
    if has_error_status(response):
        return {"error": True}
    for key in _BODY_KEYS:
        body = _decoded(response.get(key))
        if body and isinstance(body, Mapping | list):
            return body
    return response


def is_broken_answer(answer: Any) -> bool:
    """Whether what `answer_in` gave is text that starts as a server's JSON. A proxy may cut a long body short."""
    return isinstance(answer, str) and _ANSWER_START.match(answer) is not None


def has_error_status(fields: Mapping[str, Any]) -> bool:
    """Whether a record or a response has an HTTP status that says that the call failed."""
    return any(400 <= (token_count(fields[key]) or 0) < 600 for key in _STATUS_KEYS if key in fields)


def _decoded(body: Any) -> Any:
    """Parse a text that is JSON, or server-sent events. Any other value comes back as it is."""
    if not isinstance(body, str) or not body.lstrip().startswith(_EVENT_STARTS):
        return parse_embedded_json(body)
    data = (parse_embedded_json(line.removeprefix("data:")) for line in body.split("\n") if line.startswith("data:"))
    events = [event for event in data if isinstance(event, Mapping)]
    if events and events[0].get("error"):  # The status was sent before the request was refused.
        return events[0]
    return events or body

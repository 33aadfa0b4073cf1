"""Count a call once, though a gateway or a tracing tool has logged it more often.

Pages of an API overlap, and an export may have each call in two tables. A framework and the client that it calls may
each record the call, the one inside the other.
"""

from dataclasses import dataclass, field

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import NoTraffic, Request


@dataclass(slots=True)
class _SeenCalls:
    """The hashes of the calls that were read so far, each with the end of its prompt."""

    with_times: set[int] = field(default_factory=set)
    by_own_id: set[int] = field(default_factory=set)
    by_parent_id: set[int] = field(default_factory=set)


def check_is_no_repeat(entry: LogEntry, request: Request, *, call_id: str | None, parent_id: str | None = None) -> None:
    """Leave out a call if an earlier one has its id and time, or is its parent or child, and its prompt ends alike."""
    if call_id is None:
        return
    seen = entry.state(_SeenCalls)
    ending = text_of(request.messages[-1]) if request.plain is None else str(request.plain_prompt)
    own, parent = hash((call_id, ending)), hash((parent_id, ending))
    with_time = hash((own, int(request.time or 0)))  # Some servers give every response the same id.
    if with_time in seen.with_times:
        raise NoTraffic("as a copy of a call that was read already")
    is_nested = own in seen.by_parent_id or parent in seen.by_own_id
    seen.with_times.add(with_time)
    seen.by_own_id.add(own)
    if parent_id is not None:
        seen.by_parent_id.add(parent)
    if is_nested:
        raise NoTraffic("as the same call as its parent or its child, as when two libraries trace one call")

"""What a log format provides."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from vocabsmith.traffic.logs.entries import LogEntry
from vocabsmith.traffic.logs.model import Record


def _each_alone(entries: Iterator[LogEntry]) -> Iterable[LogEntry]:
    return entries


@dataclass(frozen=True, kw_only=True, eq=False)
class LogFormat:
    """One way in which a log may write down requests or conversations."""

    # As a result's `formats` shows it: "sharegpt" gives "sharegpt, one conversation a record".
    name: str

    # Whether an entry is meant to be of this format. It is asked of every entry, so it only looks at the keys.
    recognizes: Callable[[LogEntry], bool]

    # Reads an entry as a request or a conversation. A `BadRecord` that it raises is reported with the file and line.
    read: Callable[[LogEntry], Record]

    # For a log that spreads one record over many lines: joins neighbouring entries of a file into those to `read`.
    # It leaves every check to `read`.
    gather: Callable[[Iterator[LogEntry]], Iterable[LogEntry]] = _each_alone

"""Tell which of the requests in a proxy's log never reached a model."""

from vocabsmith.traffic.logs.answers import has_error_status
from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.model import NoTraffic

_COUNTING_ROUTES = ("/count_tokens", "/input_tokens", ":countTokens", "/tokenize")


def check_was_served(entry: LogEntry) -> None:
    """Leave out a request that has no reply, if the log shows that it was refused, or only asked for a count."""
    if nested_value(entry.response, "error") or has_error_status(entry.outer):
        raise NoTraffic("as a failed call")
    if route_of(entry).endswith(_COUNTING_ROUTES):
        raise NoTraffic("as a call that only counts tokens")


def route_of(entry: LogEntry) -> str:
    """Return the address that a request was sent to, without its query, or "" if the log does not have it."""
    address = entry.fields.get("url") or entry.fields.get("path") or entry.fields.get("endpoint") or ""
    return str(address).partition("?")[0]

"""Short quotations of the traffic for an example, with secrets masked."""

import re
from collections.abc import Iterable

from vocabsmith.traffic.diagnosis.secrets import secret_spans
from vocabsmith.traffic.workload.template import TextDelta

MASK = "[masked]"
LENGTH = 60  # In characters.

# A UUID or a long hexadecimal number may be a key, or may open a session, whatever stands before it.
_LONG_ID = re.compile(rb"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]{0,32}\d)[0-9a-f]{16,}")
_ERRORS = "surrogatepass"


def excerpt(text: str, start: int, stop: int | None = None, *, hidden: Iterable[tuple[int, int]] = ()) -> str:
    """Quote a part of a text, `masked`, with an ellipsis where the text goes on."""
    start = max(start, 0)
    stop = min(start + LENGTH if stop is None else stop, len(text))
    before = "…" if start > 0 else ""
    after = "…" if stop < len(text) else ""
    return f"“{before}{masked(text, start, stop, hidden=hidden)}{after}”"


def masked(text: str, start: int, stop: int, *, hidden: Iterable[tuple[int, int]] = ()) -> str:
    """Return a part of a text without its secrets. The characters in the `hidden` spans are masked too.

    Secrets are found in the whole text, since a part of a key does not look like one.
    """
    data = text.encode(errors=_ERRORS)

    def in_bytes(position: int) -> int:
        return len(text[:position].encode(errors=_ERRORS))

    spans = [*secret_spans(data), *(match.span() for match in _LONG_ID.finditer(data))]
    spans += [(in_bytes(first), in_bytes(last)) for first, last in hidden]
    position, end = in_bytes(start), in_bytes(stop)
    pieces: list[str] = []
    for secret_start, secret_stop in sorted(spans):
        if secret_stop <= position or secret_start >= end:
            continue
        if secret_start > position or not pieces:
            pieces += [data[position:secret_start].decode(errors="replace"), MASK]
        position = secret_stop
    pieces.append(data[position:end].decode(errors="replace"))
    return "".join(pieces)


def shared_length(first: str, second: str) -> int:
    """Return the length of the common prefix of two texts."""
    return TextDelta.between(first, second).kept

"""Short quotations of the traffic for an example, with secrets masked."""

import re

from vocabsmith.traffic.diagnosis.secrets import secret_spans
from vocabsmith.traffic.workload.template import TextChange

MASK = "[masked]"
LENGTH = 60  # In characters.

# A UUID or a long hexadecimal number may be a key, or may open a session, whatever stands before it.
_LONG_ID = re.compile(rb"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{16,}")
_ERRORS = "surrogatepass"


def excerpt(text: str, start: int, stop: int | None = None, *, hidden: tuple[int, int] | None = None) -> str:
    """Quote a part of a text. The characters in the span `hidden` are masked too.

    Secrets are found in the whole text, since a part of a key does not look like one.
    """
    start = max(start, 0)
    stop = min(start + LENGTH if stop is None else stop, len(text))
    data = text.encode(errors=_ERRORS)

    def in_bytes(position: int) -> int:
        return len(text[:position].encode(errors=_ERRORS))

    spans = [*secret_spans(data), *(match.span() for match in _LONG_ID.finditer(data))]
    if hidden:
        spans.append((in_bytes(hidden[0]), in_bytes(hidden[1])))
    position, end = in_bytes(start), in_bytes(stop)
    pieces: list[str] = []
    for secret_start, secret_stop in sorted(spans):
        if secret_stop <= position or secret_start >= end:
            continue
        if secret_start > position or not pieces:
            pieces += [data[position:secret_start].decode(errors="replace"), MASK]
        position = secret_stop
    pieces.append(data[position:end].decode(errors="replace"))
    return quoted("".join(pieces), cut_before=start > 0, cut_after=stop < len(text))


def quoted(text: str, *, cut_before: bool = False, cut_after: bool = False) -> str:
    """Put a text in quotation marks, with an ellipsis at each end at which it was cut."""
    return f"“{'…' if cut_before else ''}{text}{'…' if cut_after else ''}”"


def shared_length(first: str, second: str) -> int:
    """Return the length of the common prefix of two texts."""
    return TextChange.between(first, second).kept

"""A timestamp, a counter or an id early in a prompt. The remedy holds it at one value.

Prompts that are alike but for such values show which *fields* vary. A field is known by the label before it, such as
"Current time: ", so that one found in a sample of the prompts can be held in all of them.
"""

import functools
import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vocabsmith.traffic.diagnosis.draft import Draft, Version
from vocabsmith.traffic.diagnosis.excerpts import LENGTH, excerpt, shared_length
from vocabsmith.traffic.diagnosis.values import is_clock_or_date, split_at_values
from vocabsmith.traffic.workload.prompts import ROOT, SentRequest

REMEDY = "Leave the value out, or hold it fixed. If the model needs it, add it to the newest message and keep it there."

_SAMPLE = 256  # Prompts, taken in runs, so that some are of one conversation.
_RUN = 4
_OPENING_CHARACTERS = 100_000  # A prompt's *opening* ends here, or at the model's first turn.
_LOOK_AHEAD = 400  # Characters after the opening that are compared too.
_MOST_FIELDS = 8  # More values than these that differ are data.
_LEAST_AFTER = 64  # Characters that must be the same again after a field.
_LABEL_CHARACTERS = 32
_LONG_ID = 8  # An id of so many characters may be a secret, so an example masks it.

# Outside a system message, a short number may be what the user asks about. It counts only with such a label, or none.
_SHORT_NUMBER = 7
_COUNTER_LABEL = re.compile(
    r"(?i)(?:id|req(?:uest)?|turn|step|call|count(?:er)?|seq(?:uence)?|nonce|session|run|trace|attempt|time|date)"
    r"(?:[ _-]?(?:number|no))?(?: is)?\W{0,4}\Z|(?:\A|\n)[^\w\n]*\Z"
)


class _Field(NamedTuple):
    """Where a value stands in a segment: after this label, which so many values before it have too."""

    label: str
    occurrence: int


class _Value(NamedTuple):
    """One value in a prompt."""

    text: str
    field: _Field
    start: int  # In the prompt.
    in_system: bool


@dataclass(frozen=True)
class _Head:
    """The start of a prompt, as fixed texts with a value between each two."""

    request: SentRequest
    text: str
    between: list[str]
    opening: list[tuple[str, list[str]]]  # Each segment's role and parts.

    @functools.cached_property
    def values(self) -> list[_Value]:
        """Only those in the opening."""
        values = []
        offset = 0
        for role, parts in self.opening:
            starts = list(itertools.accumulate(map(len, parts), initial=offset))
            in_system = role in ("system", "developer")
            values += [_Value(parts[index], field, starts[index], in_system) for index, field in _fields(parts)]
            offset = starts[-1]
        return values


class _Pair(NamedTuple):
    """Two prompts, and the values in which they differ before text that they have in common."""

    first: _Head
    second: _Head
    varying: list[int]  # Indices of their values.
    blocked: int  # The characters of that common text.

    @property
    def field(self) -> _Field:
        return self.first.values[self.varying[0]].field


def hold_timestamps(draft: Draft, version: Version) -> Version | None:
    """Return the traffic with every field that varies held at one value, or None if there is none."""
    heads = sorted(_sample(draft, version), key=lambda head: head.between)
    held: dict[_Field, str] = {}
    longest: dict[_Field, int] = {}
    pairs = [_compared(first, second) for first, second in itertools.pairwise(heads)]
    pairs = [pair for pair in pairs if pair.varying]
    if not pairs:
        return None
    for pair in pairs:
        for index in pair.varying:
            value, other = pair.first.values[index], pair.second.values[index]
            held.setdefault(value.field, value.text)
            longest[value.field] = max(longest.get(value.field, 0), len(value.text), len(other.text))
    requests = _with_values_held(draft, version.requests, held, longest)
    return replace(version, requests=requests, example=_example(pairs), remedy=REMEDY, holds_values=True)


def _sample(draft: Draft, version: Version) -> list[_Head]:
    """Return the heads of some prompts that have different openings."""
    opening_ends = _opening_ends(draft, version.requests)
    request_with: dict[int, SentRequest] = {}  # By the opening's last node.
    for indices in version.by_conversation():
        for index in indices:  # The last request stays, which has the most text after its opening.
            request_with[opening_ends[version.requests[index].node]] = version.requests[index]
    chosen = list(request_with.items())
    if len(chosen) > _SAMPLE:
        starts = random.Random(0).sample(range(0, len(chosen), _RUN), _SAMPLE // _RUN)
        chosen = [pair for start in sorted(starts) for pair in chosen[start : start + _RUN]]
    return [_head(draft, request, end) for end, request in chosen if end != ROOT]


def _opening_ends(draft: Draft, requests: Sequence[SentRequest]) -> dict[int, int]:
    """Return, for each node of these requests' prompts, the last node of its opening. Parents come first."""
    ends = {ROOT: ROOT}
    for request in requests:
        pending = []
        node = request.node
        while node not in ends:
            pending.append(node)
            node = draft.parents[node]
        for node in reversed(pending):
            parent = draft.parents[node]
            in_opening = ends[parent] == parent and draft.roles[node] not in ("assistant", "tool")
            ends[node] = node if in_opening else ends[parent]
    return ends


def _head(draft: Draft, request: SentRequest, opening_end: int) -> _Head:
    """Read a prompt's opening and a little more."""
    text = ""
    between = [""]
    opening = []
    limit = _OPENING_CHARACTERS
    in_opening = True
    for node in draft.path(request.node):
        segment = draft.text(node)[: limit - len(text)]
        parts = split_at_values(segment) if in_opening else [segment]
        between[-1] += parts[0]
        between += parts[2::2]
        opening.append((draft.roles[node], parts))
        text += segment
        if node == opening_end:
            in_opening = False
            limit = len(text) + _LOOK_AHEAD
        if len(text) >= limit:
            break
    return _Head(request, text, between, opening)


def _fields(parts: Sequence[str]) -> Iterator[tuple[int, _Field]]:
    """Yield the index of each value among a segment's parts, and its field."""
    seen: dict[str, int] = {}
    before = ""
    for index in range(1, len(parts), 2):
        before = (before + parts[index - 1][-_LABEL_CHARACTERS:])[-_LABEL_CHARACTERS:]
        line = before[before.rfind("\n") + 1 :]
        label = line if len(line.strip()) > 3 else before
        seen[label] = occurrence = seen.get(label, -1) + 1
        yield index, _Field(label, occurrence)
        before += "0"


def _compared(first: _Head, second: _Head) -> _Pair:
    """Find the values that differ in two prompts, and have enough common text behind them."""
    one_conversation = first.request.conversation == second.request.conversation
    differing: list[int] = []
    runs: list[int] = []  # For each of those: how many characters are the same from it to the next difference.
    for index, (before, other_before) in enumerate(zip(first.between, second.between, strict=False)):
        if runs:
            runs[-1] += shared_length(before, other_before)
        if before != other_before or index >= min(len(first.values), len(second.values)):
            break
        value, other = first.values[index], second.values[index]
        if value.text == other.text:
            if runs:
                runs[-1] += len(value.text)
        elif len(differing) < _MOST_FIELDS and (one_conversation or not _may_be_the_question(value)):
            differing.append(index)
            runs.append(0)
        else:
            break
    while differing:
        own_length = sum(len(first.values[index].text) for index in differing)
        if runs[-1] >= _LEAST_AFTER and sum(runs) >= 2 * own_length:
            break
        del differing[-1], runs[-1]
    return _Pair(first, second, differing, sum(runs))


def _may_be_the_question(value: _Value) -> bool:
    if value.in_system or len(value.text) >= _SHORT_NUMBER or is_clock_or_date(value.text):
        return False
    return not _COUNTER_LABEL.search(value.field.label)


def _with_values_held(
    draft: Draft, requests: Sequence[SentRequest], held: Mapping[_Field, str], longest: Mapping[_Field, int]
) -> list[SentRequest]:
    """Return the requests with each of these fields at its value, in their openings."""
    mended_segments: dict[int, int] = {}

    def mended_segment(node: int) -> int:
        segment = draft.segment_of[node]
        if segment not in mended_segments:
            text = draft.text(node)
            parts = split_at_values(text[:_OPENING_CHARACTERS])
            for index, field in _fields(parts):
                if field in held and len(parts[index]) <= 2 * longest[field]:
                    parts[index] = held[field]
            mended = "".join(parts) + text[_OPENING_CHARACTERS:]
            mended_segments[segment] = segment if mended == text else draft.segment(mended)
        return mended_segments[segment]

    nodes = {ROOT: ROOT}
    for node, opening_end in _opening_ends(draft, requests).items():
        if node != ROOT:
            segment = mended_segment(node) if opening_end == node else draft.segment_of[node]
            nodes[node] = draft.child(nodes[draft.parents[node]], segment, draft.roles[node])
    return [request._replace(node=nodes[request.node]) for request in requests]


def _example(pairs: Sequence[_Pair]) -> str:
    """Quote the field that blocks the most text, from the earliest two prompts that show it."""
    blocked = Counter[_Field]()
    for pair in pairs:
        blocked[pair.field] += pair.blocked
    pair = max(pairs, key=lambda pair: (blocked[pair.field], -pair.first.request.source.number))
    first, second = _quote(pair.first, pair.varying, after=40), _quote(pair.second, pair.varying, after=0)
    return f"One prompt has {first}, and another {second}."


def _quote(head: _Head, varying: Sequence[int], *, after: int) -> str:
    """Quote the first of some values with its label and so many characters after it, and say where it is."""
    values = [head.values[index] for index in varying]
    ids = [value for value in values if len(value.text) >= _LONG_ID and not is_clock_or_date(value.text)]
    hidden = [(value.start, value.start + len(value.text)) for value in ids]
    first = values[0]
    stop = first.start + min(len(first.text), LENGTH) + after
    quotation = excerpt(head.text, first.start - len(first.field.label), stop, hidden=hidden)
    return f"{quotation} ({head.request.source.place})"

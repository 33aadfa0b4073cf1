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
from vocabsmith.traffic.diagnosis.excerpts import excerpt, shared_length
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
_LONG_ID = 16  # An example masks an id of so many characters.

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


def hold_timestamps(draft: Draft, version: Version) -> Version | None:
    """Return the traffic with every field that varies held at one value, or None if there is none."""
    heads = sorted(_sample(draft, version), key=lambda head: head.between)
    held: dict[_Field, str] = {}
    longest: dict[_Field, int] = {}
    examples = []
    for first, second in itertools.pairwise(heads):
        varying, blocked = _varying_values(first, second)
        for index in varying:
            value, other = first.values[index], second.values[index]
            held.setdefault(value.field, value.text)
            longest[value.field] = max(longest.get(value.field, 0), len(value.text), len(other.text))
        if varying:
            examples.append((first, second, varying[0], blocked))
    if not held:
        return None
    weights = Counter[_Field]()
    for first, _, index, blocked in examples:
        weights[first.values[index].field] += blocked
    first, second, index, _ = max(examples, key=lambda example: weights[example[0].values[example[2]].field])
    if second.request.source.number < first.request.source.number:
        first, second = second, first
    example = f"{_quote(first, index, after=40)} is followed by {_quote(second, index, after=0)}."
    requests = _with_values_held(draft, version.requests, held, longest)
    return replace(version, requests=requests, example=example, remedy=REMEDY, holds_values=True)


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


def _varying_values(first: _Head, second: _Head) -> tuple[list[int], int]:
    """Return the values that differ in two prompts with enough common text behind them, and that text's length."""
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
    return differing, sum(runs)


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


def _quote(head: _Head, index: int, *, after: int) -> str:
    """Quote a value with its label and so many characters after it, and say where it is."""
    value = head.values[index]
    stop = value.start + len(value.text)
    is_long_id = len(value.text) >= _LONG_ID and not is_clock_or_date(value.text)
    start = value.start - len(value.field.label)
    quotation = excerpt(head.text, start, stop + after, hidden=(value.start, stop) if is_long_id else None)
    return f"{quotation} ({head.request.source.place})"

"""A chat template that prints earlier turns otherwise than it did, though the client sent the same messages.

The remedy is a template that only appends: each prompt is the one before it, the reply as the model wrote it, and the
new messages. We have no such template, so those prompts are put together from the real ones.
"""

import bisect
import json
from dataclasses import replace
from typing import NamedTuple

from vocabsmith.traffic.diagnosis.draft import Draft, Version
from vocabsmith.traffic.diagnosis.excerpts import excerpt, shared_length
from vocabsmith.traffic.diagnosis.turns import Step, Turns, broken_conversations, opening_length
from vocabsmith.traffic.diagnosis.values import alike_but_for_values
from vocabsmith.traffic.workload.prompts import ROOT, SentRequest

REMEDY = (
    "Serve with a chat template that prints each turn as it first did, with any reasoning. The model then sees other "
    "prompts than it was trained on, so check its answers."
)

_LEAST_MOVED = 24  # Characters. Less than this may come again by chance.
_SAME_ENDING = 400  # Characters of two prompts' common ending that are looked at.


class _Tails(NamedTuple):
    """Two prompts in a row, from the segment in which they part. `reply` followed the first."""

    before: str
    reply: str
    after: str

    @property
    def kept(self) -> int:
        return shared_length(self.before + self.reply, self.after)

    @property
    def lost(self) -> int:
        return len(self.before) + len(self.reply) - self.kept


def only_append(draft: Draft, version: Version) -> Version | None:
    """Return the traffic under a template that only appends, or None if this one does."""
    requests = list(version.requests)
    worst: tuple[_Tails, Step] | None = None
    most_lost = 0
    for indices in broken_conversations(version, draft.tree(draft.original)):
        turns = Turns(version)
        moved: dict[str, None] = {}  # Texts that the template has taken from where they stood, in order.
        for step in turns.steps(indices):
            if step.edited is not None or not _same_preamble(version, step, turns):
                continue
            earlier, later = version.requests[step.earlier], version.requests[step.later]
            tails = _tails(draft, earlier, later)
            if not tails.lost and requests[step.earlier] is earlier:
                continue
            added = _added_text(draft, tails, moved)
            if added is None:
                continue
            requests[step.later] = later._replace(node=draft.extend(requests[step.earlier].node, added))
            if tails.lost > most_lost:
                worst, most_lost = (tails, step), tails.lost
    if worst is None:
        return None
    return replace(version, requests=requests, example=_example(version, *worst), remedy=REMEDY)


def _same_preamble(version: Version, step: Step, turns: Turns) -> bool:
    """Whether two requests have the same tools, settings and opening, so that any change is the template's."""
    earlier, later = version.requests[step.earlier].source, version.requests[step.later].source
    for first, second in (earlier.tools, later.tools), (earlier.variables, later.variables):
        if first is not second:
            texts = json.dumps(first, default=str), json.dumps(second, default=str)
            if texts[0] != texts[1] and not (version.holds_values and alike_but_for_values(*texts)):
                return False
    if earlier.settings != later.settings:
        return False
    if version.holds_values or earlier.history is later.history:
        return True
    opening = zip(earlier.history[: opening_length(earlier)], later.history, strict=False)
    return all(first is second or turns.gist(first) == turns.gist(second) for first, second in opening)


def _tails(draft: Draft, earlier: SentRequest, later: SentRequest) -> _Tails:
    """Read two prompts from where they part. A node's number is greater than its parent's."""
    before, after = [earlier.node], [later.node]
    while before[-1] != after[-1]:
        deeper = before if before[-1] > after[-1] else after
        deeper.append(draft.parents[deeper[-1]])
    if before[-1] == ROOT:
        del before[-1], after[-1]
    return _Tails(draft.joined(reversed(before)), draft.reply(earlier), draft.joined(reversed(after)))


def _added_text(draft: Draft, tails: _Tails, moved: dict[str, None]) -> str | None:
    """Return what a template that only appends would add to the first prompt. None if we cannot tell.

    `moved` has what the template has taken out of the conversation's prompts so far. It stays there in the mended ones,
    so it is left out where the template prints it again.
    """
    before, reply, after = tails
    if after.startswith(before + reply):
        reply, new = "", after[len(before) :]
        return new if not moved else tails.reply + _without(moved, new[len(tails.reply) :])
    reply_start = len(before) if after.startswith(before) else _end_of_old_prompt(before, after)
    if reply_start is None:
        return None
    kept = shared_length(before, after)
    vanished = before[kept : kept + max(len(before) - reply_start, 0)]
    if len(vanished) >= _LEAST_MOVED:
        moved[vanished] = None
    reply_end = _end_of_reply(draft, reply, after, reply_start)
    if reply_end is None:
        return _without(moved, after[reply_start:])
    return reply + _without(moved, after[reply_end:])


def _end_of_old_prompt(before: str, after: str) -> int | None:
    """Return where the model's last turn starts in a prompt, given the prompt that asked for that turn.

    Both prompts end alike, in "<|im_end|><|im_start|>assistant<think>", say. The turn starts after the last earlier
    place that has as much of that ending as any, here perhaps all but "<think>".
    """
    ending = after[len(after) - shared_length(before[-_SAME_ENDING:][::-1], after[-_SAME_ENDING:][::-1]) :]
    first, last = max(shared_length(before, after) - len(ending), 0), len(after) - len(ending)
    length = bisect.bisect(
        range(1, len(ending) + 1), False, key=lambda size: after.find(ending[:size], first, last) < 0
    )
    return after.rfind(ending[:length], first, last) + length if length else None


def _end_of_reply(draft: Draft, reply: str, after: str, start: int) -> int | None:
    """Return where a reply ends in the next prompt, which has it from `start` on, though perhaps not all of it."""
    *pieces, last = draft.cut(reply)
    has_end_token = draft.border_end(last, 0) == len(last)  # The history may close the turn with another.
    body = "".join(pieces) if has_end_token else reply
    length = bisect.bisect(range(1, len(body) + 1), False, key=lambda size: after.find(body[-size:], start) < 0)
    if length < min(len(body), 4) or not length:
        return None
    end = after.find(body[-length:], start) + length
    if has_end_token:
        return draft.border_end(after, end) or end
    return end


def _without(moved: dict[str, None], text: str) -> str:
    """Return a text less each moved one. Their ends are not known to the character, so most of one is enough."""
    for piece in moved:
        start = text.find(piece[: max(len(piece) // 2, _LEAST_MOVED)])
        if start >= 0:
            text = text[:start] + text[start + shared_length(piece, text[start:]) :]
    return text


def _example(version: Version, tails: _Tails, step: Step) -> str:
    start = tails.kept - 20
    earlier, later = version.requests[step.earlier].source, version.requests[step.later].source
    return (
        f"The server has {excerpt(tails.before + tails.reply, start, start + 80)} ({earlier.place}), and in the next "
        f"turn the template prints {excerpt(tails.after, start, start + 80)} ({later.place})."
    )

"""Which request of a conversation goes on from which, and whether it sends that one's messages again unchanged."""

import functools
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vocabsmith.traffic.diagnosis.draft import Version
from vocabsmith.traffic.diagnosis.values import split_at_values
from vocabsmith.traffic.logs.messages import parse_embedded_json, text_of
from vocabsmith.traffic.logs.model import Message, Request
from vocabsmith.traffic.logs.pool import content_key, loaded
from vocabsmith.traffic.workload.tree import Tree

_RECENT = 16  # An agent may send other requests under the same id between two turns. We look back so far.
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")


class TurnStep(NamedTuple):
    """A request that goes on from an earlier one. Both are indices of a version's requests."""

    earlier: int
    later: int
    # The first of the earlier request's messages, or its reply, that the later one does not repeat. None if it does.
    edited: int | None
    new_from: int  # The first of the later request's messages that the earlier one's reply is followed by.


class Gist(NamedTuple):
    """Hashes of what a message says. Two messages may differ in fields that no template prints."""

    whole: bytes
    visible: bytes  # Without reasoning.


class Turns:
    """Finds the steps of conversations. Two messages are read only if they are not one object."""

    def __init__(self, version: Version) -> None:
        self._requests = version.requests
        self._gists: dict[int, Gist] = {}  # By `id()`.
        self._shapes: dict[int, bytes] = {}

    def steps(self, indices: Sequence[int]) -> Iterator[TurnStep]:
        """Yield a step for each of a conversation's chat requests that goes on from one of those just before it."""
        chats = [index for index in indices if self._requests[index].source.history]
        for position, later in enumerate(chats):
            recent = chats[max(position - _RECENT, 0) : position]
            steps = (self._step(earlier, later) for earlier in reversed(recent))
            if step := next(filter(None, steps), None):
                yield step

    def _step(self, earlier_index: int, later_index: int) -> TurnStep | None:
        earlier, later = self._requests[earlier_index].source, self._requests[later_index].source
        if (earlier.model, earlier.tenant) != (later.model, later.tenant):
            return None
        step = functools.partial(TurnStep, earlier_index, later_index)
        if earlier.history is later.history:
            return step(None, earlier.length + 1) if later.length > earlier.length else None
        edited = self._first_edit(earlier, later)
        if edited is None:
            return step(None, earlier.length + 1) if later.length > earlier.length else None
        answer = next((index for index in reversed(range(1, later.length)) if _is_answer(later.history[index])), None)
        if answer is None or edited > answer:
            return None
        has_reply = earlier.reply is not None and self._says_the_same(earlier.reply, later.history[answer])
        if has_reply or self._says_the_same(earlier.history[earlier.length - 1], later.history[answer - 1]):
            if earlier.reply is not None and not has_reply and edited == earlier.length:
                return None  # It goes on from another reply to the same prompt.
            return step(edited, answer + 1)
        return None

    def _first_edit(self, earlier: Request, later: Request) -> int | None:
        """Return the first message in which two requests differ, timestamps and ids in the opening aside."""
        in_opening = True
        for index, (before, after) in enumerate(
            zip(earlier.history[: earlier.length + 1], later.messages, strict=False)
        ):
            in_opening = in_opening and not _is_answer(before)
            if before is after or self.gist(before).whole == self.gist(after).whole:
                continue
            if not in_opening or self._shape(before) != self._shape(after):
                return index
        return None

    def _says_the_same(self, first: Message, second: Message) -> bool:
        return first is second or self.gist(first).visible == self.gist(second).visible

    def gist(self, message: Message) -> Gist:
        if id(message) not in self._gists:
            fields = loaded(message)
            functions = [call["function"] for call in fields.get("tool_calls", ())]
            calls = [(function["name"], parse_embedded_json(function["arguments"])) for function in functions]
            reasoning, _, text = text_of(fields).rpartition("</think>")
            visible = json.dumps([fields["role"], calls, text.strip()])
            reasoning += next((str(fields[key]) for key in _REASONING_KEYS if key in fields), "")
            self._gists[id(message)] = Gist(_key([visible, reasoning]), _key([visible]))
        return self._gists[id(message)]

    def _shape(self, message: Message) -> bytes:
        """Return a hash of a message without its values."""
        if id(message) not in self._shapes:
            self._shapes[id(message)] = _key([message["role"], *split_at_values(text_of(message))[::2]])
        return self._shapes[id(message)]


def broken_conversations(version: Version, tree: Tree) -> list[list[int]]:
    """Return the conversations in which some prompt does not start with the prompt and the reply before it."""

    def goes_on(earlier: int, later: int) -> bool:
        stored = tree.stored[earlier]
        return tree.shared(stored, tree.prompts[later]) == tree.depths[stored]

    return [indices for indices in version.by_conversation() if not all(map(goes_on, indices, indices[1:]))]


def opening_length(request: Request) -> int:
    """Return how many of a request's messages stand before the model's first."""
    return next((index for index in range(request.length) if _is_answer(request.history[index])), request.length)


def _is_answer(message: Message) -> bool:
    return bool(message["role"] == "assistant")


def _key(texts: list[str]) -> bytes:
    return content_key(json.dumps(texts).encode())

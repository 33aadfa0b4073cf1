"""Reduce prompts to what later requests repeat, so that the outline of a prompt starts that of the next one."""

import itertools
from collections.abc import Sequence

from vocabsmith.traffic.logs.messages import parse_embedded_json, text_of
from vocabsmith.traffic.logs.model import Message, Request
from vocabsmith.traffic.logs.pool import content_key, loaded

Outline = tuple[int, ...]  # A prompt, with a number for each distinct message.

_LEFT_OUT = 0  # The number of every system message.


def settled_messages(request: Request) -> Sequence[Message]:
    """Return the messages of a prompt without a prefill, which the next request has only as the start of a reply."""
    return request.history[: request.length - 1] if request.ends_in_prefill else request.messages


class Outliner:
    """Numbers the messages of one trace by their role, their text and their tool calls.

    System messages are left out, since they may hold the time. A text counts the same as a part or as a string.
    """

    def __init__(self) -> None:
        self._number_of_gist: dict[bytes, int] = {}
        self._number_of_object: dict[int, int] = {}  # By `id()`, which is quick: equal messages are one object.

    def outline(self, messages: Sequence[Message]) -> Outline:
        return tuple(filter(None, self._numbers(messages)))

    def of_prompt(self, request: Request) -> Outline:
        return self.outline(settled_messages(request))

    def message_at(self, messages: Sequence[Message], position: int) -> Message:
        """Return the message that stands at a position of the outline."""
        outlined = itertools.compress(messages, self._numbers(messages))
        return next(itertools.islice(outlined, position, None))

    def _numbers(self, messages: Sequence[Message]) -> list[int | None]:
        numbers = list(map(self._number_of_object.get, map(id, messages)))
        index = 0
        for _ in range(numbers.count(None)):  # Only a new message costs a step in Python.
            index = numbers.index(None, index)
            numbers[index] = self._number_of_object[id(messages[index])] = self._new_number(messages[index])
        return numbers

    def _new_number(self, message: Message) -> int:
        if message["role"] in ("system", "developer"):
            return _LEFT_OUT
        fields = loaded(message)
        functions = [call["function"] for call in fields.get("tool_calls", ())]
        calls = [(function["name"], parse_embedded_json(function["arguments"])) for function in functions]
        gist = content_key(f"{fields['role']!r} {calls!r} {text_of(fields).strip()}".encode())
        return self._number_of_gist.setdefault(gist, len(self._number_of_gist) + 1)

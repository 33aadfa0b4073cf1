"""The order in which an engine would get the requests."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vocabsmith.traffic.logs.model import Conversation


class Turn(NamedTuple):
    conversation: int
    request: int


def schedule(conversations: Sequence[Conversation], concurrency: int) -> tuple[list[Turn], str]:
    """Return the order, and a phrase for how it was found. Conversations that have no time come after those that do."""
    timed: list[tuple[float, int, Turn]] = []
    untimed = []
    for index, conversation in enumerate(conversations):
        time = start_time(conversation)
        if time is None:
            untimed.append(index)
            continue
        for at, request in enumerate(conversation.requests):
            if request.time is not None:  # A turn cannot come before the one that it goes on from.
                time = request.time if conversation.logged else max(time, request.time)
            timed.append((time, request.number, Turn(index, at)))
    logged = [index for index in untimed if conversations[index].logged]
    whole = [index for index in untimed if not conversations[index].logged]
    as_logged = [Turn(index, at) for index in logged for at in range(len(conversations[index].requests))]
    as_logged.sort(key=lambda turn: conversations[turn.conversation].requests[turn.request].number)
    ways = ["by time"] * bool(timed) + ["in file order"] * bool(logged)
    ways += [f"in file order, {concurrency} conversation{'s' * (concurrency > 1)} at a time"] * bool(whole)
    return [turn for *_, turn in sorted(timed)] + as_logged + list(
        _in_turn(conversations, whole, concurrency)
    ), ", then ".join(ways)


def start_time(conversation: Conversation) -> float | None:
    return min((request.time for request in conversation.requests if request.time is not None), default=None)


def _in_turn(conversations: Sequence[Conversation], indices: Sequence[int], concurrency: int) -> Iterator[Turn]:
    waiting = (Turn(index, 0) for index in indices)
    running = deque(itertools.islice(waiting, concurrency))
    while running:
        yield (turn := running.popleft())
        if turn.request + 1 < len(conversations[turn.conversation].requests):
            running.append(Turn(turn.conversation, turn.request + 1))
        else:
            running.extend(itertools.islice(waiting, 1))

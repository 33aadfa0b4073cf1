"""The order in which an engine would get the requests."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vocabsmith.traffic.logs.model import Conversation


class Turn(NamedTuple):
    """A request, as the index of its conversation and its own index in that."""

    conversation: int
    request: int


class Schedule(NamedTuple):
    """The requests in order, and a phrase for how that order was found."""

    turns: list[Turn]
    description: str


def schedule(conversations: Sequence[Conversation], concurrency: int) -> Schedule:
    """Order the requests: those with times by time, then logged ones as logged, then whole conversations in turn."""
    timed, logged, whole = [], [], []
    for index, conversation in enumerate(conversations):
        if start_time(conversation) is not None:
            timed.append(index)
        elif conversation.logged:
            logged.append(index)
        else:
            whole.append(index)

    turns: list[Turn] = []
    phrases = []
    if timed:
        turns += _by_time(conversations, timed)
        phrases.append("by time")
    if logged:
        turns += _as_logged(conversations, logged)
        phrases.append("in file order")
    if whole:
        turns += _taking_turns(conversations, whole, concurrency)
        noun = "conversation" if concurrency == 1 else "conversations"
        phrases.append(f"in file order, {concurrency} {noun} at a time")
    return Schedule(turns, ", then ".join(phrases))


def start_time(conversation: Conversation) -> float | None:
    """Return the time of the earliest request that has one."""
    return min((request.time for request in conversation.requests if request.time is not None), default=None)


def _by_time(conversations: Sequence[Conversation], indices: Sequence[int]) -> list[Turn]:
    """Sort the requests by time, and then by their place in the files. One with no time has that of the one before."""
    sort_keys = {}
    for index in indices:
        conversation = conversations[index]
        time = start_time(conversation)
        assert time is not None
        for request_index, request in enumerate(conversation.requests):
            if request.time is not None:
                # A log's times are the server's. Elsewhere a turn cannot come before the one that it goes on from.
                time = request.time if conversation.logged else max(time, request.time)
            sort_keys[Turn(index, request_index)] = (time, request.number)
    return sorted(sort_keys, key=lambda turn: sort_keys[turn])


def _as_logged(conversations: Sequence[Conversation], indices: Sequence[int]) -> list[Turn]:
    """Sort the requests by their place in the files."""
    numbers = {}
    for index in indices:
        for request_index, request in enumerate(conversations[index].requests):
            numbers[Turn(index, request_index)] = request.number
    return sorted(numbers, key=lambda turn: numbers[turn])


def _taking_turns(conversations: Sequence[Conversation], indices: Sequence[int], concurrency: int) -> Iterator[Turn]:
    """Let so many conversations send one request each in turn. When one ends, the next takes its place.

    With a concurrency of 2, conversations a, b and c of 2, 1 and 2 requests give a, b, a, c, c.
    """
    waiting = (Turn(index, 0) for index in indices)
    running = deque(itertools.islice(waiting, concurrency))
    while running:
        turn = running.popleft()
        yield turn
        if turn.request + 1 < len(conversations[turn.conversation].requests):
            running.append(Turn(turn.conversation, turn.request + 1))
        else:
            running.extend(itertools.islice(waiting, 1))

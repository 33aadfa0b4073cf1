"""The order in which an engine would get the requests."""

import itertools
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vocabsmith.common.printable import count_of
from vocabsmith.traffic.logs.model import Conversation


class Turn(NamedTuple):
    """A request, as the index of its conversation and its own index in that."""

    conversation: int
    request: int


class Schedule(NamedTuple):
    """The requests in order, and a phrase for how that order was found."""

    turns: list[Turn]
    description: str


@dataclass(frozen=True)
class InFlight:
    """How many conversations a log had in flight: those between their first request and their last."""

    median: int  # Over its requests.
    most: int


def schedule(conversations: Sequence[Conversation], concurrency: int) -> Schedule:
    """Order the requests. A `concurrency` of 1 keeps the trace's own order, and a higher one sets the load instead.

    The trace's own order is: those with times by time, then logged ones as logged, then whole conversations.
    """
    timed, logged, whole = _by_kind(conversations)
    turns = _by_time(conversations, timed) + _as_logged(conversations, logged)
    turns += [Turn(index, number) for index in whole for number in range(len(conversations[index].requests))]
    at_a_time = f"{count_of(concurrency, 'conversation')} at a time"
    if concurrency > 1:
        starts = "by the time of their first request" if timed else "in file order"
        return Schedule(list(_taking_turns(turns, concurrency)), f"{starts}, {at_a_time}")

    phrases = []
    if timed:
        phrases.append("by time")
    if logged:
        phrases.append("in file order")
    if whole:
        phrases.append(f"in file order, {at_a_time}")
    return Schedule(turns, ", then ".join(phrases))


def in_flight(conversations: Sequence[Conversation]) -> InFlight | None:
    """Return the trace's own load. A file of whole conversations without times does not show one."""
    timed, logged, _ = _by_kind(conversations)
    unsent: dict[int, int] = {}  # By conversation in flight.
    counts = []
    for index, _ in _by_time(conversations, timed) + _as_logged(conversations, logged):
        unsent[index] = unsent.get(index, len(conversations[index].requests)) - 1
        counts.append(len(unsent))
        if not unsent[index]:
            del unsent[index]
    return InFlight(median=statistics.median_low(counts), most=max(counts)) if counts else None


def _by_kind(conversations: Sequence[Conversation]) -> tuple[list[int], list[int], list[int]]:
    """Return the indices of conversations that have times, of others from a log of requests, and of the rest."""
    timed, logged, whole = [], [], []
    for index, conversation in enumerate(conversations):
        if start_time(conversation) is not None:
            timed.append(index)
        elif conversation.logged:
            logged.append(index)
        else:
            whole.append(index)
    return timed, logged, whole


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


def _taking_turns(turns: Sequence[Turn], concurrency: int) -> Iterator[Turn]:
    """Let so many conversations send one request each in turn. When one ends, the next to start takes its place.

    With a concurrency of 2, conversations a, b and c of 2, 1 and 2 requests give a, b, a, c, c.
    """
    by_conversation: dict[int, deque[Turn]] = {}
    for turn in turns:
        by_conversation.setdefault(turn.conversation, deque()).append(turn)
    waiting = iter(by_conversation.values())
    running = deque(itertools.islice(waiting, min(concurrency, len(by_conversation))))
    while running:
        unsent = running.popleft()
        yield unsent.popleft()
        if unsent:
            running.append(unsent)
        else:
            running.extend(itertools.islice(waiting, 1))

"""Where a log has only the bodies of requests, take each reply from the next request, whose history repeats it."""

from collections.abc import Sequence
from typing import NamedTuple

from vocabsmith.traffic.logs.model import Conversation, Message, Request
from vocabsmith.traffic.logs.outlines import Outline, Outliner

_LOOK_BACK = 32  # So many requests with one prompt are searched for the one with the right system message.


class _Sequel(NamedTuple):
    """A request that goes on from a prompt with a message of the model's."""

    request: Request
    reply: Message


def take_replies(conversation: Conversation, outliner: Outliner) -> int:
    """Give each chat request that lacks its reply the one that a later request shows. Return how many got one."""
    requests = [request for request in conversation.requests if request.length]
    if not conversation.logged or len(requests) < 2 or all(request.reply is not None for request in requests):
        return 0
    if all(request.time is not None for request in requests):
        requests.sort(key=lambda request: request.time or 0)
    askers: dict[Outline, list[Request]] = {}
    for request in requests:
        askers.setdefault(outliner.of_prompt(request), []).append(request)

    place_in_order = {id(request): place for place, request in enumerate(requests)}
    taken = 0
    for outline, sequels in _sequels(askers, outliner).items():
        events: list[Request | _Sequel] = [*askers[outline], *sequels]
        events.sort(key=lambda event: place_in_order[id(event.request if isinstance(event, _Sequel) else event)])
        taken += _deal_replies(events, outliner)
    return taken


def _sequels(askers: dict[Outline, list[Request]], outliner: Outliner) -> dict[Outline, list[_Sequel]]:
    """Return, for each prompt, the requests for which it is the longest that they go on from.

    In sorted order, the prompts that start another are just those on a stack when its turn comes.
    """
    sequels: dict[Outline, list[_Sequel]] = {}
    stack: list[Outline] = []
    for outline in sorted(askers):
        while stack and outline[: len(stack[-1])] != stack[-1]:
            stack.pop()
        if stack:
            for request in askers[outline]:
                message = outliner.message_at(request.messages, len(stack[-1]))
                if message["role"] == "assistant":
                    sequels.setdefault(stack[-1], []).append(_Sequel(request, message))
        stack.append(outline)
    return sequels


def _deal_replies(events: Sequence[Request | _Sequel], outliner: Outliner) -> int:
    """Match the requests that sent one prompt with its sequels, all in the order of time. Return how many were matched.

    A sequel answers the latest request that still waits. So of two tries, the second gets the reply and the first gets
    none, and of two branches, each gets its own.
    """
    waiting: list[Request] = []
    shown: set[Outline] = set()  # The replies to the latest requests. A sequel that repeats one is itself a retry.
    ever_shown: set[Outline] = set()
    unmatched: list[_Sequel] = []
    taken = 0
    for event in events:
        if isinstance(event, _Sequel):
            reply = outliner.outline([event.reply])
            if reply in shown:
                continue
            if not waiting:
                unmatched.append(event)
                continue
            _answer(waiting, event)
            taken += 1
        elif event.reply is not None:
            reply = outliner.outline([event.reply])
        else:
            shown.clear()
            if not event.ends_in_prefill:  # What it wrote is only the rest of a message.
                waiting.append(event)
            continue
        shown.add(reply)
        ever_shown.add(reply)

    for sequel in unmatched:  # The log is out of order.
        reply = outliner.outline([sequel.reply])
        if waiting and reply not in ever_shown:
            _answer(waiting, sequel)
            taken += 1
            ever_shown.add(reply)
    return taken


def _answer(waiting: list[Request], sequel: _Sequel) -> None:
    """Give a sequel's reply to the last waiting request that has the same first message, or else to the last of all."""
    latest = range(len(waiting) - 1, -1, -1)[:_LOOK_BACK]
    index = next((index for index in latest if waiting[index].history[0] is sequel.request.history[0]), -1)
    request = waiting.pop(index)
    request.history = [*request.messages, sequel.reply]  # The messages themselves are shared.

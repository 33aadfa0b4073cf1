import random

import pytest

from vocabsmith.traffic.logs.model import Conversation, Request
from vocabsmith.traffic.workload.schedule import InFlight, in_flight, schedule


def log(names, *, timed):
    """Return the conversations of a log of requests, such as "abab". With times, the file has them last first."""
    conversations = {}
    for place, name in enumerate(names):
        request = Request("", time=place if timed else None, number=-place if timed else place)
        conversations.setdefault(name, Conversation([], {"name": name}, logged=True)).requests.append(request)
    for conversation in conversations.values():
        conversation.requests.sort(key=lambda request: request.number)
    return sorted(conversations.values(), key=lambda conversation: conversation.requests[0].number)


def sent(conversations, concurrency):
    turns, _ = schedule(conversations, concurrency)
    return "".join(conversations[turn.conversation].fields["name"] for turn in turns)


@pytest.mark.parametrize("timed", [False, True])
def test_a_concurrency_raises_or_lowers_the_load_of_a_log(timed):
    assert [sent(log("aaabbcc", timed=timed), load) for load in (1, 2, 10**30)] == ["aaabbcc", "ababacc", "abcabca"]
    assert [sent(log("abcabca", timed=timed), load) for load in (1, 2)] == ["abcabca", "ababacc"]


def test_the_order_is_put_into_words():
    assert [schedule(log("aba", timed=timed), load).description for timed in (True, False) for load in (1, 8)] == [
        "by time",
        "by the time of their first request, 8 conversations at a time",
        "in file order",
        "in file order, 8 conversations at a time",
    ]


def test_the_load_of_a_trace_itself():
    assert in_flight(log("aaabbcc", timed=True)) == InFlight(median=1, most=1)
    assert in_flight(log("abcabca", timed=False)) == InFlight(median=2, most=3)
    assert in_flight([Conversation([Request(""), Request("")])]) is None


def test_every_request_is_sent_once_in_its_own_order_and_the_load_is_never_passed():
    rng = random.Random(0)
    for _ in range(100):
        names, load = rng.choices("abcdefg", k=rng.randint(1, 30)), rng.randint(2, 5)
        conversations = log(names, timed=True)
        turns, _ = schedule(conversations, load)
        for index, conversation in enumerate(conversations):
            times = [conversation.requests[turn.request].time for turn in turns if turn.conversation == index]
            assert times == sorted(request.time for request in conversation.requests)
        assert in_flight(log(sent(conversations, load), timed=False)).most <= load

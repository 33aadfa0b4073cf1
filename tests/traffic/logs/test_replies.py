"""A log of bodies alone gets each reply from the next request."""

import random

import pytest
from support import AGENT, CASES, read_records

import vocabsmith
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace


def body(script, system="Be brief.", **fields):
    """A request from a script such as "a B c", in which the model's messages are in capitals."""
    messages = [{"role": "assistant" if word.isupper() else "user", "content": word} for word in script.split()]
    return {"messages": [{"role": "system", "content": system}, *messages], "max_tokens": 9, **fields}


def replies(log, **options):
    """Each request's reply, in the order of the log, with "-" for none."""
    trace = read_trace(log, TraceOptions(**options))
    requests = [request for conversation in trace.conversations for request in conversation.requests]
    requests.sort(key=lambda request: request.number)
    return " ".join(text_of(request.reply) if request.reply else "-" for request in requests)


def test_the_fresh_tokens_are_those_of_the_log_with_replies():
    def fresh(name, **options):
        return vocabsmith.replay(CASES / "logs" / name, tokenizer=CASES / "chat/bytes", **options).arms[0].fresh_tokens

    cached = fresh("log-bodies-only.jsonl", cache_outputs=True)
    assert cached == fresh("log-with-replies.jsonl", cache_outputs=True) < fresh("log-bodies-only.jsonl")


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        (["a", "a B c", "a B c D e"], "B D -"),
        (["a B c D e", "a B c", "a"], "- D B"),
        (["a", "a B c D e"], "B -"),
        (["a", "a", "a B c"], "- B -"),
        (["a", "a", "a B c", "a B c"], "- B - -"),
        (["a", "a B c", "a", "a X c"], "B - X -"),
        (["a", "a B c", "a", "a B c"], "B - B -"),
        (["a", "a B c", "a B d", "a"], "B - - -"),
        (["a", "a c", "a c D e"], "- D -"),
        (["a", "b X c"], "- -"),
    ],
    ids=[
        "in order",
        "reversed",
        "a gap",
        "a retry",
        "two retries",
        "branches",
        "twice",
        "an edit",
        "no answer",
        "apart",
    ],
)
def test_which_request_gets_the_reply(scripts, expected):
    assert replies([body(script) for script in scripts]) == expected


def test_times_decide_which_try_was_answered():
    assert replies([body("a", ts=2), body("a", ts=1), body("a B c", ts=3)]) == "B - -"


def test_a_changed_system_message_keeps_each_prompt_as_it_was():
    log = [body("a", "At noon."), body("a B c", "At one.")]
    first, _ = read_trace(log, TraceOptions()).conversations[0].requests
    assert list(map(text_of, first.history)) == ["At noon.", "a", "B"]


def test_agents_and_sessions_that_open_alike_keep_their_own_replies():
    agents = [body("a", "Plan."), body("a", "Code."), body("a P c", "Plan."), body("a C c", "Code.")]
    assert replies(agents) == "P C - -"
    sessions = [body(script, session_id=name) for name, script in ("1a", "2a", ("1", "a P c"), ("2", "a C c"))]
    assert replies(sessions) == "P C - -"


def test_a_logged_reply_stays_and_is_not_given_to_a_failed_try():
    assert replies([body("a", response="Thinking. B"), body("a B c")]) == "Thinking. B -"
    assert replies([body("a"), body("a", response="B"), body("a B c")]) == "- B -"


def test_a_reply_is_taken_from_a_request_to_another_model():
    assert replies([body("a", model="small"), body("a B c", model="large")], only_models="small") == "B"


@pytest.mark.parametrize("seed", range(5))
def test_random_trees_of_requests_in_any_order(seed):
    rng = random.Random(seed)
    reply_of = {f"q{number}": f"A{number}" for number in range(3)}
    answered = set()
    for number in range(3, 60):
        parent = rng.choice(list(reply_of))
        answered.add(parent)
        reply_of[f"{parent} {reply_of[parent]} q{number}"] = f"A{number}"
    scripts = rng.sample(list(reply_of), len(reply_of))
    expected = [reply_of[script] if script in answered else "-" for script in scripts]
    assert replies([body(script, f"At {rng.random()}") for script in scripts]).split() == expected


def test_the_hash_tells_taken_replies_from_logged_ones():
    names = ("log-bodies-only.jsonl", "log-with-replies.jsonl")
    assert len({read_trace(CASES / "logs" / name, TraceOptions()).sha256 for name in names}) == 2


@pytest.mark.slow
def test_mining_promises_the_same_with_and_without_logged_replies(chat):
    histories = [(record["messages"], stop) for record in read_records(AGENT) for stop in (2, 4, 6, 8)]
    bodies = [{"messages": messages[:stop], "max_tokens": 9} for messages, stop in histories]
    answered = [
        {**request, "response": messages[stop]} if stop < 8 else request
        for request, (messages, stop) in zip(bodies, histories, strict=True)
    ]
    first, second = (
        vocabsmith.mine(log, tokenizer=chat, budget=8, cache_outputs=True, report=False) for log in (bodies, answered)
    )
    assert first.literals and first.literals == second.literals
    assert [arm.fresh_tokens for arm in first.arms] == [arm.fresh_tokens for arm in second.arms]

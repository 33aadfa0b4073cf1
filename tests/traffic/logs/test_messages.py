"""A message's text is read, or is an error or a warning. It never becomes an empty message."""

import random

import pytest
from log_writers import requests_of, trace_of
from support import CASES

from vocabsmith import VocabsmithError
from vocabsmith.common import limits
from vocabsmith.traffic.logs import entries, nesting
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.pool import loaded

ASK = {"role": "user", "content": "How deep is it?"}
OPENING = {"role": "assistant", "content": "It is"}


def texts(trace):
    return [[(message["role"], text_of(message)) for message in request.messages] for request in requests_of(trace)]


def converted(message):
    trace = trace_of([{"messages": [ASK, message, ASK], "trajectory": True}])
    return loaded(trace.conversations[0].requests[0].history[1]), trace.warnings()


def test_text_under_parts():
    assert texts(trace_of(CASES / "chat/parts.jsonl")) == texts(trace_of(CASES / "chat/chat.jsonl"))


def test_the_role_ai_is_the_assistant():
    trace = trace_of(CASES / "logs/trace-role-ai.jsonl")
    assert (len(requests_of(trace)), trace.warnings()) == (12, [])
    assert trace.sha256 == trace_of(CASES / "logs/trace-content.jsonl").sha256


def test_an_unknown_role_is_named_and_the_advice_works():
    log = [{"messages": [ASK, {"role": "Concierge", "content": "2 m."}] * 2}]
    (warning,) = trace_of(log).warnings()
    assert warning.startswith("2 messages had the unknown role 'concierge'") and "--map assistant=ROLE" in warning
    trace = trace_of(log, map="assistant=concierge")
    assert (len(requests_of(trace)), trace.warnings()) == (2, [])


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "text": "No can do."},
        {"role": "assistant", "content": "", "parts": ["No can do."]},
        {"role": "model", "parts": [{"text": "No can do."}]},
        {"role": "assistant", "parts": [{"type": "text", "content": "No can do."}]},
        {"role": "assistant", "content": None, "refusal": "No can do."},
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "No can do."}]},
        {"type": "ai", "content": "No can do.", "response_metadata": {"note": "some words"}},
        {"type": "ai", "data": {"type": "ai", "content": "No can do.", "additional_kwargs": {}}},
        {"lc": 1, "type": "constructor", "id": ["langchain", "AIMessageChunk"], "kwargs": {"content": "No can do."}},
        {"role": "assistant", "content": "No can do.", "thought": "Let me see.", "action": "ls -l", "agent": "main"},
        {"role": "assistant", "content": "No can do.", "extra": {"note": "some words"}, "span_id": "a b"},
        {"role": "assistant", "content": "No can do.", "rendered": ["No can do."], "phase": "final"},
    ],
)
def test_spellings_of_one_reply(message):
    reply, warnings = converted(message)
    assert (reply["role"], text_of(reply), warnings) == ("assistant", "No can do.", [])


def test_a_call_that_langchain_has_twice_is_one_call():
    use = {"type": "tool_use", "id": "c", "name": "gauge", "input": {"at": 1}}
    message = {"type": "ai", "content": [use], "tool_calls": [{"id": "c", "name": "gauge", "args": {"at": 1}}]}
    (call,) = converted(message)[0]["tool_calls"]
    assert call["function"] == {"name": "gauge", "arguments": {"at": 1}}


@pytest.mark.parametrize("value", ["No can do.", {"blocks": [{"words": "No can do."}]}, "できません"])
def test_text_under_an_unknown_key_is_an_error_if_it_is_all_there_is(value):
    with pytest.raises(VocabsmithError, match=r"item 1: .*under 'body'.*--map content=KEY"):
        converted({"role": "assistant", "body": value})
    assert "1 message had text under 'body'" in converted({**OPENING, "body": value})[1][0]


def test_a_single_word_under_an_unknown_key_is_mentioned_if_it_is_all_there_is():
    assert "1 message had text under 'body'" in converted({"role": "assistant", "body": "No"})[1][0]


def test_a_question_whose_text_the_log_lacks_is_mentioned():
    assert converted({"role": "user", "content": None})[1][0].startswith("1 message of the role 'user' had no content")
    assert converted({"role": "user", "content": ""})[1] == []


def test_arguments_under_an_unknown_key_are_an_error():
    with pytest.raises(VocabsmithError, match="no `arguments`, but text under 'with'"):
        converted({"role": "assistant", "tool_calls": [{"name": "gauge", "with": {"at": "sea"}}]})


def test_a_response_that_cannot_be_read_is_mentioned():
    assert "--map response=PATH" in trace_of([{"messages": [ASK], "response": {"said": "It is 2 m."}}]).warnings()[0]


@pytest.mark.parametrize(
    ("result", "content", "text"),
    [
        ({"high": "06:10"}, {"high": "06:10"}, '{"high": "06:10"}'),
        ({"type": "ferry", "text": "é"}, {"type": "ferry", "text": "é"}, '{"type": "ferry", "text": "é"}'),
        ([{"id": 1}, 2], '[{"id": 1}, 2]', '[{"id": 1}, 2]'),
        (4.5, "4.5", "4.5"),
        ({"type": "text", "text": "a"}, [{"type": "text", "text": "a"}], "a"),
    ],
)
def test_a_tools_result_may_be_any_value(result, content, text):
    message, warnings = converted({"role": "tool", "content": result})
    assert (message["content"], text_of(message), warnings) == (content, text, [])


def test_a_repeated_message_is_counted_each_time():
    image = {"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "a"}]}
    assert trace_of([{"messages": [image]}] * 3).warnings()[0].startswith("3 message parts of type image_url")


def test_forgetting_converted_messages_changes_nothing(monkeypatch):
    expected = trace_of(CASES / "logs/log-timestamp.jsonl").sha256
    monkeypatch.setattr(entries, "_MOST_REMEMBERED", 2)
    assert trace_of(CASES / "logs/log-timestamp.jsonl").sha256 == expected


ANSWERED = {"content": [{"type": "text", "text": " 2 m."}], "stop_reason": "end_turn"}


@pytest.mark.parametrize(
    ("fields", "length", "reply"),
    [
        ({"continue_final_message": True}, 2, None),
        ({"extra_body": {"add_generation_prompt": False}}, 2, None),
        ({"response": ANSWERED}, 2, " 2 m."),
        ({"response": {"choices": [{"message": OPENING}]}}, 1, "It is"),
        ({"add_generation_prompt": True, "request_id": "r"}, 1, "It is"),
    ],
)
def test_a_prefill_stays_in_the_prompt(fields, length, reply):
    (request,) = requests_of(trace_of([{"messages": [ASK, OPENING], **fields}]))
    assert (request.length, request.reply and text_of(request.reply)) == (length, reply)


def test_a_request_with_a_prefill_is_linked_to_the_next():
    later = [ASK, {"role": "assistant", "content": "It is 2 m."}, ASK]
    trace = trace_of([{"messages": [ASK, OPENING], "response": ANSWERED}, {"messages": later, "max_tokens": 9}])
    assert (len(trace.conversations), trace.warnings()) == (1, [])


def test_anthropics_format_is_known_and_its_system_blocks_stay_apart():
    request = requests_of(trace_of(CASES / "logs/anthropic-billing-header.jsonl"))[0]
    assert (request.api, len(request.history[0]["content"])) == ("anthropic", 2)
    assert requests_of(trace_of(CASES / "logs/control-openai-chat.jsonl"))[0].api is None


def test_the_quick_check_of_depth_agrees_with_the_walk():
    rng = random.Random(0)
    verdicts = set()
    for depth in [*range(limits.NESTING - 3, limits.NESTING + 4), 1, 254, 256, 1000]:
        for value in ("a", [], {}, b"not JSON"):
            for _ in range(depth):
                value = rng.choice([[value], {"key": value}])
            assert nesting.is_too_deep(value) == limits.is_too_deep(value), depth
            verdicts.add(nesting.is_too_deep(value))
    assert verdicts == {True, False}

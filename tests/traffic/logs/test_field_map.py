"""--map reads a log of any shape, and --only-model keeps one model's requests."""

import json

import pytest
from log_writers import requests_of, trace_of
from support import AGENT, CASES, read_records, write_lines

from vocabsmith import VocabsmithError
from vocabsmith.common.results import deserialize
from vocabsmith.inputs.reading import Reading, changed_readings
from vocabsmith.traffic.logs.field_map import value_at
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace

ASK = {"role": "user", "content": "Depth?"}
ANSWER = {"role": "assistant", "content": "2 m."}
TOOLS = [{"type": "function", "function": {"name": "gauge"}}]
WORDS = {"user": "Guest", "assistant": "desk"}
PATHS = {
    "messages": "call.turns",
    "system": "call.rules",
    "tools": "call.kit",
    "response": "result.options.-1.said",
    "usage": "result.counts",
    "time": "attributes.http.sent",
    "model": "backend",
    "conversation": "ticket",
    "role": "who",
    "content": "body.words",
    **WORDS,
}


def usual_and_own_logs():
    """The same requests in OpenAI's form, and in one whose usual keys hold other things."""
    usual, own = [], []
    for number, record in enumerate(read_records(AGENT)[:4]):
        system, *messages = record["messages"]
        for stop in (1, 3):
            time, model, usage = 1_763_506_506 + 9 * number + stop, f"m{number % 2}", {"prompt_tokens": stop}
            reply = messages[stop]["content"]
            usual.append(
                {"messages": [system, *messages[:stop]], "tools": TOOLS, "response": reply, "usage": usage}
                | {"time": time, "model": model, "session_id": number // 2}
            )
            turns = [{"who": WORDS[turn["role"]], "body": {"words": turn["content"]}} for turn in messages[:stop]]
            own.append(
                {"Call": json.dumps({"turns": turns, "rules": system["content"], "kit": TOOLS})}
                | {"result": {"options": [{"said": "No."}, {"said": reply}], "counts": usage}}
                | {"attributes": {"http.sent": time}, "backend": model, "ticket": number // 2}
                | {"timestamp": "soon", "model": "v2", "session_id": "login", "messages": 3, "response": "200 OK"}
            )
    return usual, own


def test_every_field_can_be_mapped():
    usual, own = usual_and_own_logs()
    expected, mapped = trace_of(usual), trace_of(own, map=PATHS)
    assert (mapped.sha256, mapped.time_field, mapped.warnings()) == (expected.sha256, "attributes.http.sent", [])
    assert len(mapped.conversations) == 2
    for ours, theirs in zip(requests_of(mapped), requests_of(expected), strict=True):
        assert (text_of(ours.reply), ours.usage) == (text_of(theirs.reply), theirs.usage)


@pytest.mark.parametrize("name", ["system", "tools", "response", "usage", "time", "model", "conversation", "user"])
def test_a_misspelt_path_is_an_error(name):
    with pytest.raises(VocabsmithError, match=f"has 'nowhere', which --map gives for {name}"):
        trace_of(usual_and_own_logs()[1], map=PATHS | {name: "nowhere"})


def test_the_error_for_an_unknown_record_names_an_option_that_works():
    rows = [{"question": "Depth?", "answer": "2 m."}]
    with pytest.raises(VocabsmithError, match=r"but question, answer.*--map messages=PATH or --map prompt=PATH"):
        trace_of(rows)
    (chat,) = requests_of(trace_of(rows, map=["messages=question", "response=answer"]))
    assert [dict(message) for message in chat.history] == [ASK, ANSWER]
    (plain,) = requests_of(trace_of(rows, map=["prompt=question", "response=answer"]))
    assert (plain.text, plain.output.load()) == ("Depth?", "2 m.")
    with pytest.raises(VocabsmithError, match="item 1: has no 'query', but question, answer"):
        trace_of(rows, map="prompt=query")


def test_an_empty_path_ignores_a_field():
    trace = trace_of(usual_and_own_logs()[0], map=["time=", "model=", "conversation=", "tools="])
    assert {(request.time, request.model, request.tools) for request in requests_of(trace)} == {(None, None, None)}
    assert (len(trace.conversations), trace.time_field) == (4, None)


def test_a_mapped_time_may_be_on_each_message():
    messages = [ASK, {**ANSWER, "sent": 7, "ts": 1}, ASK, {**ANSWER, "sent": 9, "ts": 2}]
    assert [request.time for request in requests_of(trace_of([{"messages": messages}], map="time=sent"))] == [7, 9]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["turns"], "Give NAME=PATH"),
        (["msgs=turns"], "NAME is one of messages"),
        (["messages="], "Say after the ="),
        (["time=a", "time=b"], "two paths for time"),
        (["messages=a", "prompt=b"], "both messages and prompt"),
    ],
)
def test_a_bad_map_is_refused(pairs, message):
    with pytest.raises(VocabsmithError, match=message):
        TraceOptions(map=pairs)


@pytest.mark.parametrize("path", ["a.9", "a.x", "a.0.b.c", "b", "a.", ".", "a.1e3"])
def test_a_path_that_leads_nowhere(path):
    assert value_at({"a": [{"b": 1}]}, path) is None


def test_an_export_may_wrap_its_records():
    usual, _ = usual_and_own_logs()
    assert trace_of([{"object": "list", "data": usual, "has_more": False}]).sha256 == trace_of(usual).sha256


def test_one_models_requests_are_kept():
    path = CASES / "logs/two-models.jsonl"
    assert [request.model for request in requests_of(trace_of(path))] == ["small", "large"]
    assert [request.model for request in requests_of(trace_of(path, only_models="large"))] == ["large"]
    with pytest.raises(VocabsmithError, match=r"no request to the model 'big'.*'small' \(1\), 'large' \(1\)"):
        trace_of(path, only_models="big")


def test_a_conversations_model_counts_and_a_missing_one_is_mentioned():
    log = [{"messages": [ASK, ANSWER] * 2, "model": model} for model in ("a", "b", None)]
    trace = trace_of(log, only_models=["b"])
    assert [request.model for request in requests_of(trace)] == ["b", "b"]
    assert trace.warnings()[0].startswith("2 requests left out by --only-model, for naming no model")


def test_the_hash_has_what_changes_a_result_and_nothing_else():
    def trace_hash(first, second):
        return trace_of([{"messages": [ASK], **first}, {"messages": [ASK], **second}]).sha256

    plain = trace_hash({}, {})
    assert trace_hash({"model": "a"}, {"model": "a", "tool_choice": "auto", "add_generation_prompt": True}) == plain
    others = [({"model": "a"}, {"model": "b"}), ({}, {"reasoning_effort": "low"}), ({"reasoning_effort": "low"}, {})]
    assert len({plain, *(trace_hash(*fields) for fields in others)}) == 4


def test_a_later_command_reads_a_file_as_an_earlier_one_did(tmp_path):
    path = write_lines(tmp_path / "own.jsonl", map(json.dumps, usual_and_own_logs()[1]))
    first = trace_of(path, map=PATHS, only_models="m1")
    earlier = {file.sha256: file.reading for file in first.files}
    assert read_trace(path, TraceOptions(), earlier=earlier).sha256 == first.sha256
    assert not changed_readings(trace_of(path, map=dict(reversed(PATHS.items())), only_models="m1").files, earlier)
    assert "only the requests to 'm1'" in changed_readings(trace_of(path, map=PATHS).files, earlier)[0]


def test_a_stored_reading_may_lack_these_options():
    assert deserialize(Reading, {"format": "log", "unit": None, "fields": []}) == Reading(format="log")

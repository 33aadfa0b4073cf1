"""A proxy logs whatever passed: streams, refusals and calls that only count tokens."""

import json
from pathlib import Path

import pytest
from broken_values import with_a_wrong_type
from log_writers import requests_as_logged, trace_of
from support import read_records

from vocabsmith import VocabsmithError
from vocabsmith.traffic.logs.messages import text_of

PROXY_LOG = Path(__file__).parent / "samples/vllm-proxy.jsonl"
ASK = {"role": "user", "content": "Depth?"}
ANSWER = {"role": "assistant", "content": "2 m."}
TOOLS = [{"type": "function", "function": {"name": "gauge"}}]
SERVED = {"messages": [ASK], "response": {"choices": [{"message": ANSWER}]}}
GEMINI = {"contents": [{"role": "user", "parts": [{"text": "Depth?"}]}]}


def written(request):
    if request.plain:
        return request.output.load()
    calls = [call["function"]["name"] for call in request.reply.get("tool_calls", ())]
    return " ".join([text_of(request.reply)[:12], *calls])


def chunk(index=0, **delta):
    return {"choices": [{"index": index, "delta": delta}]}


def test_the_answers_of_a_real_server_are_read_whole_or_streamed():
    trace = trace_of(PROXY_LOG)
    requests = requests_as_logged(trace)
    assert [written(request) for request in requests] == [
        *("Bed four is ", "Bed four is ", "No.", " read_sensor", " read_sensor", "Let me look. read_sensor"),
        *("Bed four is ", " Yes.", " Yes it is.", "\n\n\n", "\n\n\n", "It is wet.", "It is wet."),
    ]
    totals = [sum(counts) for counts in zip(*(request.usage for request in requests), strict=True)]
    assert totals == [1301, 848, 291]  # As the server's /metrics had them.
    assert [warning.partition(" (")[0] for warning in trace.warnings()] == [
        "2 records left out as a failed call",
        "2 records left out as a call that only counts tokens",
    ]


@pytest.mark.parametrize("line_end", [None, "\n", "\r\n"], ids=["a list", "LF", "CRLF"])
def test_a_stream_gives_its_first_choice_with_all_its_calls(line_end):
    calls = [
        {"index": index, "id": name, "function": {"name": name, "arguments": "{"}} for index, name in enumerate("ab")
    ]
    ends = [
        {"index": index, "id": name, "function": {"arguments": f'"n": {index}}}'}} for index, name in enumerate("ab")
    ]
    stream = [chunk(reasoning_content="Low."), chunk(content="2\u2028"), chunk(1, content="9"), chunk(content="m.")]
    stream += [chunk(tool_calls=calls), chunk(tool_calls=ends)]
    if line_end:
        lines = [": ping", *(f"data: {json.dumps(event, ensure_ascii=False)}" for event in stream), "data: [DONE]"]
        stream = (line_end * 2).join(lines)
    (request,) = requests_as_logged(trace_of([{"messages": [ASK], "response": stream}]))
    assert (request.reply["reasoning_content"], text_of(request.reply)) == ("Low.", "2\u2028m.")
    assert [(call["id"], call["function"]) for call in request.reply["tool_calls"]] == [
        ("a", {"name": "a", "arguments": {"n": 0}}),
        ("b", {"name": "b", "arguments": {"n": 1}}),
    ]


def test_a_stream_of_geminis_is_joined_and_another_form_is_mentioned():
    events = [{"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in ("2 ", "m.")]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    assert written(requests_as_logged(trace_of([GEMINI | {"response": stream}]))[0]) == "2 m."
    assert "--map response=PATH" in trace_of([GEMINI | {"response": {"said": "It is 2 m."}}]).warnings()[0]


def test_an_answer_that_was_cut_short_is_not_taken_for_the_reply():
    trace = trace_of([{"messages": [ASK], "response": json.dumps({"id": "a", **SERVED["response"]})[:-9]}])
    assert requests_as_logged(trace)[0].reply is None
    assert trace.warnings()[0].startswith("1 response left out, being JSON that is cut short")


def test_a_whole_request_in_a_string_is_not_taken_for_a_question():
    log = [{"model": "m", "input": json.dumps({"messages": [ASK], "tools": TOOLS})}]
    with pytest.raises(VocabsmithError, match="--map messages=PATH"):
        trace_of(log)
    assert requests_as_logged(trace_of(log, map=["messages=input.messages"]))[0].tools == TOOLS


def test_a_reply_that_only_starts_like_a_stream_is_text():
    assert written(requests_as_logged(trace_of([{"messages": [ASK], "response": "data: none"}]))[0]) == "data: none"


@pytest.mark.parametrize("body", [{"messages": [ASK]}, {"prompt": "Depth?"}, {"input": [ASK]}, GEMINI])
@pytest.mark.parametrize(
    "failure",
    [
        {"response": '{"error": {"message": "Too many requests"}}'},
        {"response": {"status_code": 502, "body": "<html>Bad gateway</html>"}},
        {"response": 'data: {"error": {"message": "Bad request"}}\n\ndata: [DONE]'},
        {"status": 429},
    ],
)
def test_a_refused_try_is_left_out_and_counted(body, failure):
    trace = trace_of([{"request": body, **failure}, SERVED])
    assert len(requests_as_logged(trace)) == 1
    assert trace.warnings() == ["1 record left out as a failed call (the iterable, item 1)."]


def test_what_a_model_answered_stays_whatever_its_status():
    cut_off = {"messages": [ASK], "response": [chunk(content="2"), {"error": "Timed out"}], "status": 504}
    assert written(requests_as_logged(trace_of([cut_off]))[0]) == "2"
    assert len(requests_as_logged(trace_of([{"messages": [ASK, ANSWER, ASK, ANSWER], "status": 500}]))) == 2


def test_claude_codes_requests_stay_one_conversation_over_a_compaction():
    metadata = {"user_id": json.dumps({"device_id": "d", "session_id": "s"})}
    log = [{"messages": [ASK | {"content": text}], "metadata": metadata} for text in ("Depth?", "A summary.")]
    assert len(trace_of(log).conversations) == 1


def test_the_fields_beside_mapped_messages_are_read():
    record = {"call": {"turns": [ASK], "system": "Be brief.", "tools": TOOLS, "model": "m"}}
    (request,) = requests_as_logged(trace_of([record], map=["messages=call.turns"]))
    assert (text_of(request.messages[0]), request.tools, request.model) == ("Be brief.", TOOLS, "m")
    (request,) = requests_as_logged(trace_of([record], map=["messages=call.turns", "tools=", "system="]))
    assert (request.length, request.tools) == (1, None)


@pytest.mark.slow
def test_a_wrong_type_at_any_key_is_read_or_refused_cleanly():
    log = read_records(PROXY_LOG)
    for record in log:
        if events := [line[5:] for line in record["response"]["body"].splitlines() if line.startswith("data: {")]:
            record["response"]["body"] = [json.loads(event) for event in events]
    for broken in with_a_wrong_type(log, seed=0, count=600):
        try:
            assert requests_as_logged(trace_of(broken))
        except VocabsmithError as error:
            assert str(error).startswith("the iterable")

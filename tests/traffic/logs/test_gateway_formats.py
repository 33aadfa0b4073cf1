"""The logs of LiteLLM, Langfuse and OpenTelemetry give the requests that the model was sent."""

import base64
import json
import random
from pathlib import Path

import pytest
from broken_values import with_a_wrong_type
from log_writers import trace_of
from support import CASES, read_records

from vocabsmith import VocabsmithError
from vocabsmith.traffic.logs.messages import parse_embedded_json, text_of

SAMPLES = Path(__file__).parent / "samples"
START = 1_767_607_200
SYSTEM = {"role": "system", "content": "You look after a small greenhouse."}
QUESTION = {"role": "user", "content": "Is bed four too dry?"}
ANSWER = {"role": "assistant", "content": "Yes, water it."}
SENSOR = {
    "name": "read_sensor",
    "description": "Read one bed's sensor.",
    "parameters": {"type": "object", "properties": {"bed": {"type": "integer"}}},
}
TOOLS = [{"type": "function", "function": SENSOR}]
CALL = {
    "role": "assistant",
    "tool_calls": [
        {"id": "call_1", "type": "function", "function": {"name": "read_sensor", "arguments": '{"bed": 4}'}}
    ],
}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "18 percent"}


def requests_of(trace):
    requests = [request for conversation in trace.conversations for request in conversation.requests]
    return sorted(requests, key=lambda request: (request.time or 0, request.number))


def gist(message):
    """Return what a template is given of a message: an engine parses a call's arguments, and joins parts."""
    if message is None:
        return None
    calls = [
        (call.get("id"), call["function"]["name"], parse_embedded_json(call["function"]["arguments"]))
        for call in message.get("tool_calls", ())
    ]
    return message["role"], text_of(message), calls, message.get("tool_call_id")


def chat_of(request):
    return [gist(message) for message in (*request.messages, request.reply)]


def chat(*messages):
    return [gist(message) for message in messages]


def only_request(log, **options):
    (request,) = requests_of(trace_of(log, **options))
    return request


def has_warning(trace, words):
    return any(words in warning for warning in trace.warnings())


# One conversation, written in each format.


def random_calls(seed):
    """Return the calls of two conversations with tools, which take turns."""
    rng = random.Random(seed)
    words = ["bed", "dry", "é", "水", '"quoted"', "a\nb", "{", "[1, 2]", '{"a": 1}', "\\", "🌱"]

    def text():
        return " ".join(rng.choices(words, k=rng.randint(1, 4)))

    histories = [[SYSTEM, {"role": "user", "content": f"{name} {text()}"}] for name in "AB"]
    calls = []
    for number in range(8):
        history = histories[number % 2]
        reply = {"role": "assistant", "content": text()}
        sequel = [{"role": "user", "content": text()}]
        if rng.random() < 0.6:
            ids = [f"call_{number}_{index}" for index in range(rng.randint(1, 2))]
            function = {"name": "read_sensor", "arguments": json.dumps({"bed": text()})}
            reply["tool_calls"] = [{"id": name, "type": "function", "function": function} for name in ids]
            if rng.random() < 0.5:
                del reply["content"]
            sequel = [{"role": "tool", "tool_call_id": name, "content": text()} for name in ids]
        counts = 100 + number, 10 * number, 5 + number
        calls.append(
            {"id": f"c{number}", "time": START + number, "prompt": [*history], "reply": reply, "usage": counts}
        )
        history += [reply, *sequel]
    return calls


def openai_response(call):
    prompt, cached, output = call["usage"]
    usage = {"prompt_tokens": prompt, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": cached}}
    return {"choices": [{"message": call["reply"]}], "usage": usage}


def openai_chat(calls):
    return [
        {"timestamp": call["time"], "model": "m", "messages": call["prompt"], "tools": TOOLS}
        | {"response": openai_response(call)}
        for call in calls
    ]


def litellm_payloads(calls):
    return [
        {"call_type": "acompletion", "startTime": call["time"], "model": "m", "model_group": "fast"}
        | {"messages": call["prompt"], "model_parameters": {"tools": TOOLS}, "response": openai_response(call)}
        for call in calls
    ]


def litellm_spend_rows(calls):
    return [
        {"call_type": "acompletion", "startTime": call["time"], "cache_hit": "None", "session_id": call["id"]}
        | {"model": "hosted_vllm/m", "custom_llm_provider": "hosted_vllm", "messages": "{}"}
        | {"proxy_server_request": json.dumps({"model": "fast", "messages": call["prompt"], "tools": TOOLS})}
        | {"response": json.dumps(openai_response(call))}
        for call in reversed(calls)
    ]


def litellm_page(calls):
    return [{"data": litellm_spend_rows(calls), "total": len(calls)}]


def litellm_batches(calls):
    return [litellm_payloads(calls[:3]), litellm_payloads(calls[3:])]


def langfuse_usage(call):
    prompt, cached, output = call["usage"]
    details = {"input": prompt - cached, "input_cached_tokens": cached, "output": output - 2}
    return details | {"output_reasoning_tokens": 2, "total": prompt + output}


def langfuse_observations(calls):
    return [
        {"type": "GENERATION", "startTime": call["time"], "model": "m", "usageDetails": langfuse_usage(call)}
        | {"input": {"messages": call["prompt"], "tools": TOOLS}, "output": call["reply"]}
        for call in calls
    ]


def langfuse_export(calls):
    return [
        {"type": "GENERATION", "start_time": call["time"], "created_at": START + 999, "provided_model_name": "m"}
        | {"input": json.dumps({"messages": call["prompt"], "tools": TOOLS}), "output": json.dumps(call["reply"])}
        | {"usage_details": langfuse_usage(call), "session_id": ""}
        for call in calls
    ]


def langfuse_page_of_traces(calls):
    return [{"data": [{"observations": langfuse_observations(calls[start::2])} for start in (0, 1)]}]


def langfuse_from_langchain(calls):
    def message_of(message):
        calls = [
            {"name": "read_sensor", "args": json.loads(call["function"]["arguments"]), "id": call["id"]}
            for call in message.get("tool_calls", ())
        ]
        return {"content": "", **message, "tool_calls": calls, "additional_kwargs": {"refusal": None}}

    definitions = [{"role": "tool", "content": tool} for tool in TOOLS]
    return [
        observation | {"input": [*map(message_of, call["prompt"]), *definitions], "output": message_of(call["reply"])}
        for observation, call in zip(langfuse_observations(calls), calls, strict=True)
    ]


def with_parts(message):
    if message["role"] == "tool":
        part = {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
        return {"role": "tool", "parts": [part]}
    parts = [{"type": "text", "content": message["content"]}] if "content" in message else []
    parts += [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
    return {"role": message["role"], "parts": parts}


def otel_attributes(call):
    prompt, cached, output = call["usage"]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.tool.definitions": json.dumps([{"type": "function", **SENSOR}]),
        "gen_ai.usage.input_tokens": prompt,
        "gen_ai.usage.cache_read.input_tokens": cached,
        "gen_ai.usage.output_tokens": output,
    }


def otel_content(call):
    return {
        "gen_ai.system_instructions": with_parts(call["prompt"][0])["parts"],
        "gen_ai.input.messages": [with_parts(message) for message in call["prompt"][1:]],
        "gen_ai.output.messages": [with_parts(call["reply"])],
    }


def console_span(call, attributes):
    context = {"trace_id": "0xt", "span_id": call["id"]}
    return {"context": context, "kind": "SpanKind.CLIENT", "start_time": call["time"], "attributes": attributes}


def otel_console(calls):
    return [
        console_span(
            call, otel_attributes(call) | {key: json.dumps(value) for key, value in otel_content(call).items()}
        )
        for call in calls
    ]


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(mapping):
    return [{"key": key, "value": typed(value)} for key, value in mapping.items()]


def otlp_spans(calls, *, with_content=True):
    spans = [
        {"traceId": "t", "spanId": call["id"], "startTimeUnixNano": f"{call['time']}000000000"}
        | {"attributes": pairs(otel_attributes(call) | (otel_content(call) if with_content else {}))}
        for call in calls
    ]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": spans[:3]}, {"spans": spans[3:]}]}]}]


def otlp_logs(records):
    return [{"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}]


def otlp_details(calls):
    return otlp_logs(
        [
            {"traceId": "t", "spanId": call["id"], "timeUnixNano": f"{call['time']}000000000"}
            | {"eventName": "gen_ai.client.inference.operation.details"}
            | {"attributes": pairs(otel_attributes(call) | otel_content(call))}
            for call in calls
        ]
    )


def otlp_details_and_full_spans(calls):
    return otlp_details(calls[:4]) + otlp_spans(calls) + otlp_details(calls[4:])


def otlp_message_events(calls):
    """An event for each message. Those of two calls are mixed, and some spans come before their events."""
    events = []
    for call in calls:
        bodies = [
            (f"gen_ai.{message['role']}.message", {"id" if "_id" in key else key: message[key] for key in message})
            for message in call["prompt"]
        ]
        for position, (name, body) in enumerate([*bodies, ("gen_ai.choice", {"index": 0, "message": call["reply"]})]):
            events.append((position, {"traceId": "t", "spanId": call["id"], "eventName": name, "body": typed(body)}))
    logs = otlp_logs([event for _, event in sorted(events, key=lambda pair: pair[0])])
    return otlp_spans(calls[:4], with_content=False) + logs + otlp_spans(calls[4:], with_content=False)


def openllmetry_indexed(calls):
    def flat(prefix, messages):
        for index, message in enumerate(messages):
            yield from ((f"{prefix}.{index}.{key}", message[key]) for key in message if key != "tool_calls")
            tool_calls = [{"id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
            yield from flat(f"{prefix}.{index}.tool_calls", tool_calls)

    spans = []
    for call in calls:
        attributes = {"llm.request.type": "chat", "gen_ai.request.model": "m"}
        names = ("prompt_tokens", "cache_read_input_tokens", "completion_tokens")
        attributes |= {f"gen_ai.usage.{name}": count for name, count in zip(names, call["usage"], strict=True)}
        attributes |= flat("llm.request.functions", [SENSOR | {"parameters": json.dumps(SENSOR["parameters"])}])
        attributes |= sorted([*flat("gen_ai.prompt", call["prompt"]), *flat("gen_ai.completion", [call["reply"]])])
        spans.append(console_span(call, attributes))
    return spans


WRITERS = [
    *(litellm_payloads, litellm_spend_rows, litellm_page, litellm_batches),
    *(langfuse_observations, langfuse_export, langfuse_page_of_traces, langfuse_from_langchain),
    *(otel_console, otlp_spans, otlp_details, otlp_details_and_full_spans, otlp_message_events, openllmetry_indexed),
]


def summary(trace):
    conversations = [
        sorted(
            (round(request.time, 3), request.model, request.usage, json.dumps(request.tools), chat_of(request))
            for request in conversation.requests
        )
        for conversation in trace.conversations
    ]
    return sorted(conversations)


@pytest.mark.parametrize("write", WRITERS)
def test_each_format_gives_the_requests_of_openais_own(write):
    for seed in range(3):
        calls = random_calls(seed)
        expected = summary(trace_of(openai_chat(calls)))
        trace = trace_of(write(calls))
        assert [len(conversation) for conversation in expected] == [4, 4]
        assert summary(trace) == expected
        assert trace.warnings() == []
    assert summary(trace_of(write(random_calls(9)))) != expected


@pytest.mark.parametrize("write", WRITERS)
def test_a_wrong_type_at_any_key_is_read_or_refused_cleanly(write):
    outcomes = set()
    for log in with_a_wrong_type(write([random_calls(1)[2]] * 4)[:3], seed=0, count=40):
        try:
            summary_or_error = [chat_of(request) for request in requests_of(trace_of(log))]
        except VocabsmithError as error:
            summary_or_error = str(error)
            assert summary_or_error.startswith("the iterable")
        outcomes.add(type(summary_or_error))
    assert list in outcomes


# Logs that the makers' own code wrote.

FIRST_CALL = chat(SYSTEM, QUESTION, CALL)
SECOND_CALL = chat(SYSTEM, QUESTION, CALL, RESULT, ANSWER)


@pytest.mark.parametrize(
    ("name", "direct_answers", "left_out"),
    [
        ("litellm-payloads.jsonl", 2, ["own cache", "failed call", "embedding", "redacted"]),
        ("litellm-spend-log.jsonl", 2, ["own cache", "failed call", "embedding", "redacted"]),
        ("langfuse-page.json", 1, ["failed call", "no generation"]),
        ("openllmetry-otlp.jsonl", 1, ["failed call", "no call to a language model"]),
        ("openllmetry-indexed-console.jsonl", 1, ["failed call", "no call to a language model"]),
    ],
)
def test_a_real_log_of_chats_completions_and_responses(name, direct_answers, left_out):
    trace = trace_of(SAMPLES / name)
    first, second, completion, *others = requests_of(trace)
    assert (chat_of(first), chat_of(second)) == (FIRST_CALL, SECOND_CALL)
    assert (first.usage, second.usage) == ((40, 0, 9), (70, 32, 5))
    assert (completion.text, completion.output.load(), completion.usage) == ("Bed four is", " dry.", (3, None, 2))
    # Those to the Responses API, and to Anthropic's.
    assert [(chat_of(other), other.usage) for other in others] == [
        (chat(SYSTEM, QUESTION, ANSWER), (40, 16, 5))
    ] * direct_answers
    assert all(request.tools == TOOLS and request.model == "m" for request in (first, second, *others))
    assert len(trace.conversations) == 2
    reasons = [warning for warning in trace.warnings() if warning.startswith("1 record left out")]
    assert len(reasons) == len(left_out)
    assert all(words in reason for words, reason in zip(left_out, reasons, strict=True))


@pytest.mark.parametrize("name", ["otel-details-event-otlp.jsonl", "otel-message-events-console.jsonl"])
def test_a_real_log_of_events_is_joined_to_its_spans(name):
    trace = trace_of(SAMPLES / name)
    requests = requests_of(trace)
    assert [chat_of(request) for request in requests] == [FIRST_CALL, SECOND_CALL]
    assert [(request.model, request.usage) for request in requests] == [("m", (40, None, 9)), ("m", (70, None, 5))]
    assert has_warning(trace, "2 requests had tool calls but no tool definitions")
    assert has_warning(trace, "1 record left out as a failed call")
    assert not has_warning(trace, "not captured")


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(SAMPLES.glob("[lo]*.json*")), ids=lambda path: path.name)
def test_a_wrong_type_in_a_real_log_is_read_or_refused_cleanly(path):
    for log in with_a_wrong_type(read_records(path), seed=0, count=400):
        try:
            assert requests_of(trace_of(log))
        except VocabsmithError as error:
            assert str(error).startswith("the iterable")


# The awkward cases.


def test_the_tools_in_litellms_parameters_are_counted():
    def sent(name):
        return [(chat_of(request), request.tools) for request in requests_of(trace_of(CASES / "logs" / name))]

    control = sent("control-openai-chat.jsonl")
    assert control[0][1]
    assert sent("litellm-standard-payload.jsonl") == control
    assert sent("litellm-spend-log.jsonl") == control[:1]
    assert sent("langfuse-observations.jsonl") == control[:1]


@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("litellm-cache-hit-and-failure.jsonl", ["1 record left out as answered", "1 record left out as a failed"]),
        ("litellm-redacted.jsonl", ["3 records left out as redacted by LiteLLM"]),
    ],
)
def test_what_no_model_served_is_counted_and_is_an_error_if_that_is_all(name, reasons):
    with pytest.raises(VocabsmithError) as error:
        trace_of(CASES / "logs" / name)
    trace = trace_of([CASES / "logs" / name, CASES / "logs/litellm-standard-payload.jsonl"])
    assert len(requests_of(trace)) == 2
    assert all(reason in str(error.value) and has_warning(trace, reason) for reason in reasons)


def test_a_span_without_a_system_prompt_gets_a_warning():
    trace = trace_of(CASES / "logs/otel-span.jsonl")
    assert [chat_of(request) for request in requests_of(trace)] == [chat(QUESTION, None)]
    assert has_warning(trace, "had no system prompt")


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [QUESTION], "startTime": START},
        {"messages": [QUESTION], "startTime": START, "cache_hit": True},
        {"messages": [QUESTION], "id": "a", "startTime": START, "call_type": "chat"},
        {"messages": [QUESTION], "type": "user", "uuid": "a", "isSidechain": False},
        {"messages": [QUESTION], "type": "response_item", "payload": {}},
        {"prompt": "Hi", "startTime": START, "cache_hit": False},
        {"request": {"messages": [QUESTION]}, "startTime": START, "call_type": "chat"},
        {"messages": [QUESTION], "type": "EVENT", "trace_id": "t"},
        {"messages": [QUESTION], "attributes": {"gen_ai.system": "openai"}},
        {"body": {"messages": [QUESTION]}, "resource": {}, "observed_timestamp": START},
        {"messages": [QUESTION], "observations": ["It is dry."]},
        {"messages": [QUESTION], "name": "vllm", "message": "Received request 1: prompt: 'Hi'"},
        {"messages": [QUESTION], "event": "request.finished"},
    ],
)
def test_a_plain_log_with_a_field_in_common_is_read_as_before(record):
    assert {name.partition(",")[0] for name in trace_of([record]).formats} <= {"messages", "prompt"}


# LiteLLM.


def spend_row(body, **fields):
    return {"startTime": START, "call_type": "acompletion", "messages": {}, "proxy_server_request": body, **fields}


def payload(messages, **fields):
    return {"startTime": START, "call_type": "acompletion", "model_parameters": {}, "messages": messages, **fields}


def test_a_spend_log_without_prompts_names_the_setting():
    with pytest.raises(VocabsmithError, match="store_prompts_in_spend_logs: true"):
        trace_of([spend_row("{}")])


def test_text_that_litellm_cut_is_reported():
    cut = {"role": "user", "content": "Is ... (litellm_truncated skipped 900 chars. Truncation is ...) ... dry?"}
    too_long = "[{'role': 'user', 'con...truncated by litellm, this logger does not support large content"
    trace = trace_of([spend_row({"messages": [cut]}), payload(too_long), payload([QUESTION], response=too_long)])
    assert [request.reply for request in requests_of(trace)] == [None, None]
    assert has_warning(trace, "1 request had long strings cut by LiteLLM's spend log")
    assert has_warning(trace, "1 record left out as cut short")
    assert has_warning(trace, "1 response left out")


def test_a_log_of_only_the_latest_turn_shows_in_the_servers_count():
    assert has_warning(trace_of([spend_row({"messages": [QUESTION]}, prompt_tokens=4000)]), "so it lacks a part")
    assert trace_of([spend_row({"messages": [QUESTION]}, prompt_tokens=40)]).warnings() == []


def test_a_session_id_names_a_conversation_only_if_requests_share_it():
    def sizes(*sessions):
        prompts = [[QUESTION], [QUESTION, ANSWER, QUESTION], [{"role": "user", "content": "A summary."}]]
        rows = [
            spend_row({"messages": prompt}, session_id=name) for prompt, name in zip(prompts, sessions, strict=True)
        ]
        return [len(conversation.requests) for conversation in trace_of(rows).conversations]

    assert sizes("a", "b", "c") == [2, 1]
    assert sizes("a", "a", "a") == [3]
    assert sizes("a", "b", "a") == [3]


def test_the_settings_of_a_request_come_through_the_gateway():
    body = {"messages": [QUESTION], "reasoning_effort": "low", "chat_template_kwargs": {"thinks": False}}
    request = only_request([spend_row(body | {"cache_salt": "x"}, team_id="roses")], tenant_field="team_id")
    assert (request.settings, request.variables) == ({"reasoning_effort": "low"}, {"thinks": False})
    assert request.tenant == repr(("x", "roses"))
    request = only_request([payload([QUESTION], model_parameters={"reasoning_effort": "low"}, tools=TOOLS)])
    assert (request.settings, request.tools) == ({"reasoning_effort": "low"}, TOOLS)


def test_the_counts_come_from_the_metadata_where_the_response_was_not_kept():
    metadata = {"usage_object": {"prompt_tokens": 40, "prompt_tokens_details": {"cached_tokens": 16}}}
    row = spend_row({"messages": [QUESTION]}, prompt_tokens=40, completion_tokens=5)
    assert only_request([row]).usage == (40, None, 5)
    assert only_request([row | {"metadata": json.dumps(metadata)}]).usage == (40, 16, None)
    assert only_request([row | {"prompt_tokens": 0, "completion_tokens": 0}]).usage is None


def test_a_response_that_goes_on_from_another_gets_its_past():
    given_out = "resp_" + base64.b64encode(b"litellm:custom_llm_provider:openai;model_id:1;response_id:resp_1").decode()
    first = payload([QUESTION], call_type="aresponses", response={"id": given_out, "output": [ANSWER]})
    later = {"call_type": "aresponses", "startTime": START + 1, "response": {"id": "resp_2", "output": [ANSWER]}}
    for second in (
        payload("And five?", model_parameters={"previous_response_id": "resp_1"}, **later),
        spend_row({"input": "And five?", "previous_response_id": given_out}, **later),
    ):
        last = requests_of(trace_of([second, first]))[-1]
        assert chat_of(last) == chat(QUESTION, ANSWER, {"role": "user", "content": "And five?"}, ANSWER)


def test_requests_to_other_apis_are_read_through_the_gateway():
    response = {"choices": [{"message": ANSWER}]}
    gemini = {"contents": [{"role": "user", "parts": [{"text": QUESTION["content"]}]}]}
    passed_through = [{"role": "user", "content": json.dumps({"messages": [QUESTION]})}]
    for record in (
        spend_row(gemini, call_type="agenerate_content", response=response),
        spend_row({"input": [QUESTION]}, call_type="aresponses", response=response),
        payload(passed_through, call_type="pass_through_endpoint", response=response),
    ):
        assert chat_of(only_request([record])) == chat(QUESTION, ANSWER)
    assert has_warning(trace_of([payload([QUESTION], call_type="agenerate_content")]), "only the last message")


def test_a_call_that_is_a_payload_and_a_row_counts_once():
    payloads = SAMPLES / "litellm-payloads.jsonl"
    both = trace_of([payloads, SAMPLES / "litellm-spend-log.jsonl"])
    assert summary(both) == summary(trace_of(payloads))
    assert has_warning(both, "5 records left out as a copy")
    one_id = [payload([QUESTION], id="chatcmpl-1", startTime=START + second) for second in range(2)]
    assert len(requests_of(trace_of(one_id))) == 2


def test_tools_in_geminis_form_are_converted():
    record = payload([QUESTION], model_parameters={"tools": [{"function_declarations": [SENSOR]}]})
    assert only_request([record]).tools == TOOLS


# Langfuse.


def generation(logged_input, output=None, **fields):
    return {"type": "GENERATION", "startTime": START, "input": logged_input, "output": output, **fields}


@pytest.mark.parametrize(
    "logged_input",
    [
        [SYSTEM, QUESTION],
        json.dumps(json.dumps([SYSTEM, QUESTION])),
        {"system": SYSTEM["content"], "messages": [QUESTION]},
        {"instructions": SYSTEM["content"], "input": QUESTION["content"]},
        {"systemInstruction": SYSTEM["content"], "contents": [{"parts": [{"text": QUESTION["content"]}]}]},
        {"args": [], "kwargs": {"messages": [SYSTEM, QUESTION]}},
        {"args": ["m", [SYSTEM, QUESTION]], "kwargs": {}},
        [with_parts(SYSTEM), with_parts(QUESTION)],
        [SYSTEM, {"type": "message", "role": "user", "content": [{"type": "input_text", "text": QUESTION["content"]}]}],
    ],
)
def test_the_shapes_of_a_generations_input(logged_input):
    assert chat_of(only_request([generation(logged_input, ANSWER)])) == chat(SYSTEM, QUESTION, ANSWER)


@pytest.mark.parametrize(
    ("output", "reply"),
    [
        (ANSWER["content"], ANSWER),
        (json.dumps(ANSWER["content"]), ANSWER),
        ([ANSWER, {"role": "assistant", "content": "No."}], ANSWER),
        ({"choices": [{"message": ANSWER}]}, ANSWER),
        ([{"type": "text", "text": ANSWER["content"]}], ANSWER),
        ([with_parts(CALL)], CALL),
        ({"type": "function_call", "call_id": "call_1", "name": "read_sensor", "arguments": '{"bed": 4}'}, CALL),
        ({"candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER["content"]}]}}]}, ANSWER),
        ('{"dry":true}', {"role": "assistant", "content": '{"dry":true}'}),
        (None, None),
    ],
)
def test_the_shapes_of_a_generations_output(output, reply):
    assert gist(only_request([generation([QUESTION], output)]).reply) == gist(reply)


def test_a_generation_that_cannot_be_placed_is_an_error_whose_remedy_works():
    log = [generation({"question": "Is it dry?"})]
    with pytest.raises(VocabsmithError, match=r"but question\. Say where its text is with --map messages=input\.KEY"):
        trace_of(log)
    assert chat_of(only_request(log, map=["messages=input.question"]))[0][:2] == ("user", "Is it dry?")
    with pytest.raises(VocabsmithError, match="JSON, but cut short"):
        trace_of([generation(json.dumps([QUESTION])[:30])])
    with pytest.raises(VocabsmithError, match="field group `io`"):
        trace_of([generation(None)])


@pytest.mark.parametrize(("logged", "path"), [("Is it dry?", "input"), ({"q": "Is it dry?"}, "input.q")])
def test_a_mapped_input_is_still_read_only_from_generations_that_were_served(logged, path):
    logged = json.dumps(logged)
    log = [generation(logged, ANSWER), generation(logged, type="SPAN"), generation(logged, level="ERROR")]
    for records in (log, [{"data": log}]):
        request = only_request(records, map=[f"messages={path}"])
        assert chat_of(request) == chat({"role": "user", "content": "Is it dry?"}, ANSWER)


def test_a_generation_in_both_tables_of_an_export_counts_once():
    calls = random_calls(0)
    log = [row | {"id": call["id"]} for row, call in zip(langfuse_export(calls), calls, strict=True)]
    assert summary(trace_of(log + log)) == summary(trace_of(log))


def nested_generation(name, parent, prompt):
    return generation(prompt, id=name, parentObservationId=parent)


def nested_span(name, parent, prompt):
    return span(inputs(*prompt), name, parent_id=parent)


@pytest.mark.parametrize("traced", [nested_generation, nested_span])
@pytest.mark.parametrize("step", [1, -1])
def test_a_call_that_two_libraries_traced_counts_once(traced, step):
    asked, answered = [SYSTEM, QUESTION], [SYSTEM, QUESTION, CALL, RESULT]
    nested = [
        traced("framework", "agent", asked),
        traced("gateway", "framework", asked),
        traced("client", "gateway", asked),
    ]
    assert len(requests_of(trace_of(nested[::step]))) == 1
    others = [traced("second try", "agent", asked), traced("next turn", "framework", answered)]
    assert len(requests_of(trace_of((nested + others)[::step]))) == 3


def test_tools_that_langfuse_has_elsewhere_can_be_mapped():
    log = [generation([QUESTION], CALL, metadata={"tools": TOOLS})]
    assert has_warning(trace_of(log), "no tool definitions")
    assert only_request(log, map=["tools=metadata.tools"]).tools == TOOLS


def test_the_traces_and_scores_of_an_export_are_not_counted_as_calls():
    trace_row = {"id": "t", "project_id": "p", "bookmarked": False, "input": json.dumps([QUESTION])}
    score_row = {"id": "s", "project_id": "p", "source": "API", "data_type": "NUMERIC", "value": 1}
    trace = trace_of([trace_row, score_row, generation([QUESTION], type="SPAN"), generation([QUESTION])])
    assert len(requests_of(trace)) == 1
    assert has_warning(trace, "3 records left out as no generation")


def test_an_observations_type_may_be_new_or_in_lower_case():
    log = [generation([QUESTION], type="generation"), generation([QUESTION], type="NEW", parentObservationId="a")]
    assert trace_of(log).formats == {"langfuse, one request a record": 1}


def test_a_traces_session_joins_its_generations():
    observations = [generation([QUESTION]), generation([{"role": "user", "content": "A summary."}])]
    assert len(trace_of([{"sessionId": "s", "observations": observations}]).conversations) == 1
    assert len(trace_of([{"observations": observations}]).conversations) == 2


@pytest.mark.parametrize(
    ("fields", "usage"),
    [
        ({"usageDetails": {"input": 4, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 6}}, (40, 30, 0)),
        ({"usageDetails": {"input": 10, "input_cache_read": 30, "input_priority": 40, "output": 5}}, (40, 30, 5)),
        ({"usageDetails": {}, "usage": {"input": 40, "output": 5, "unit": "TOKENS", "inputCost": 2}}, (40, None, 5)),
        ({"usage": {"input": 40, "output": 5, "unit": "CHARACTERS"}}, None),
        ({"usage": {"input": 0, "output": 0, "total": 0}}, None),
    ],
)
def test_langfuses_counts_are_added_up(fields, usage):
    assert only_request([generation([QUESTION], **fields)]).usage == usage


# OpenTelemetry.


def span(attributes, span_id="a", **fields):
    attributes = {"gen_ai.operation.name": "chat", **attributes}
    return console_span({"id": span_id, "time": START}, attributes) | fields


def inputs(*messages):
    return {"gen_ai.input.messages": json.dumps([with_parts(message) for message in messages])}


def test_only_the_span_of_the_model_counts_among_an_agents_spans():
    log = [
        span(inputs(SYSTEM, QUESTION)),
        span(inputs(SYSTEM, QUESTION) | {"gen_ai.operation.name": "invoke_agent"}, "b"),
        span({"gen_ai.operation.name": "execute_tool"}, "c"),
        console_span({"id": "d", "time": START}, {"http.method": "POST"}),
        {"resourceMetrics": []},
    ]
    trace = trace_of(log)
    assert len(requests_of(trace)) == 1
    assert has_warning(trace, "4 records left out as a span or an event that is no call")


def test_spans_without_content_name_the_setting():
    empty_event = {"event_name": "gen_ai.user.message", "span_id": "b", "attributes": {"gen_ai.system": "openai"}}
    with pytest.raises(
        VocabsmithError, match=r"2 records left out .* OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    ):
        trace_of([span({}), empty_event])


def test_a_call_that_is_in_two_files_counts_once(tmp_path):
    calls = random_calls(0)
    for name, log in (("logs", otlp_details(calls)), ("spans", otlp_spans(calls))):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(log[0]))
    assert len(requests_of(trace_of(tmp_path))) == len(calls)


@pytest.mark.parametrize("span_id", ["agent", "0x0000000000000000"])
def test_the_events_of_calls_without_spans_of_their_own_are_told_apart(tmp_path, span_id):
    calls = [call | {"id": span_id} for call in random_calls(0)]
    for name, some in (("a", calls[:3]), ("b", calls[3:])):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(otlp_details(some)[0]))
    assert summary(trace_of(tmp_path)) == summary(trace_of(openai_chat(calls)))

    events = []
    for question in (QUESTION, {"role": "user", "content": "And five?"}):
        bodies = {"system.message": SYSTEM, "user.message": question, "choice": {"message": ANSWER}}
        events += [{"spanId": span_id, "eventName": f"gen_ai.{name}", "body": typed(bodies[name])} for name in bodies]
    first, second = requests_of(trace_of(otlp_logs(events)))
    assert (chat_of(first), chat_of(second)) == (chat(SYSTEM, QUESTION, ANSWER), chat(SYSTEM, question, ANSWER))


def test_litellms_spans_keep_their_tool_calls():
    openai = [
        {**CALL, "parts": []},
        {"role": "tool", "tool_call_id": "call_1", "parts": [{"type": "text", "content": "18 percent"}]},
    ]
    use = {"type": "tool_use", "id": "call_1", "name": "read_sensor", "input": {"bed": 4}}
    result = {"type": "tool_result", "tool_use_id": "call_1", "content": "18 percent"}
    anthropic = [{"role": "assistant", "parts": [use]}, {"role": "user", "parts": [result]}]
    for operation, turns in (("acompletion", openai), ("anthropic_messages", anthropic)):
        attributes = {
            "gen_ai.operation.name": operation,
            "gen_ai.system_instructions": json.dumps([with_parts(SYSTEM)]),
            "gen_ai.input.messages": json.dumps([with_parts(QUESTION), *turns]),
        }
        assert chat_of(only_request([span(attributes)])) == chat(SYSTEM, QUESTION, CALL, RESULT, None)


def test_events_inside_a_span_are_read():
    one_each = [
        {"name": "gen_ai.system.message", "attributes": {"content": SYSTEM["content"]}},
        {"name": "gen_ai.user.message", "attributes": {"gen_ai.event.content": json.dumps(QUESTION)}},
        {"name": "gen_ai.choice", "attributes": {"message": json.dumps(ANSWER)}},
    ]
    all_in_one = [
        {"name": "gen_ai.content.prompt", "attributes": {"gen_ai.prompt": json.dumps([SYSTEM, QUESTION])}},
        {"name": "gen_ai.content.completion", "attributes": {"gen_ai.completion": json.dumps([ANSWER])}},
    ]
    for events in (one_each, all_in_one):
        assert chat_of(only_request([span({}, events=events)])) == chat(SYSTEM, QUESTION, ANSWER)


def test_the_parts_of_a_message_are_each_placed_or_counted():
    parts = [{"type": "blob", "content": "AAAA"}, {"type": "text", "content": "This bed?"}]
    result = {"type": "tool_call_response", "id": "call_1", "response": {"percent": 18}}
    reply = [{"type": "reasoning", "content": "Low."}, {"type": "text", "content": "Yes."}]
    attributes = {
        "gen_ai.system_instructions": SYSTEM["content"],
        "gen_ai.input.messages": [{"role": "user", "parts": parts}, {"role": "user", "parts": [result]}],
        "gen_ai.output.messages": [{"role": "assistant", "parts": reply}],
        "gen_ai.tool.definitions": [{"type": "function", "name": "read_sensor"}],
    }
    trace = trace_of([span(attributes, droppedAttributesCount=3)])
    (request,) = requests_of(trace)
    assert [text_of(message) for message in request.messages] == [SYSTEM["content"], "This bed?", '{"percent": 18}']
    assert dict(request.reply) == {"role": "assistant", "reasoning_content": "Low.", "content": "Yes."}
    for words in ("of type blob left out", "tools with only a name", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"):
        assert has_warning(trace, words)


def test_a_system_prompt_that_is_logged_twice_counts_once():
    attributes = inputs(SYSTEM, QUESTION) | {"gen_ai.system_instructions": with_parts(SYSTEM)["parts"]}
    assert chat_of(only_request([span(attributes)])) == chat(SYSTEM, QUESTION, None)


def test_an_attribute_that_was_cut_short_names_the_limit():
    cut = {"gen_ai.input.messages": inputs(QUESTION)["gen_ai.input.messages"][:40]}
    with pytest.raises(VocabsmithError, match=r"item 1: .* cut short.* OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"):
        trace_of([span(cut)])


def test_attributes_name_conversations_and_tenants():
    log = [
        span(inputs(SYSTEM, {"role": "user", "content": name}) | {"gen_ai.conversation.id": "c", "user.id": "u"}, name)
        for name in "ab"
    ]
    (conversation,) = trace_of(log, tenant_field="user.id").conversations
    assert [request.tenant for request in conversation.requests] == [repr((None, "u"))] * 2

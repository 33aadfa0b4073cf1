"""Logs of OpenAI's Responses API, Gemini and Bedrock. The samples here are model-written."""

import functools
import json
import re

import pytest
from log_writers import (
    SCHEMA,
    WRONG_VALUES,
    as_anthropic_invocations,
    as_chat,
    as_converse,
    as_converse_invocations,
    as_gemini,
    as_responses,
    assistant_item,
    everything_in,
    fuzz,
    invocation,
    outlines,
    plain,
    random_exchanges,
    requests_of,
    trace_of,
    user_item,
    warned,
)
from support import CASES, write_lines

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.traffic.logs.model import ANTHROPIC


def in_snake_case(records):
    text = re.sub(r'"[a-z]+[A-Z]\w*":', lambda key: re.sub("([A-Z])", r"_\1", key[0]).lower(), json.dumps(records))
    return json.loads(text)


def as_vertex_rows(exchanges):
    """A table's columns hold JSON as strings."""
    return [
        {"full_request": json.dumps(record["request"]), "full_response": json.dumps(record["response"])}
        for record in as_gemini(exchanges)
    ]


def as_client_arguments(exchanges):
    records = as_gemini(exchanges)
    return [
        {"contents": r["request"].pop("contents"), "config": r["request"], "response": r["response"]} for r in records
    ]


def as_bedrock_batch(exchanges):
    return [
        {
            "modelOutput": r.pop("response"),
            "timestamp": r.pop("timestamp"),
            "modelId": r.pop("modelId"),
            "modelInput": r,
        }
        for r in as_converse(exchanges)
    ]


WRITERS = {
    "openai-responses": as_responses,
    "openai-responses chained": functools.partial(as_responses, chained=True),
    "openai-responses chained, newest first": lambda exchanges: as_responses(exchanges, chained=True)[::-1],
    "openai-responses by reference": functools.partial(as_responses, by_reference=True),
    "gemini": as_gemini,
    "gemini in snake case": lambda exchanges: in_snake_case(as_gemini(exchanges)),
    "gemini in a table": as_vertex_rows,
    "gemini as its client takes it": as_client_arguments,
    "bedrock": as_converse,
    "bedrock batch": as_bedrock_batch,
    "bedrock log": as_converse_invocations,
    "bedrock log of Anthropic's stream": as_anthropic_invocations,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_conversation_reads_the_same_as_in_the_chat_format(name):
    for seed in range(3):
        exchanges = random_exchanges(seed)
        trace = trace_of(WRITERS[name](exchanges))
        assert everything_in(trace) == everything_in(trace_of(as_chat(exchanges)))
        assert trace.formats == {f"{name.split()[0]}, one request a record": len(exchanges)}
        assert trace.warnings() == []
    assert everything_in(trace) != everything_in(trace_of(as_chat(exchanges, system="Another.")))


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_a_replay_gives_the_figures_of_the_chat_format(name, chat):
    exchanges = random_exchanges(5)
    replay = functools.partial(vocabsmith.replay, tokenizer=chat, cache_outputs=True)
    assert replay(WRITERS[name](exchanges)).arms == replay(as_chat(exchanges)).arms


def only_request(record):
    (request,) = requests_of(trace_of([record]))
    return request


def test_the_samples_are_read():
    (request,) = requests_of(trace_of(CASES / "logs/openai-responses.jsonl"))
    assert [message["role"] for message in request.messages] == ["system", "user", "assistant", "tool"]
    assert request.tools[0]["function"]["name"] == request.messages[2]["tool_calls"][0]["function"]["name"]
    (request,) = requests_of(trace_of(CASES / "logs/gemini-request.jsonl"))
    assert [message["role"] for message in request.messages] == ["system", "user", "assistant", "user"]
    assert request.messages[0]["content"].startswith("You look after")


@pytest.mark.parametrize(
    ("record", "name"),
    [
        ({"messages": [{"role": "user", "content": "a"}], "input": [user_item("b")]}, "messages"),
        ({"messages": [{"role": "user", "content": "a"}], "contents": [{"parts": ["b"]}]}, "messages"),
        ({"messages": [{"role": "user", "content": [{"text": "a"}]}]}, "messages"),
        (
            {"messages": [{"role": "user", "content": "a"}], "modelId": "m", "type": "chat", "sessionId": "s"},
            "messages",
        ),
        ({"prompt": "a", "input": "b", "model": "m", "steps": [{"source": "user"}], "agent": "a"}, "prompt"),
    ],
)
def test_a_record_that_an_older_format_reads_stays_with_it(record, name):
    assert [described.split(",")[0] for described in trace_of([record]).formats] == [name]


@pytest.mark.parametrize(
    "record",
    [
        {"instruction": "Translate.", "input": "tide", "output": "marée", "model": "m"},
        {"model": "text-embedding-3-small", "input": "tide"},
        {"url": "/v1/embeddings", "body": {"model": "m", "input": "tide"}},
        {"model": "m", "input": ["tide", "buoy"]},
        {"model": "tts", "voice": "v", "input": "tide"},
        {"input": "tide", "output": "marée"},
        {"id": "doc1", "contents": "A document of a corpus."},
        {"id": 7, "timestamp": 5},
    ],
)
def test_what_only_has_a_field_of_the_same_name_is_refused(record):
    with pytest.raises(VocabsmithError, match="is not a conversation or a request"):
        trace_of([record])


def test_a_string_is_the_users_message_even_if_it_is_json():
    assert outlines(trace_of([{"instructions": "S", "input": '{"a": 1}'}])) == ['S {"a": 1} > ']
    assert outlines(trace_of([{"model": "m", "contents": '{"a": 1}'}])) == ['{"a": 1} > ']
    assert warned(trace_of([{"model": "m", "input": "a"}]), "embedding")


TOOL_USE = {
    "model": "m",
    "reasoning": {"effort": "low"},
    "tool_choice": {"type": "function", "name": "patch"},
    "prompt": {"id": "stored"},
    "tools": [
        {"type": "custom", "name": "patch", "description": "Edit."},
        {"type": "namespace", "name": "sea", "tools": [{"type": "function", "name": "depth", "strict": True}]},
        {"type": "web_search"},
    ],
    "input": [
        {"role": "developer", "content": [{"type": "input_text", "text": "a"}, {"type": "input_image"}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "for people"}], "encrypted_content": "x"},
        {"type": "web_search_call", "action": {"query": "q"}},
        {"type": "custom_tool_call", "call_id": "1", "name": "patch", "input": "é\n"},
        {"type": "function_call", "call_id": "2", "namespace": "sea", "name": "depth", "arguments": "{}"},
        {"type": "local_shell_call", "call_id": "3", "action": {"command": ["ls"]}},
        {"type": "custom_tool_call_output", "call_id": "1", "output": "done"},
        {"type": "function_call_output", "call_id": "2", "output": [{"type": "input_text", "text": "2 m"}]},
        {"type": "local_shell_call_output", "id": "3", "output": "a.txt"},
        {"type": "item_reference", "id": "unknown"},
    ],
    "response": {"output": [{"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}]},
}


def test_each_kind_of_item_and_tool_is_read_or_counted():
    trace = trace_of([TOOL_USE])
    (request,) = requests_of(trace)
    assert outlines(trace) == ["a  done 2 m a.txt > No."]
    assert [(call["id"], *call["function"].values()) for call in plain(request.messages[1])["tool_calls"]] == [
        ("1", "patch", {"input": "é\n"}),
        ("2", "sea__depth", {}),
        ("3", "local_shell", {"command": ["ls"]}),
    ]
    assert [message["tool_call_id"] for message in request.messages[2:]] == ["1", "2", "3"]
    assert "reasoning_content" not in request.messages[1]
    assert [tool["function"]["name"] for tool in request.tools] == ["patch", "sea__depth"]
    forced = {"type": "function", "function": {"name": "patch"}}
    assert request.settings == {"tool_choice": forced, "reasoning_effort": "low"}
    for left_out in ("input_image", "encrypted reasoning", "web_search_call", "web_search tool", "item_reference"):
        assert warned(trace, f"1 message part of type {left_out} left out")
    assert warned(trace, "a prompt stored on the server")


def turn(number, previous=None, **fields):
    response = {"id": f"r{number}", "object": "response", "output": [assistant_item(f"A{number}")]}
    return {"input": f"Q{number}", "previous_response_id": previous, "response": response, **fields}


def test_a_chain_may_branch_and_cross_files_and_its_instructions_do_not_carry_over(tmp_path):
    write_lines(tmp_path / "a.jsonl", [json.dumps(turn(1, instructions="S"))])
    write_lines(tmp_path / "b.jsonl", [json.dumps(turn(2, "r1")), json.dumps(turn(3, "r1", instructions="T"))])
    trace = trace_of(tmp_path)
    assert outlines(trace) == ["S Q1 > A1", "Q1 A1 Q2 > A2", "T Q1 A1 Q3 > A3"]
    assert (len(trace.conversations), trace.warnings()) == (1, [])


def test_a_chain_whose_start_is_lost_is_read_from_there_with_a_warning():
    trace = trace_of([turn(3, "r2"), turn(2, "r1")])
    assert outlines(trace) == ["Q2 > A2", "Q2 A2 Q3 > A3"]
    assert warned(trace, "1 request that went on from a response that the log lacks")
    assert len(requests_of(trace_of([turn(1, "r2"), turn(2, "r1"), turn(3, "r3")]))) == 3


def test_a_streamed_response_is_in_its_last_event_and_one_of_another_shape_is_counted():
    events = [{"type": "response.created"}, {"type": "response.completed", "response": turn(1)["response"]}]
    trace = trace_of([turn(1, response=events, model="m"), turn(2, "r1", response={"text": "A2"})])
    assert outlines(trace) == ["Q1 > A1", "Q1 A1 Q2 > "]
    assert warned(trace, "1 response with no `output`")


def test_a_conversation_on_the_server_holds_its_earlier_turns():
    trace = trace_of([turn(1, conversation="c"), turn(2, conversation="d"), turn(3, conversation={"id": "c"})])
    assert outlines(trace) == ["Q1 > A1", "Q1 A1 Q3 > A3", "Q2 > A2"]
    assert warned(trace_of([{"model": "m", "input": [user_item("Q")], "conversation": "c"}]), "the log lacks")


@pytest.mark.parametrize(
    "failed",
    [
        {"input": [user_item("b")], "response": {"status": "failed", "error": {"code": "server_error"}}},
        {"body": {"input": [user_item("b")]}, "response": {"status_code": 400, "body": {"error": {"message": "x"}}}},
        {"body": {"input": [user_item("b")]}, "response": None, "error": {"code": "batch_expired"}},
        {"request": {"contents": [{"parts": [{"text": "b"}]}]}, "error": {"code": 3}},
        {"request": {"contents": [{"parts": [{"text": "b"}]}]}, "status": "Bad Request: no such role"},
        {**invocation({"messages": []}, None), "errorCode": "ThrottlingException"},
        {"modelInput": {"prompt": "b"}, "error": {"errorCode": 400}},
    ],
)
def test_a_failed_call_is_left_out_and_counted(failed):
    trace = trace_of([turn(1), failed])
    assert outlines(trace) == ["Q1 > A1"]
    assert warned(trace, "1 record left out as a failed call")


GEMINI_TOOL_USE = {
    "model": "publishers/google/models/g",
    "cachedContent": "cachedContents/1",
    "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
    "generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}},
    "tools": [{"functionDeclarations": [{"name": "depth", "parametersJsonSchema": SCHEMA}]}, {"googleSearch": {}}],
    "contents": [
        {"parts": [{"text": "a"}, {"inlineData": {"mimeType": "image/png", "data": "AA=="}}]},
        {
            "role": "model",
            "parts": [
                {"executableCode": {"code": "1+1"}},
                {"codeExecutionResult": {"output": "2"}},
                {"functionCall": {"name": "depth", "args": {"port_name": "x"}}, "thoughtSignature": "AA=="},
                {"functionCall": {"name": "wind"}},
            ],
        },
        {
            "role": "function",
            "parts": [
                {"functionResponse": {"name": "wind", "response": {"knots": 9, "from": "é"}}},
                {"functionResponse": {"name": "depth", "response": {"error": "no"}}},
            ],
        },
    ],
    "response": [
        {"candidates": [{"content": {"parts": [{"text": "Wi"}]}}, {"content": {"parts": [{"text": "other"}]}}]},
        {"candidates": [{"content": {"parts": [{"text": "ndy"}]}}], "usageMetadata": {"promptTokenCount": 9}},
    ],
}


def test_each_kind_of_part_is_read_or_counted():
    trace = trace_of([GEMINI_TOOL_USE])
    (request,) = requests_of(trace)
    assert outlines(trace) == ['a 1+1\n2 {"knots": 9, "from": "é"} {"error": "no"} > Windy']
    ids = {call["function"]["name"]: call["id"] for call in request.messages[1]["tool_calls"]}
    assert [message["tool_call_id"] for message in request.messages[2:]] == [ids["wind"], ids["depth"]]
    assert ids["wind"] != ids["depth"]
    assert request.tools == [{"type": "function", "function": {"name": "depth", "parameters": SCHEMA}}]
    assert (request.model, request.usage) == ("g", (9, 0, 0))
    assert request.settings == {"tool_choice": "required", "reasoning_effort": "low"}
    for words in ("inlineData", "encrypted reasoning", "googleSearch tool", "`cachedContent`"):
        assert warned(trace, words)


def test_a_file_for_tuning_gemini_holds_conversations():
    texts = [("user", "Q1"), ("model", "A1"), ("user", "Q2"), ("model", "A2")]
    trace = trace_of([{"contents": [{"role": role, "parts": [{"text": text}]} for role, text in texts]}])
    assert (outlines(trace), trace.formats) == (["Q1 > A1", "Q1 A1 Q2 > A2"], {"gemini, one conversation a record": 1})


def test_a_reply_goes_on_from_a_prefill():
    contents = [{"role": "user", "parts": [{"text": "Q"}]}, {"role": "model", "parts": [{"text": "{"}]}]
    response = {"candidates": [{"content": {"parts": [{"text": "}"}]}}]}
    assert outlines(trace_of([{"contents": contents, "response": response}])) == ["Q { > }"]


CONVERSE_TOOL_USE = invocation(
    {
        "system": [{"guardContent": {"text": {"text": "S"}}}],
        "toolConfig": {"tools": [{"systemTool": {"name": "x"}}], "toolChoice": {"any": {}}},
        "messages": [
            {
                "role": "user",
                "content": [
                    {"document": {"name": "d", "source": {"text": "a"}}},
                    {"document": {"name": "e", "format": "pdf", "source": {"bytes": "AA=="}}},
                    {"searchResult": {"title": "t", "content": [{"text": "b"}]}},
                ],
            },
            {
                "role": "assistant",
                "content": [
                    {"reasoningContent": {"redactedContent": "AA=="}},
                    {"citationsContent": {"content": [{"text": "c"}]}},
                    {"toolUse": {"toolUseId": "1", "name": "wind", "input": {}}},
                ],
            },
            {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"json": {"from": "é"}}]}}]},
        ],
    },
    [
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Wi"}}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "ndy"}}},
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "2", "name": "depth"}}}},
        {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"a"'}}}},
        {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": ": 1}"}}}},
        {"metadata": {"usage": {"inputTokens": 9, "outputTokens": 2}}},
    ],
)


def test_each_kind_of_block_is_read_or_counted():
    trace = trace_of([CONVERSE_TOOL_USE])
    (request,) = requests_of(trace)
    assert outlines(trace) == ['S a\nb c {"from": "é"} > Windy']
    assert request.reply["tool_calls"][0]["function"] == {"name": "depth", "arguments": {"a": 1}}
    assert (request.usage, request.settings, request.api) == ((9, None, 2), {"tool_choice": "required"}, None)
    for words in ("type document", "encrypted reasoning", "systemTool"):
        assert warned(trace, words)


def test_a_converse_request_of_plain_text_keeps_the_digest_that_it_has_as_a_chat():
    body = {"system": [{"text": "S"}], "messages": [{"role": "user", "content": [{"text": "a"}]}]}
    as_bedrock, as_messages = trace_of([{**body, "modelId": "m"}]), trace_of([body])
    assert as_bedrock.formats != as_messages.formats
    assert as_bedrock.conversations[0].digest == as_messages.conversations[0].digest


def test_a_body_in_the_models_own_format_is_read():
    record = invocation({"prompt": "Depth?"}, [{"generation": "2"}, {"generation": " m"}])
    record["input"] |= {"inputTokenCount": 6, "cacheReadInputTokenCount": 10, "cacheWriteInputTokenCount": 100}
    record["output"] |= {"outputTokenCount": 2}
    request = only_request(record)
    assert (request.text, request.output.load(), request.usage) == ("Depth?", "2 m", (116, 10, 2))

    events = [{"choices": [{"delta": {"content": text}}]} for text in ("2", " m")]
    assert outlines(trace_of([invocation({"messages": [{"role": "user", "content": "a"}]}, events)])) == ["a > 2 m"]
    assert only_request(as_anthropic_invocations(random_exchanges(0))[0]).api == ANTHROPIC


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"schemaType": "ModelInvocationLog", "input": {"inputBodyS3Path": "s3://b/k"}}, "kept its body in S3"),
        ({"schemaType": "ModelInvocationLog", "input": {"inputTokenCount": 9}}, "turn on the logging of text"),
        (invocation({"inputText": "a"}, {}, model="amazon.titan-embed-text-v2:0"), "generates no text"),
        ({**invocation({"prompt": "a"}, {}), "operation": "CountTokens"}, "generates no text"),
    ],
)
def test_a_line_of_bedrocks_without_a_prompt_is_counted_and_says_why(record, words):
    assert warned(trace_of([turn(1), record]), words)
    with pytest.raises(VocabsmithError, match=words):
        trace_of([record])


@pytest.mark.parametrize(
    "record",
    [
        {"input": [{"role": "user", "words": "lost"}]},
        {"input": [{"role": "user", "content": [{"type": "input_text", "words": "lost"}]}]},
        {"contents": [{"parts": [{"text": "a"}]}, {"role": "user", "content": "lost"}]},
        {"contents": [{"parts": [{"text": ["lost"]}]}]},
        {"modelId": "m", "messages": [{"role": "user", "content": [{"words": "lost"}]}]},
    ],
)
def test_text_that_cannot_be_placed_is_an_error(record):
    with pytest.raises(VocabsmithError, match="item 1: has "):
        trace_of([record])


SHORT = random_exchanges(4, count=2)
FUZZED = {
    "responses": as_responses(SHORT, chained=True),
    "responses with tools": [TOOL_USE],
    "gemini": as_gemini(SHORT)[-1:],
    "gemini with tools": [GEMINI_TOOL_USE],
    "converse": as_converse(SHORT)[-1:],
    "converse with tools": [CONVERSE_TOOL_USE],
    "anthropic": as_anthropic_invocations(SHORT)[:1],
}


@pytest.mark.parametrize("values_a_key", [2, pytest.param(len(WRONG_VALUES), marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FUZZED)
def test_a_wrong_type_at_any_key_gives_at_most_a_clean_error(name, values_a_key):
    assert fuzz(FUZZED[name], values_a_key) > 0

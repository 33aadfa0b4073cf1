"""Records with a `prompt`: text, token ids, batches, and a user's message beside a system prompt."""

import pytest
from support import CASES, read_records

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import is_trace, read_trace


def read(log):
    return read_trace(log, TraceOptions())


def requests_of(log):
    requests = [request for conversation in read(log).conversations for request in conversation.requests]
    return sorted(requests, key=lambda request: request.number)


def choices(*texts):
    return {"choices": [{"index": index, "text": text} for index, text in enumerate(texts)][::-1]}


def test_token_ids_are_replayed_as_they_are():
    result = vocabsmith.replay(CASES / "logs/completions-token-ids.jsonl", tokenizer=CASES / "chat/bytes")
    assert result.arms[0].prompt_tokens == 3


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"prompt": "a", "response": choices(" b")}, [("a", " b")]),
        ({"prompt": "a", "response": choices(" b", " c"), "n": 2}, [("a", " b")]),
        ({"body": {"prompt": "a"}, "response": {"body": choices(" b")}}, [("a", " b")]),
        ({"prompt": "a", "completion": " b"}, [("a", " b")]),
        ({"prompt": "a", "response": '{"depth": 2}'}, [("a", '{"depth": 2}')]),
        ({"prompt": "a", "echo": True, "response": choices("a b")}, [("a", " b")]),
        ({"prompt": "a", "prompt_token_ids": [5], "output_ids": [6]}, [("a", [6])]),
        ({"prompt_token_ids": [5, 6], "output_token_ids": [7]}, [([5, 6], [7])]),
        ({"input_ids": [5, 6], "output_ids": [7]}, [([5, 6], [7])]),
        ({"prompt": [5], "response": {"choices": [{"text": "b", "token_ids": [7]}]}}, [([5], [7])]),
        ({"prompt": ["a", "b"], "response": choices("c", "d")}, [("a", "c"), ("b", "d")]),
        ({"prompt": ["a", "b"], "n": 2, "response": choices(*"cdef")}, [("a", "c"), ("b", "e")]),
        ({"input_ids": [[5], [6, 7]], "output_ids": [[8], [9]]}, [([5], [8]), ([6, 7], [9])]),
        ({"prompt": ["a", "b"], "response": ["c", "d"]}, [("a", "c"), ("b", "d")]),
        ({"prompt": ["a", "b"], "response": "c"}, [("a", None), ("b", None)]),
    ],
)
def test_prompts_and_their_completions(record, expected):
    requests = requests_of([record])
    assert [(request.plain_prompt, request.output and request.output.load()) for request in requests] == expected


@pytest.mark.parametrize("prompt", [[], "", [5, "a"], [-1], [2**40], [1.5], [True], {"text": "a"}, [["a"]], 5])
def test_what_is_no_prompt_is_refused(prompt):
    with pytest.raises(VocabsmithError, match="item 1: has a prompt that is not"):
        read([{"prompt": prompt}])


def test_a_batchs_counts_belong_to_none_of_its_prompts():
    batch = {"prompt": ["a", "b"], "usage": {"prompt_tokens": 2}}
    assert [request.usage for request in requests_of([batch])] == [None, None]


def test_the_next_prompt_does_not_show_where_a_reply_ends():
    first, _ = requests_of([{"prompt": "User: a\nBot:"}, {"prompt": "User: a\nBot: b\nUser: c\nBot:"}])
    assert first.output is None


def test_the_hash_has_the_completion():
    assert read([{"prompt": "a", "completion": "b"}]).sha256 != read([{"prompt": "a", "completion": "c"}]).sha256


def test_a_system_prompt_beside_a_prompt_is_counted():
    path = CASES / "logs/trace-prompt-system.jsonl"
    chats = [
        {"messages": [{"role": "system", "content": row["system"]}, {"role": "user", "content": row["prompt"]}]}
        for row in read_records(path)
    ]
    assert read(path).sha256 == read(chats).sha256


@pytest.mark.parametrize(
    "record",
    [
        {"system": "s", "prompt": "u", "response": "a", "max_tokens": 9},
        {"system_prompt": "s", "prompt": "u", "completion": "a"},
        {"request": {"system": "s", "prompt": "u"}, "response": {"response": "a", "done": True}},
        {
            "prompt": [{"role": "system", "content": "s"}, {"role": "user", "content": "u"}],
            "completion": [{"role": "assistant", "content": "a"}],
        },
    ],
)
def test_a_prompt_that_is_a_chat(record):
    (request,) = requests_of([record])
    assert (list(map(text_of, request.history)), request.length, request.api) == (["s", "u", "a"], 2, None)


@pytest.mark.parametrize(
    ("fields", "words"), [({"system": "s", "raw": True}, "a system prompt"), ({"suffix": "z"}, "'suffix'")]
)
def test_text_that_has_no_place_in_a_plain_prompt_is_mentioned(fields, words):
    assert f"1 request had {words}" in read([{"prompt": "a", **fields}]).warnings()[0]


def test_a_corpus_with_ids_beside_its_text_is_no_log():
    assert is_trace(iter([{"input_ids": [5]}]), None)
    assert not is_trace(iter([{"input_ids": [5], "text": "a"}]), None)

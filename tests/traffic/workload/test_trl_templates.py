"""Every chat template that trl ships, through the whole of reading, batching, loop reuse and cutting."""

import functools

import pytest
from chat_shapes import (
    ASK,
    CONVERSATIONS,
    as_requests,
    marked_tokenizer,
    parts,
    prompts_of,
    trl_templates,
    with_arguments_parsed,
)
from transformers import AutoTokenizer

from vocabsmith.traffic.workload.preparation import Preparation

RECORDS = [{"conversation_id": name, **record} for name, record in CONVERSATIONS.items()]
REQUESTS = as_requests(RECORDS)
SHARDS = 4

# A word of a fallback's warning, and a text that transformers' prompts must then have lost.
LOST = {"tool definitions": "its bay", "tool calls": "pier", "tool results": "12 knots", "system": "tables of"}


def by_transformers(auto, source, request, *, in_parts):
    messages = with_arguments_parsed(request["messages"])
    for message in messages:
        if in_parts and message["role"] != "tool":
            message["content"] = parts(message["content"])
    try:
        return auto.apply_chat_template(
            messages,
            tools=request.get("tools"),
            chat_template=source,
            tokenize=False,
            add_generation_prompt=True,
            **request.get("chat_template_kwargs", {}),
        )
    except Exception:
        return None


def problems_of(path, auto, tokenizer):
    source = path.read_text()
    in_parts = ASK["content"] not in (by_transformers(auto, source, {"messages": [ASK]}, in_parts=False) or "")
    expected = [by_transformers(auto, source, request, in_parts=in_parts) for request in REQUESTS]
    assert any(expected), path.name

    ours, warnings = prompts_of(RECORDS, path, tokenizer=tokenizer, unit="conversation", skip_bad=True)
    fallbacks = [warning for warning in warnings if "drops or refuses" in warning]
    for word, text in LOST.items():
        holders = [prompt for request, prompt in zip(REQUESTS, expected, strict=True) if text in repr(request)]
        is_lost = not all(text in (prompt or "") for prompt in holders)
        if any(f"refuses: {word}" in warning for warning in fallbacks) and not is_lost:
            yield f"{path.name}: wrote out {word}, which it prints"
    if fallbacks:
        as_the_engine = functools.partial(Preparation, fallbacks=False)
        ours, _ = prompts_of(
            RECORDS, path, tokenizer=tokenizer, preparation=as_the_engine, unit="conversation", skip_bad=True
        )
    for request, prompt, right in zip(REQUESTS, ours, expected, strict=True):
        if prompt != right:
            yield f"{path.name}: {request['conversation_id']}, {len(request['messages'])}: {prompt!r} != {right!r}"
            return


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_each_prompt_is_what_transformers_prints_and_no_fallback_is_needless(shard, tmp_path):
    auto = AutoTokenizer.from_pretrained(marked_tokenizer(tmp_path))
    paths = trl_templates()[shard::SHARDS]
    assert len(paths) > 2
    assert [problem for path in paths for problem in problems_of(path, auto, tmp_path)] == []

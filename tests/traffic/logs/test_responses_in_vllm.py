"""Our conversion of requests to the Responses API, held equal to vLLM's own."""

from pathlib import Path

import pytest
from log_writers import SCHEMA, as_responses, plain, random_exchanges, requests_of, trace_of
from real_engines import ask_engine

OTHER_KINDS = {
    "model": "m",
    "tools": [
        {"type": "function", "name": "wind", "description": "Get it.", "parameters": SCHEMA, "strict": True},
        {
            "type": "namespace",
            "name": "sea",
            "description": "The sea.",
            "tools": [{"type": "function", "name": "depth", "description": "Get it.", "parameters": SCHEMA}],
        },
        {"type": "web_search"},
    ],
    "input": [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "input_text", "text": "a"}, {"type": "input_text", "text": "b"}]},
        {"role": "assistant", "content": "One."},
        {"role": "assistant", "content": "Two."},
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "custom_tool_call", "call_id": "1", "name": "patch", "input": "é\n"},
        {"type": "function_call", "call_id": "2", "namespace": "sea", "name": "depth", "arguments": "{}"},
        {"type": "custom_tool_call_output", "call_id": "1", "output": "done"},
        {"type": "function_call_output", "call_id": "2", "output": [{"type": "input_text", "text": "2 m"}]},
    ],
}


def comparable(message):
    """vLLM calls the reasoning `reasoning`, and keeps an item's `type`."""
    fields = plain(message)
    fields.pop("type", None)
    if "reasoning" in fields:
        fields["reasoning_content"] = fields.pop("reasoning")
    return fields


@pytest.mark.slow
def test_the_messages_and_tools_are_those_that_vllm_makes():
    bodies = [as_responses(random_exchanges(seed))[-1]["body"] for seed in range(10)]
    bodies += [OTHER_KINDS, {**bodies[0], "input": "Depth?"}]
    answers = ask_engine(Path(__file__).with_name("ask_vllm_for_messages.py"), bodies)
    for body, answer in zip(bodies, answers, strict=True):
        (request,) = requests_of(trace_of([body]))
        assert [plain(message) for message in request.messages] == list(map(comparable, answer["messages"]))
        assert request.tools == answer["tools"]

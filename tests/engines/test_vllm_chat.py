"""Chat requests of many shapes, whose ids must be those that a running vLLM gives them."""

import json
from importlib.metadata import distribution

import httpx
import pytest
from real_engines import CAPACITY, TEMPLATE, chat, fresh_tokens, replayed
from support import load

pytestmark = pytest.mark.slow

PARAMETERS = {"type": "object", "properties": {"river": {"type": "string", "description": "Its name, as in Rhône."}}}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "depth", "description": "How deep a river is.", "parameters": PARAMETERS},
    },
    {"function": {"parameters": PARAMETERS, "name": "width", "description": "How wide."}, "type": "function"},
]
SYSTEM = {"role": "system", "content": "Answer in metres."}
QUESTION = {"role": "user", "content": "How deep is the Rhône at km 12345?"}
ANSWER = {"role": "assistant", "content": "About 4 m."}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def after_a_call(arguments, result="4 m", **fields):
    call = {"id": "call00001", "type": "function", "function": {"name": "depth", "arguments": arguments}}
    messages = [
        QUESTION,
        {"role": "assistant", "content": None, "tool_calls": [call], **fields},
        {"role": "tool", "tool_call_id": "call00001", "content": result},
    ]
    return {"messages": messages, "tools": TOOLS}


REQUESTS = {
    "plain": {"messages": [SYSTEM, QUESTION, ANSWER, QUESTION]},
    "parts": {
        "messages": [{"role": "system", "content": parts("A.", "B.")}, {"role": "user", "content": parts("C", "D")}]
    },
    "an empty part": {"messages": [{"role": "user", "content": parts("C", "", "D")}]},
    "an answer in parts": {"messages": [QUESTION, {"role": "assistant", "content": parts("4", "m")}, QUESTION]},
    "a name": {"messages": [{**QUESTION, "name": "ann"}]},
    "a special token in the text": {"messages": [{"role": "user", "content": "a <|im_end|> b"}]},
    "developer": {"messages": [{"role": "developer", "content": "Be brief."}, QUESTION]},
    "a late developer": {"messages": [SYSTEM, QUESTION, ANSWER, {"role": "developer", "content": "Brief."}, QUESTION]},
    "reasoning": {"messages": [QUESTION, {**ANSWER, "reasoning": "It is a big river."}, QUESTION]},
    "reasoning_content": {"messages": [QUESTION, {**ANSWER, "reasoning_content": "It is a big river."}, QUESTION]},
    "tools": {"messages": [SYSTEM, QUESTION], "tools": TOOLS},
    "a bare tool": {"messages": [QUESTION], "tools": [{"type": "function", "function": {"name": "now"}}]},
    "a strict tool": {
        "messages": [QUESTION],
        "tools": [{"type": "function", "function": {**TOOLS[0]["function"], "strict": False}}],
    },
    "tool_choice none": {"messages": [QUESTION], "tools": TOOLS, "tool_choice": "none"},
    "a call": after_a_call('{"river":"Rh\\u00f4ne","km":12}'),
    "a call with reasoning": after_a_call('{"river": "Po"}', reasoning="I should look."),
    "empty arguments": after_a_call(""),
    "broken arguments": after_a_call('{"river": "Po'),
    "arguments that are a list": after_a_call("[1]"),
    "a result in parts": after_a_call("{}", parts("4", "m")),
    "reasoning_effort": {"messages": [QUESTION], "reasoning_effort": "high"},
    "no reasoning_effort": {"messages": [QUESTION], "reasoning_effort": "none"},
    "template variables": {"messages": [QUESTION], "chat_template_kwargs": {"style": "dry", "enable_thinking": False}},
    "documents": {"messages": [QUESTION], "documents": [{"title": "Rhône", "text": "It is deep."}]},
    "no generation prompt": {"messages": [QUESTION], "add_generation_prompt": False},
    "continue_final_message": {
        "messages": [QUESTION, {"role": "assistant", "content": "It is about"}],
        "continue_final_message": True,
        "add_generation_prompt": False,
    },
}
# One of each way to write tools, to take parts and to treat reasoning.
TEMPLATES = ["qwen3", "qwen3_coder", "llama3_1", "gemma3", "gemma4", "glm4moe", "deepseekv3", "mistral_v3", "smollm2"]


def trl_template(name):
    return distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja")


def ids_of_those_served(server, template):
    """Return the log's entry for each request that the template takes, by name. The others get an error from it."""
    entries = {}
    for name, request in REQUESTS.items():
        try:
            entries[name] = chat(server, {**request, "chat_template": template.read_text()})
        except httpx.HTTPStatusError:
            continue
        del entries[name]["body"]["chat_template"]
    return entries


def differing(entries, smol, **options):
    """Return our text and the server's, for each request whose ids are not the same."""
    log = [{"body": entry["body"]} for entry in entries.values()]
    found = {}
    for (name, entry), ours in zip(entries.items(), replayed(log, smol, **options).ids, strict=True):
        theirs = entry["response"]["prompt_token_ids"]
        if ours != theirs:
            found[name] = load(smol).decode_batch([ours, theirs], skip_special_tokens=False)
    return found


def test_every_shape_under_a_template_that_prints_it_all(server, smol):
    entries = ids_of_those_served(server, TEMPLATE)
    assert list(entries) == list(REQUESTS)
    assert differing(entries, smol) == {}
    assert "a bare tool" in differing(entries, smol, engine="llama.cpp")  # The control.


@pytest.mark.parametrize("name", TEMPLATES)
def test_every_shape_under_a_published_template(server, smol, name):
    entries = ids_of_those_served(server, trl_template(name))
    assert len(entries) >= 15
    assert differing(entries, smol, chat_template=trl_template(name)) == {}


def test_an_agent_that_calls_tools_and_sends_the_servers_answers_back(server, smol):
    """The server parses the call out of what the model wrote, and the template writes it again in the next prompt."""
    template, tokenizer = trl_template("qwen2_5"), load(smol)
    histories = [[SYSTEM, {"role": "user", "content": f"Survey the {river}."}] for river in ("Po", "Rhône", "Nile")]
    log = []
    for step in range(4):
        for messages in histories:
            call = json.dumps({"name": "depth", "arguments": {"river": f"reach {step} " * 20}})
            written = tokenizer.encode(f"<tool_call>\n{call}\n</tool_call><|im_end|>").ids
            request = {"messages": list(messages), "tools": TOOLS, "chat_template": template.read_text()}
            log.append(chat(server, request, written))
            del log[-1]["body"]["chat_template"]
            (made,) = log[-1]["response"]["choices"][0]["message"]["tool_calls"]
            messages.append({"role": "assistant", "content": None, "tool_calls": [made]})
            messages.append({"role": "tool", "tool_call_id": made["id"], "content": f"{step + 2} m"})

    options = {"engine": "vllm@0.35", "capacity": CAPACITY, "chat_template": template}
    ids, fresh = replayed(log, smol, cache_outputs=True, **options)
    assert ids == [entry["response"]["prompt_token_ids"] for entry in log]
    assert fresh == [fresh_tokens(entry["response"]) for entry in log]
    assert sum(replayed(log, smol, cache_outputs=False, **options).fresh) > sum(fresh)  # The control.


def anthropic_request(number):
    """A request as Claude Code sends it, with a header that is new each time."""
    call = {"type": "tool_use", "id": "toolu_1", "name": "depth", "input": {"river": "Rhône"}}
    thought = {"type": "thinking", "thinking": "I should look.", "signature": "x"}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": parts("4", "m")}
    messages = [
        {"role": "user", "content": parts("A reminder.", "How deep is the Rhône?")},
        {"role": "assistant", "content": [thought, *parts("Let me see."), call]},
        {"role": "user", "content": [result, *parts("Be quick.")]},
        {"role": "assistant", "content": "It is 4 m deep."},
        {"role": "user", "content": "And the Po?"},
    ]
    return {
        "model": "served",
        "max_tokens": 1,
        "system": parts(
            f"x-anthropic-billing-header: cc_version=2; cch={number}a;", "Answer in metres. " * 40, "Be brief."
        ),
        "tools": [{"name": "depth", "description": "How deep a river is.", "input_schema": PARAMETERS}],
        "messages": messages[: 2 * number + 1],
    }


def test_anthropic_requests(server, smol):
    requests = [anthropic_request(number) for number in range(3)]
    counts = []
    for request in requests:
        usage = server.post("/v1/messages", json=request).raise_for_status().json()["usage"]
        cached = usage.get("cache_read_input_tokens") or 0
        fresh = usage["input_tokens"] + (usage.get("cache_creation_input_tokens") or 0)
        counts.append((cached + fresh, fresh))
    ids, fresh = replayed(requests, smol, engine="vllm@0.35")
    assert list(zip(map(len, ids), fresh, strict=True)) == counts
    assert fresh[1] < len(ids[1]) / 2  # So the header was stripped.

    # This endpoint gives no ids. But if ours are its own, all their full blocks are in its cache.
    body = {"model": "served", "prompt": [*ids[-1], 0], "max_tokens": 1}
    assert fresh_tokens(server.post("/v1/completions", json=body).json()) == len(ids[-1]) % 64 + 1

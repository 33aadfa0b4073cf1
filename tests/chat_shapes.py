"""Requests of many shapes, and the chat templates that trl ships. The conversations are model-written."""

import importlib.util
import json
from pathlib import Path

import pytest
from support import CASES, load, needs

from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.preparation import Preparation

CHAT = CASES / "chat"

# It prints all that it is given, so that no difference can hide.
DUMP = (
    "{{ tools | tojson }}{{ documents | tojson }}"
    "{{ [reasoning_effort, enable_thinking, thinking, mood] | map('default', 'unset') | list | tojson }}"
    "{% for m in messages %}<|turn|>{{ m | tojson }}{{ m.content }}<|end|>{% endfor %}"
    "{{ '>' if add_generation_prompt }}"
)
# The same, with a loop by which engines take it to want its content in parts.
DUMP_OF_PARTS = DUMP.replace("{{ m.content }}", "{% for part in m.content %}{{ part.text }}{% endfor %}")


def tool(name, description, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def call(number, name, arguments):
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def result(number, content, **more):
    return say("tool", content, tool_call_id=f"call0000{number}", **more)


TOOLS = [
    tool(
        "tide",
        "Tides of a <harbour> & its bay.",
        harbour={"type": "string", "description": "Its name."},
        days={"type": "integer", "description": "How far ahead."},
    ),
    tool("wind", "Wind, in knots.", place={"type": "string", "description": "Où?"}),
]
SYSTEM = say("system", "You keep the tables of a harbour.")
ASK = say("user", "High tide at Mühlbach?")
TIDE = call(1, "tide", '{"harbour":"Mühlbach","days":2}')
CHATTING = [ASK, say("assistant", "At six."), say("user", " And low tide?\n"), say("assistant", "At noon.")]
CALLING = [
    ASK,
    say("assistant", None, tool_calls=[TIDE]),
    result(1, "06:10", name="tide"),
    say("assistant", "At 6:10."),
]
THINKING = [
    ASK,
    say("assistant", "I will look.", reasoning_content="The table knows.", tool_calls=[TIDE]),
    result(1, '{"high": "06:10"}'),
    say("assistant", "", reasoning_content="Now the wind.", tool_calls=[call(2, "wind", '{"place": "pier"}')]),
    result(2, "12 knots"),
    say("assistant", "At 6:10, in a breeze.", reasoning_content="That is all."),
    say("user", "Thanks. Tomorrow?"),
    say("assistant", "<think>\nAn hour later.\n</think>\n\nAt seven."),
    say("user", "And then?"),
    say("assistant", "At eight."),
]
TWO_CALLS = [
    ASK,
    say("assistant", "", tool_calls=[TIDE, call(2, "wind", '{"place": {"near": ["pier", 2.5, true, null]}}')]),
    result(1, "06:10"),
    result(2, "12 knots"),
    say("assistant", "Calm at 6:10."),
]

# Each assistant's turn in these is a request.
CONVERSATIONS = {
    "chat": {"messages": CHATTING},
    "system": {"messages": [SYSTEM, *CHATTING, *CHATTING]},
    "a call": {"messages": CALLING, "tools": TOOLS},
    "calls and chat": {"messages": [SYSTEM, *CALLING, *CHATTING, *CALLING], "tools": TOOLS},
    "two calls at once": {"messages": TWO_CALLS, "tools": TOOLS},
    "reasoning": {"messages": [SYSTEM, *THINKING], "tools": TOOLS},
    "no thinking": {"messages": CALLING, "tools": TOOLS, "chat_template_kwargs": {"enable_thinking": False}},
    "a call without tools": {"messages": CALLING},
}

_BILLING = "x-anthropic-billing-header: cch=1a2b3;"
_ODD_TOOLS = [
    {"function": {"parameters": {"type": "object"}, "name": "bare", "colour": "red"}, "type": "function", "x": 1},
    {"type": "function", "function": {"strict": True, "description": "No arguments.", "name": "strict"}},
    {"type": "function", "defer_loading": True, "function": {"name": "later"}},
]


def _answered(arguments):
    return [ASK, say("assistant", None, tool_calls=[call(1, "tide", arguments)]), result(1, "06:10")]


# Single requests to OpenAI's chat endpoint, on which engines differ.
AWKWARD_REQUESTS = {
    "empty arguments": {"messages": _answered(""), "tools": TOOLS},
    "broken arguments": {"messages": _answered('{"harbour": "Mü'), "tools": TOOLS},
    "arguments that are a list": {"messages": _answered("[1]"), "tools": TOOLS},
    "parts": {"messages": [say("system", parts("One.", "Two.")), say("user", parts("Tide?", "", "Wind?"))]},
    "a result in parts": {"messages": [*CALLING[:2], result(1, parts("06:10", "", "18:40"))], "tools": TOOLS},
    "names": {"messages": [{"name": "Ann", **ASK}, say("assistant", "Six.", name="Bot"), ASK]},
    "reasoning by another key": {"messages": [ASK, say("assistant", "Six.", reasoning="Easy."), ASK]},
    "empty reasoning": {"messages": [ASK, say("assistant", "Six.", reasoning_content=""), ASK]},
    "developer": {"messages": [say("developer", "Be brief."), ASK]},
    "developer and system": {"messages": [SYSTEM, *CHATTING[:2], say("developer", parts("Be", "brief.")), ASK]},
    "a billing line": {"messages": [say("system", f"{_BILLING}\nBe brief."), ASK]},
    "a billing part": {"messages": [say("system", parts(_BILLING, "Be brief.")), ASK]},
    "odd tools": {"messages": [ASK], "tools": _ODD_TOOLS},
    "no tool is to be called": {"messages": [ASK], "tools": TOOLS, "tool_choice": "none"},
    "one tool is to be called": {
        "messages": [ASK],
        "tools": TOOLS,
        "tool_choice": {"type": "function", "function": {"name": "wind"}},
    },
    "tools as a variable": {"messages": [ASK], "tools": TOOLS[:1], "chat_template_kwargs": {"tools": TOOLS}},
    "effort": {"messages": [ASK], "reasoning_effort": "low"},
    "no effort": {"messages": [ASK], "reasoning_effort": "none"},
    "effort twice": {
        "messages": [ASK],
        "reasoning_effort": "high",
        "chat_template_kwargs": {"reasoning_effort": "low", "enable_thinking": False, "mood": "auto"},
    },
    "documents": {"messages": [ASK], "documents": [{"title": "Tides", "text": "High at 06:10."}]},
    "continued": {"messages": CHATTING[:2], "continue_final_message": True, "add_generation_prompt": False},
    "no generation prompt": {"messages": CHATTING[:2], "add_generation_prompt": False},
}

_ANTHROPIC_TOOLS = [
    {"input_schema": {"properties": {}}, "name": "tide", "cache_control": {"type": "ephemeral"}},
    {"name": "wind", "description": "Wind.", "input_schema": {"type": "object"}},
]
_USES_TOOL = [
    say("user", parts("High tide?", "Today.")),
    say(
        "assistant",
        [
            {"type": "thinking", "thinking": "The table knows.", "signature": "x"},
            {"type": "tool_use", "id": "call00001", "name": "tide", "input": {"harbour": "Mühlbach"}},
        ],
    ),
    say("user", [{"type": "tool_result", "tool_use_id": "call00001", "content": parts("06:10", "18:40")}]),
]
ANTHROPIC_REQUESTS = {
    "blocks": {"system": parts(f"{_BILLING}\nAnd more.", "One.", "Two."), "messages": [ASK]},
    "a billing line in a string": {"system": f"{_BILLING}\nBe brief.", "messages": [ASK]},
    "only a billing block": {"system": parts(_BILLING), "messages": [ASK]},
    "an effort": {"messages": [ASK], "output_config": {"effort": "low"}},
    "no thinking": {"system": parts("Be brief."), "messages": [ASK], "thinking": {"type": "disabled"}},
    "tool use": {"system": "Be brief.", "messages": _USES_TOOL, "tools": _ANTHROPIC_TOOLS},
    "a later system message": {"system": "One.", "messages": [*CHATTING[:2], say("system", parts("2", "3")), ASK]},
}


def as_requests(records):
    """Each request of some conversations, as the body that a client sends."""
    return [
        {**record, "messages": record["messages"][:index]}
        for record in records
        for index, message in enumerate(record["messages"])
        if message["role"] == "assistant"
    ]


def trl_templates():
    """The paths of trl's chat templates. Importing trl would import torch."""
    needs("trl")
    spec = importlib.util.find_spec("trl")
    if spec is None:
        pytest.skip("needs trl")
    return sorted(Path(spec.origin).parent.glob("chat_templates/*.jinja"))


def marked_tokenizer(folder):
    """Write a tokenizer with one token a byte, a start token, and the commonest special tokens of real templates."""
    tokenizer = load(CHAT / "bytes")
    markup = "<s> <|im_start|> <|im_end|> <|start_header_id|> <|eot_id|> <|user|> <|assistant|> <|start|> [INST]"
    tokenizer.add_special_tokens([*markup.split(), "<start_of_turn>", "<|turn>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "<|end|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def as_logged(bodies):
    """Bodies as records that are each one request."""
    return [{"request_id": f"r{number}", "max_tokens": 9, **body} for number, body in enumerate(bodies)]


def with_arguments_parsed(messages):
    """Messages as transformers wants them."""
    messages = json.loads(json.dumps(messages))
    for message in messages:
        message["content"] = message.get("content") or ""
        for tool_call in message.get("tool_calls", ()):
            tool_call["function"]["arguments"] = json.loads(tool_call["function"]["arguments"])
    return messages


def prompts_of(records, template=None, *, tokenizer=CHAT / "bytes", preparation=Preparation, **options):
    """The text of each request's prompt, put together from the segments that are counted, and the warnings.

    Under `skip_bad`, a request that the template fails on is None.
    """
    trace = read_trace(json.loads(json.dumps(records)), TraceOptions(**options))
    chat = ChatTokenizer(load_tokenizer(tokenizer), template, trace, preparation=preparation)
    prompts = chat.prompts(trace.conversations)
    texts = {}
    for request in prompts.requests:
        texts[id(request.source)] = "".join(prompts.segments[number] for number in prompts.segments_up_to(request.node))
    requests = [request for conversation in trace.conversations for request in conversation.requests]
    requests.sort(key=lambda request: (request.number, request.length))
    return [texts.get(id(request)) for request in requests], trace.warnings()

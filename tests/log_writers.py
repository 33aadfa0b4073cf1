"""One random conversation with tools, a small writer for each log format, and ways to compare what is read."""

import copy
import json
import random
from dataclasses import dataclass
from datetime import UTC, datetime

from vocabsmith import VocabsmithError
from vocabsmith.traffic.logs.messages import parse_embedded_json, text_of
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.pool import loaded
from vocabsmith.traffic.logs.reader import read_trace

WORDS = ["tide", "buoy", "kelp", "Ωμέγα", "潮", '"quoted"', "line\nend", "{brace}", "ferry", "06:10", "🌊"]
SCHEMA = {"type": "object", "properties": {"port_name": {"type": "string"}}, "required": ["port_name"]}
FUNCTIONS = [{"name": name, "description": f"Get the {name}.", "parameters": SCHEMA} for name in ("depth", "wind")]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
ANTHROPIC_TOOLS = [{"name": f["name"], "description": f["description"], "input_schema": SCHEMA} for f in FUNCTIONS]
SYSTEM = "You advise a harbour master."
MODEL = "tern-2"
START = 1_767_600_000


@dataclass
class Exchange:
    """One call: what the user said before it, if anything, its reply, and what its tools returned."""

    question: str | None
    thought: str | None
    text: str | None
    calls: list  # Each is an id, a name, arguments and a result.
    time: int
    prompt_tokens: int
    cached_tokens: int
    output_tokens: int


def random_exchanges(seed, count=6):
    rng = random.Random(seed)

    def words():
        return f"n{rng.randrange(10**6)} " + " ".join(rng.choices(WORDS, k=rng.randint(1, 5)))

    exchanges = []
    for number in range(count):
        call_count = 0 if number == count - 1 else rng.choice([0, 1, 1, 2, 3])
        exchange = Exchange(
            question=None if exchanges and exchanges[-1].calls else words(),
            thought=rng.choice([None, words()]),
            text=words() if not call_count or rng.random() < 0.5 else None,
            calls=[
                (f"k{number}x{index}", rng.choice(["depth", "wind"]), {"port_name": words()}, words())
                for index in range(call_count)
            ],
            time=START + 10 * number,
            prompt_tokens=100 * (number + 1) + rng.randrange(50),
            cached_tokens=rng.randrange(1, 60),
            output_tokens=rng.randrange(2, 30),
        )
        exchanges.append(exchange)
    return exchanges


def date(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def call_by_call(exchanges, question, reply, results):
    """Yield each exchange with its prompt and its reply. The three functions write the lists of a format."""
    history = []
    for exchange in exchanges:
        if exchange.question:
            history = history + question(exchange)
        yield exchange, history, reply(exchange)
        history = history + reply(exchange) + (results(exchange) if exchange.calls else [])


def as_chat(exchanges, *, system=SYSTEM, tools=TOOLS):
    """The requests in OpenAI's chat format, which every other format must equal."""

    def reply(exchange):
        calls = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for call_id, name, arguments, _ in exchange.calls
        ]
        fields = {"content": exchange.text, "reasoning_content": exchange.thought, "tool_calls": calls}
        return [{"role": "assistant", **{key: value for key, value in fields.items() if value}}]

    steps = call_by_call(
        exchanges,
        lambda exchange: [{"role": "user", "content": exchange.question}],
        reply,
        lambda exchange: [{"role": "tool", "tool_call_id": call[0], "content": call[3]} for call in exchange.calls],
    )
    opening = [{"role": "system", "content": system}] if system else []
    return [
        {
            "model": MODEL,
            "timestamp": exchange.time,
            "messages": opening + prompt,
            "tools": tools,
            "response": {
                "choices": [{"message": messages[0]}],
                "usage": {
                    "prompt_tokens": exchange.prompt_tokens,
                    "completion_tokens": exchange.output_tokens,
                    "prompt_tokens_details": {"cached_tokens": exchange.cached_tokens},
                },
            },
        }
        for exchange, prompt, messages in steps
    ]


def user_item(text):
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def assistant_item(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def reply_items(exchange):
    items = []
    if exchange.thought:
        content = [{"type": "reasoning_text", "text": exchange.thought}]
        items.append({"type": "reasoning", "summary": [], "content": content})
    if exchange.text:
        items.append(assistant_item(exchange.text))
    for call_id, name, arguments, _ in exchange.calls:
        items.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)})
    return [{"id": f"item{exchange.time}x{index}", **item} for index, item in enumerate(items)]


def result_items(exchange):
    return [{"type": "function_call_output", "call_id": call[0], "output": call[3]} for call in exchange.calls]


def as_responses(exchanges, *, chained=False, by_reference=False):
    """Each request repeats its past, or names the response before it, or names the items that the server has."""
    records, known = [], 0
    for exchange, prompt, output in call_by_call(
        exchanges, lambda exchange: [user_item(exchange.question)], reply_items, result_items
    ):
        body = {"model": MODEL, "instructions": SYSTEM, "input": prompt}
        body["tools"] = [{"type": "function", **function} for function in FUNCTIONS]
        if by_reference:
            body["input"] = [{"type": "item_reference", "id": item["id"]} if "id" in item else item for item in prompt]
        if chained and records:
            body |= {"input": prompt[known:], "previous_response_id": records[-1]["response"]["body"]["id"]}
        known = len(prompt) + len(output)
        usage = {"input_tokens": exchange.prompt_tokens, "output_tokens": exchange.output_tokens}
        usage["input_tokens_details"] = {"cached_tokens": exchange.cached_tokens}
        response = {"id": f"resp{exchange.time}", "object": "response", "created_at": exchange.time}
        response |= {"output": output, "usage": usage, "error": None}
        records.append({"url": "/v1/responses", "body": body, "response": {"status_code": 200, "body": response}})
    return records


def as_gemini(exchanges):
    def reply(exchange):
        parts = [{"text": exchange.thought, "thought": True}] if exchange.thought else []
        parts += [{"text": exchange.text}] if exchange.text else []
        parts += [{"functionCall": {"id": call[0], "name": call[1], "args": call[2]}} for call in exchange.calls]
        return [{"role": "model", "parts": parts}]

    def results(exchange):
        responses = [{"id": call[0], "name": call[1], "response": {"output": call[3]}} for call in exchange.calls]
        return [{"role": "user", "parts": [{"functionResponse": response} for response in responses]}]

    schema = {"type": "OBJECT", "properties": {"port_name": {"type": "STRING"}}, "required": ["port_name"]}
    tools = [{"functionDeclarations": [{**function, "parameters": schema} for function in FUNCTIONS]}]
    steps = call_by_call(exchanges, lambda e: [{"role": "user", "parts": [{"text": e.question}]}], reply, results)
    return [
        {
            "request": {"contents": prompt, "systemInstruction": {"parts": [{"text": SYSTEM}]}, "tools": tools},
            "response": {
                "candidates": [{"content": contents[0]}],
                "createTime": date(exchange.time),
                "modelVersion": MODEL,
                "usageMetadata": {
                    "promptTokenCount": exchange.prompt_tokens,
                    "cachedContentTokenCount": exchange.cached_tokens,
                    "candidatesTokenCount": exchange.output_tokens - 1,
                    "thoughtsTokenCount": 1,
                },
            },
        }
        for exchange, prompt, contents in steps
    ]


def as_converse(exchanges):
    def reply(exchange):
        blocks = [{"reasoningContent": {"reasoningText": {"text": exchange.thought}}}] if exchange.thought else []
        blocks += [{"text": exchange.text}] if exchange.text else []
        blocks += [{"toolUse": {"toolUseId": call[0], "name": call[1], "input": call[2]}} for call in exchange.calls]
        return [{"role": "assistant", "content": blocks}]

    def results(exchange):
        blocks = [{"toolResult": {"toolUseId": call[0], "content": [{"text": call[3]}]}} for call in exchange.calls]
        return [{"role": "user", "content": [*blocks, mark]}]

    mark = {"cachePoint": {"type": "default"}}
    specs = [{"name": f["name"], "description": f["description"], "inputSchema": {"json": SCHEMA}} for f in FUNCTIONS]
    steps = call_by_call(exchanges, lambda e: [{"role": "user", "content": [{"text": e.question}]}], reply, results)
    return [
        {
            "timestamp": date(exchange.time),
            "modelId": MODEL,
            "system": [{"text": SYSTEM}, mark],
            "messages": prompt,
            "toolConfig": {"tools": [*({"toolSpec": spec} for spec in specs), mark]},
            "response": {
                "output": {"message": messages[0]},
                "usage": {
                    "inputTokens": exchange.prompt_tokens - exchange.cached_tokens - 7,
                    "cacheReadInputTokens": exchange.cached_tokens,
                    "cacheWriteInputTokens": 7,
                    "outputTokens": exchange.output_tokens,
                },
            },
        }
        for exchange, prompt, messages in steps
    ]


def invocation(body, response, *, time=START, model=MODEL):
    """A line of Bedrock's model invocation log."""
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": date(time),
        "modelId": f"arn:aws:bedrock:eu-west-1:1:inference-profile/{model}",
        "input": {"inputBodyJson": body},
        "output": {"outputBodyJson": response},
    }


def as_converse_invocations(exchanges):
    return [
        invocation({key: record[key] for key in ("system", "messages", "toolConfig")}, record["response"], time=e.time)
        for e, record in zip(exchanges, as_converse(exchanges), strict=True)
    ]


def anthropic_blocks(exchange):
    blocks = [{"type": "thinking", "thinking": exchange.thought, "signature": "s"}] if exchange.thought else []
    blocks += [{"type": "text", "text": exchange.text}] if exchange.text else []
    return blocks + [{"type": "tool_use", "id": call[0], "name": call[1], "input": call[2]} for call in exchange.calls]


def anthropic_result(call):
    return {"type": "tool_result", "tool_use_id": call[0], "content": call[3]}


def anthropic_usage(exchange):
    return {
        "input_tokens": exchange.prompt_tokens - exchange.cached_tokens - 7,
        "cache_read_input_tokens": exchange.cached_tokens,
        "cache_creation_input_tokens": 7,
        "output_tokens": exchange.output_tokens,
    }


def as_anthropic_invocations(exchanges):
    """Each response is streamed, three characters an event."""
    records = []
    for exchange, prompt, messages in call_by_call(
        exchanges,
        lambda exchange: [{"role": "user", "content": exchange.question}],
        lambda exchange: [{"role": "assistant", "content": anthropic_blocks(exchange)}],
        lambda exchange: [{"role": "user", "content": [anthropic_result(call) for call in exchange.calls]}],
    ):
        events = [{"type": "message_start", "message": {"usage": {**anthropic_usage(exchange), "output_tokens": 1}}}]
        for index, block in enumerate(messages[0]["content"]):
            start = {key: block[key] for key in ("type", "id", "name") if key in block}
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            key = "partial_json" if block["type"] == "tool_use" else block["type"]
            text = block.get(key) or json.dumps(block["input"])
            for at in range(0, len(text), 3):
                events.append({"type": "content_block_delta", "index": index, "delta": {key: text[at : at + 3]}})
        events.append({"type": "message_delta", "usage": {"output_tokens": exchange.output_tokens}})
        body = {"anthropic_version": "bedrock", "system": SYSTEM, "messages": prompt, "tools": ANTHROPIC_TOOLS}
        records.append(invocation(body, events, time=exchange.time))
    return records


class Transcript:
    """Writes the lines of a Claude Code session. A line goes on from the one before, unless it is given a parent."""

    def __init__(self, session="s", **fields):
        self.lines = []
        self.last = None
        self.time = START
        self.fields = {"sessionId": session, "isSidechain": False, **fields}

    def line(self, line_type, **fields):
        uuid = f"{self.fields['sessionId']}{self.fields.get('agentId', '')}-{len(self.lines)}"
        line = {"parentUuid": self.last, "type": line_type, "uuid": uuid, "timestamp": date(self.time)}
        self.lines.append(line | self.fields | fields)
        self.last = uuid
        return uuid

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, content, message_id=None, usage=None, model=MODEL, **fields):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message = {"id": message_id or f"m{self.last}", "role": "assistant", "model": model, "content": blocks}
        return self.line("assistant", message={**message, "usage": usage}, **fields)


def as_claude_code(exchanges, *, layout="fan", session="s"):
    """Results hang from their calls ("fan"), follow one another ("chain"), or come between the calls ("eager")."""
    transcript = Transcript(session)
    transcript.lines.append({"type": "summary", "summary": "Tides", "leafUuid": "elsewhere"})
    transcript.lines.append({"type": "file-history-snapshot", "messageId": "x", "snapshot": {}})
    for exchange in exchanges:
        if exchange.question:
            transcript.time = exchange.time
            transcript.user(exchange.question)
        if exchange is exchanges[0]:
            tools = [{"name": tool["name"], "schema": tool} for tool in ANTHROPIC_TOOLS]
            snapshot = {"type": "prompt_snapshot", "systemPrompt": [SYSTEM], "tools": tools}
            transcript.line("attachment", attachment=snapshot)
        blocks, calls, call_lines = anthropic_blocks(exchange), list(exchange.calls), []
        for block in blocks:
            transcript.time = exchange.time + 3
            usage = anthropic_usage(exchange) | ({} if block is blocks[-1] else {"output_tokens": 1})
            uuid = transcript.assistant([block], f"{session}{exchange.time}", usage)
            transcript.time = exchange.time + 10
            if block["type"] == "tool_use":
                call_lines.append(uuid)
                transcript.line("progress", data={})
                if layout == "eager":
                    transcript.user([anthropic_result(calls.pop(0))])
        for call, uuid in zip(calls, call_lines, strict=False):
            transcript.user([anthropic_result(call)], parentUuid=uuid if layout == "fan" else transcript.last)
        transcript.lines.append({"type": "queue-operation", "operation": "dequeue", "sessionId": session})
    transcript.line("system", subtype="turn_duration", durationMs=9)
    return transcript.lines


def codex_line(line_type, payload, time=START, **fields):
    return {"timestamp": date(time), "type": line_type, "payload": payload, **fields}


def as_codex(exchanges, *, usage_at="between", session="s"):
    """A call's counts come "before" its reply, "between" that and its tools' results, or "after" those."""
    tools = [{"name": f["name"], "description": f["description"], "inputSchema": SCHEMA} for f in FUNCTIONS]
    header = {"id": session, "base_instructions": {"text": SYSTEM}, "dynamic_tools": tools}
    lines, repeated = [codex_line("session_meta", header)], None
    for exchange in exchanges:
        if exchange.question:
            lines.append(codex_line("response_item", user_item(exchange.question), exchange.time))
            lines.append(codex_line("event_msg", {"type": "user_message", "message": exchange.question}))
        lines.append(codex_line("turn_context", {"model": MODEL}))
        lines.append(codex_line("event_msg", {"type": "token_count", "info": repeated}))
        usage = {"input_tokens": exchange.prompt_tokens, "output_tokens": exchange.output_tokens}
        repeated = {"last_token_usage": {**usage, "cached_input_tokens": exchange.cached_tokens}}
        parts = [
            [codex_line("response_item", item, exchange.time + 3) for item in reply_items(exchange)],
            [codex_line("response_item", item, exchange.time + 10) for item in result_items(exchange)],
        ]
        counts = codex_line("event_msg", {"type": "token_count", "info": repeated})
        parts.insert(["before", "between", "after"].index(usage_at), [counts])
        lines += [line for part in parts for line in part]
        lines.append(codex_line("a_later_kind", {"full": True}))
    return lines


def trajectory(steps, **fields):
    agent = {"name": "a", "version": "1", "model_name": MODEL, "tool_definitions": TOOLS}
    steps = [{"step_id": number, **step} for number, step in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.7", "session_id": "s", "agent": agent, "steps": steps, **fields}


def as_atif(exchanges):
    steps = [{"source": "system", "message": SYSTEM}]
    for exchange in exchanges:
        if exchange.question:
            steps.append({"source": "user", "message": [{"type": "text", "text": exchange.question}]})
        step = {"source": "agent", "timestamp": date(exchange.time), "message": exchange.text or ""}
        step["reasoning_content"] = exchange.thought
        step["tool_calls"] = [{"tool_call_id": c[0], "function_name": c[1], "arguments": c[2]} for c in exchange.calls]
        step["observation"] = {"results": [{"source_call_id": call[0], "content": call[3]} for call in exchange.calls]}
        step["metrics"] = {
            "prompt_tokens": exchange.prompt_tokens,
            "cached_tokens": exchange.cached_tokens,
            "completion_tokens": exchange.output_tokens,
        }
        steps.append(step)
    return [trajectory(steps)]


def trace_of(records, **options):
    return read_trace(records, TraceOptions(**options))


def requests_of(trace):
    return [request for conversation in trace.conversations for request in conversation.requests]


def requests_as_logged(trace):
    return sorted(requests_of(trace), key=lambda request: request.number)


def plain(message):
    """A message whose text is a string and whose arguments are parsed, as every engine makes them for a template."""
    if message is None:
        return None
    fields = loaded(message)
    for call in fields.get("tool_calls", ()):
        call["function"]["arguments"] = parse_embedded_json(call["function"]["arguments"])
    return {**fields, "content": text_of(fields)}


def everything_in(trace):
    """All that the figures depend on, for each request of each conversation."""
    return [
        [
            ([plain(message) for message in r.messages], plain(r.reply), json.dumps(r.tools), r.time, r.model, r.usage)
            for r in conversation.requests
        ]
        for conversation in trace.conversations
    ]


def outlines(trace):
    """Each request as "its texts > the reply's"."""
    return [
        " ".join(text_of(message) for message in request.messages) + " > " + text_of(request.reply or {})
        for request in requests_of(trace)
    ]


def warned(trace, words):
    """The warnings that have these words."""
    return [warning for warning in trace.warnings() if words in warning]


WRONG_VALUES = [None, True, 7, -1.5, 10**30, "", "x", "[1]", "\ud800", [], [None], ["x"], [[]], [{}], {}, {"x": []}]


def routes_in(value, route=()):
    """Yield the route to each value inside one."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*route, key)
            yield from routes_in(value[key], (*route, key))


def fuzz(records, values_a_key, seed=0):
    """Put wrong values at every key of a log, and return how many logs were refused. Any other exception escapes."""
    rng = random.Random(seed)
    routes = {}  # One for each kind of place: lines of one type are alike, and so are the items of a list.
    for route in rng.sample(every := list(routes_in(records)), len(every)):
        kind = (str(records[route[0]].get("type")), *(key for key in route if isinstance(key, str)), type(route[-1]))
        routes.setdefault(kind, route)
    refused = 0
    for route in routes.values():
        for value in rng.sample(WRONG_VALUES, values_a_key):
            broken = list(records)
            holder = broken
            for key in route[:-1]:
                holder[key] = copy.copy(holder[key])
                holder = holder[key]
            holder[route[-1]] = value
            try:
                trace = trace_of(broken, skip_bad=rng.random() < 0.3)
            except VocabsmithError:
                refused += 1
                continue
            for request in requests_of(trace):
                assert request.length or request.plain, (route, value)
                assert all(isinstance(text_of(message), str) for message in request.history), (route, value)
                assert isinstance(request.model, str | None), (route, value)
    return refused

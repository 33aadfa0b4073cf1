"""Made-up traffic with a fault planted in it, and the same traffic as its owner would mend it."""

import datetime
import json
import random
import uuid
from typing import NamedTuple

from support import CASES

import vocabsmith

BYTES = CASES / "chat/bytes"

_TOOLS = "{% if tools %}<|turn|>tools: {% for tool in tools %}{{ tool | tojson }}\n{% endfor %}<|end|>{% endif %}"
_ASK = "{% if add_generation_prompt %}<|turn|>assistant: {% endif %}"
_TURNS = "{% for m in messages %}<|turn|>{{ m.role }}: {{ m.content }}<|end|>{% endfor %}"
APPENDS = _TOOLS + _TURNS + _ASK
DROPS_REASONING = (
    "{% for m in messages %}<|turn|>{{ m.role }}: "
    "{{ m.content if loop.last else m.content.split('</think>')[-1] }}<|end|>{% endfor %}" + _ASK
)
_LAST_USER = "loop.index == (messages | length) - (messages[-1].role != 'user')"
MOVES_TOOLS = (
    "{% for m in messages %}{% if " + _LAST_USER + " %}" + _TOOLS + "{% endif %}"
    "<|turn|>{{ m.role }}: {{ m.content }}<|end|>{% endfor %}" + _ASK
)
KEEPS_TOOLS = MOVES_TOOLS.replace(_LAST_USER, "loop.index == 2")
MOVES_SYSTEM = (
    "{% for m in messages if m.role != 'system' %}<|turn|>{{ m.role }}: "
    "{% if loop.last and m.role == 'user' and messages[0].role == 'system' %}{{ messages[0].content }}\n\n{% endif %}"
    "{{ m.content }}<|end|>{% endfor %}" + _ASK
)
KEEPS_SYSTEM = MOVES_SYSTEM.replace("loop.last", "loop.first")
# The model is told not to think, and the history does not repeat that.
ASKS_OTHERWISE = (
    "{% for m in messages %}<|turn|>{{ m.role }}: {% if loop.last and m.role == 'assistant' %}<think></think>"
    "{% endif %}{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant: <think></think>{% endif %}"
)
ASKS_ALIKE = ASKS_OTHERWISE.replace("loop.last and ", "")


class Log(NamedTuple):
    records: list
    template: str = APPENDS


class Planted(NamedTuple):
    kind: str
    faulty: Log
    mended: Log
    options: dict = {}  # noqa: RUF012
    mended_options: dict = {}  # noqa: RUF012


def words(seed, length):
    """Return text of about so many characters that no other seed gives."""
    rng = random.Random(str(seed))
    text = ""
    while len(text) < length:
        text += "".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) + rng.choice("       \n")
    return text.strip() + "."


def message(role, content):
    return {"role": role, "content": content}


def chats(count=8, turns=4, *, system=800, think=0):
    """Return the messages of conversations that share a system message and nothing else."""
    conversations = []
    for number in range(count):
        messages = [message("system", words("system", system))]
        for turn in range(turns):
            reasoning = f"<think>{words(('think', number, turn), think)}</think>" if think else ""
            messages.append(message("user", words(("user", number, turn), 150)))
            messages.append(message("assistant", reasoning + words(("reply", number, turn), 300)))
        conversations.append(messages)
    return conversations


def whole(conversations, **fields):
    return [{"messages": messages, **fields} for messages in conversations]


def logged(conversations, edit=None, *, ids=True):
    """Return a log of requests in which conversations take turns. `edit` gets a record, its conversation and turn."""
    records = []
    for turn in range(len(conversations[0]) // 2):
        for number, messages in enumerate(conversations):
            record = {"messages": [dict(each) for each in messages[: 2 * turn + 3]], "request_id": f"{number}-{turn}"}
            if ids:
                record["session_id"] = str(number)
            if edit:
                edit(record, number, turn)
            records.append(record)
    return records


def as_text(records):
    """Return each request as a plain prompt with no special token."""
    return [
        {"prompt": "".join(f"{each['role']}: {each['content']}\n" for each in record["messages"][:-1]) + "assistant:"}
        for record in records
    ]


def tools(count=6):
    def tool(number):
        properties = {name: {"type": "string", "description": words((number, name), 60)} for name in ("path", "mode")}
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        function = {"name": f"tool_{'abcdefghij'[number]}", "description": words(number, 80), "parameters": parameters}
        return {"type": "function", "function": function}

    return [tool(number) for number in range(count)]


def shuffled(value, rng):
    """Return a value with the keys of every object in it in a random order."""
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return value


def moment(number, turn):
    return datetime.datetime(2026, 1, 27, 22) + datetime.timedelta(hours=17 * number, seconds=4321 * turn)


STAMPS = {
    "iso": lambda number, turn: f"Current time: {moment(number, turn).isoformat()}Z",
    "spelled": lambda number, turn: f"It is {moment(number, turn):%A, %B %d, %Y at %I:%M %p}",
    "uuid": lambda number, turn: f"[trace {uuid.UUID(int=random.Random(f'{number} {turn}').getrandbits(128))}]",
    "counter": lambda number, turn: f"Request {8 * turn + number}",
    "two": lambda number, turn: f"user=u{number}x{turn} time={moment(number, turn).timestamp()}",
}


def stamped(stamp, *, each="request", index=0, at=0.0):
    """Return an edit that puts a stamp so far into a message. It changes with each request, conversation, or never."""

    def edit(record, number, turn):
        text = record["messages"][index]["content"]
        cut = int(at * len(text))
        value = STAMPS[stamp](0 if each == "never" else number, turn if each == "request" else 0)
        record["messages"][index]["content"] = f"{text[:cut]}\n{value}\n{text[cut:]}".strip()

    return edit


def timestamp(stamp, *, each="request", ids=True, plain=False, **where):
    logs = [logged(chats(), stamped(stamp, each=changes, **where), ids=ids) for changes in (each, "never")]
    return Planted("timestamp_or_id", *(Log(as_text(log) if plain else log) for log in logs))


def fixed_text(faulty, mended, *, count=12, families=3, plain=False):
    """`faulty` and `mended` lay out the first messages, with "|" between two. Capitals stand for fixed blocks.

    F differs by family.
    """

    def records(layout):
        conversations = chats(count, 2)
        for number, messages in enumerate(conversations):
            fields = {name: words((name, number), 200) for name in "xyz"}
            fields |= {
                "A": words("A", 900),
                "B": words("B", 400),
                "F": words(("F", number % families), 1200),
                "S": "Be brief.",
            }
            system, *users = (part.format(**fields) for part in layout.split("|"))
            messages[:2] = [message("system", system), *(message("user", text) for text in users)]
        if not plain:
            return whole(conversations)
        return as_text([{"messages": messages[:stop]} for messages in conversations for stop in (3, 5)])

    return Planted("fixed_text", Log(records(faulty)), Log(records(mended)))


def with_tools(change):
    def edit(record, number, turn):
        record["tools"] = change(tools(), number, turn)

    return edit


def any_order(each, number, turn):
    return random.Random(f"{number} {turn}").sample(each, len(each))


def tool_order(change, mended=lambda each, number, turn: each):
    return Planted("tool_order", *(Log(logged(chats(), with_tools(how))) for how in (change, mended)))


def template(faulty, mended, records):
    return Planted("template", Log(records, faulty), Log(records, mended))


def window(record, number, turn):
    del record["messages"][1:-6]


def old_outputs_omitted(record, number, turn):
    for each in record["messages"][3:-4:2]:
        each["content"] = "[omitted]"


def reasoning_stripped(record, number, turn):
    for each in record["messages"][:-1]:
        each["content"] = each["content"].rpartition("</think>")[2]


def edited_history(edit, conversations):
    return Planted("edited_history", Log(logged(conversations, edit)), Log(logged(conversations)))


def notes_in_system():
    def in_system(record, number, turn):
        record["messages"][0]["content"] += "\n" + words(("note", number, turn), 100)

    def in_turn(record, number, turn):
        for earlier, each in enumerate(record["messages"][1::2]):
            each["content"] += "\n" + words(("note", number, earlier), 100)

    return Planted("edited_history", Log(logged(chats(4, 8), in_system)), Log(logged(chats(4, 8), in_turn)))


def serving(kind, options, mended_options):
    log = Log(logged(chats(7)))
    return Planted(kind, log, log, options, mended_options)


def some(each, number):
    return [tool for index, tool in enumerate(each) if index != 3 + number % 3]


FAULTS = {
    "instructions after the task": lambda: fixed_text("{S}|{x}\n{A}", "{S}|{A}\n{x}"),
    "families, blocks and fields": lambda: fixed_text(
        "{S}|{x}\n{F}\n{y}\n{B}\n{z}", "{S}|{B}\n{F}\n{x}\n{y}\n{z}", count=30
    ),
    "a family's block in the middle": lambda: fixed_text("{B}|{x} {F} {y}", "{B}|{F} {x} {y}"),
    "a profile opens the system message": lambda: fixed_text("{x}\n{A}|{y}", "{A}\n{x}|{y}"),
    "instructions in a later message": lambda: fixed_text("{S}|{x}|{A}", "{S}|{A}|{x}"),
    "instructions in plain text": lambda: fixed_text("{S}|{x}\n{A}", "{S}|{A}\n{x}", plain=True),
    "many small families": lambda: fixed_text("{S}|{x}\n{F}", "{S}|{F}\n{x}", count=700, families=100),
    "a time in each request": lambda: timestamp("iso"),
    "a time in each request, no session": lambda: timestamp("spelled", ids=False, at=0.5),
    "a time ends the system message": lambda: timestamp("spelled", at=1.0),
    "a time in the first question": lambda: timestamp("iso", index=1),
    "a time in plain text": lambda: timestamp("iso", plain=True),
    "a counter": lambda: timestamp("counter"),
    "a counter in plain text": lambda: timestamp("counter", plain=True, at=0.3),
    "an id in each conversation": lambda: timestamp("uuid", each="conversation"),
    "two values": lambda: timestamp("two", at=0.2),
    "tools in each request": lambda: tool_order(any_order),
    "tools in each conversation": lambda: tool_order(lambda each, number, turn: any_order(each, number, 0)),
    "some of the tools": lambda: tool_order(
        lambda each, number, turn: any_order(some(each, number), number, 0),
        lambda each, number, turn: some(each, number),
    ),
    "keys of a schema": lambda: tool_order(
        lambda each, number, turn: [
            {**tool, "function": {**tool["function"], "parameters": shuffled(tool["function"]["parameters"], rng)}}
            for rng in [random.Random(f"{number} {turn}")]
            for tool in each
        ]
    ),
    "reasoning is dropped": lambda: template(DROPS_REASONING, APPENDS, whole(chats(think=100))),
    "the system message moves": lambda: template(MOVES_SYSTEM, KEEPS_SYSTEM, logged(chats())),
    "the tools move": lambda: template(MOVES_TOOLS, KEEPS_TOOLS, whole(chats(), tools=tools())),
    "the generation prompt is not repeated": lambda: template(ASKS_OTHERWISE, ASKS_ALIKE, whole(chats())),
    "a sliding window": lambda: edited_history(window, chats(4, 8)),
    "old outputs are omitted": lambda: edited_history(old_outputs_omitted, chats(4, 8)),
    "the client strips reasoning": lambda: edited_history(reasoning_stripped, chats(think=100)),
    "notes in the system message": notes_in_system,
    "a small cache": lambda: serving("eviction", {"capacity": 6000}, {"capacity": None}),
    "round-robin": lambda: serving("routing", {"replicas": 3, "routing": "round-robin"}, {"routing": "sticky"}),
}


def replay(log, folder, *, tokenizer=BYTES, spelled=None, **options):
    """Replay a log. `spelled` gives other texts for the template's two special tokens."""
    source = log.template
    for old, new in zip(("<|turn|>", "<|end|>"), spelled or (), strict=False):
        source = source.replace(old, new)
    (folder / "template.jinja").write_text(source)
    (folder / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in log.records))
    return vocabsmith.replay(
        folder / "log.jsonl", tokenizer=tokenizer, chat_template=folder / "template.jinja", **options
    )


def fresh(result):
    return result.arms[0].fresh_tokens

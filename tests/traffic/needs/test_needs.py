"""Which literals the model needs, on logs whose answers are planted."""

import random

import pytest

from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.needs import literals as needs
from vocabsmith.traffic.workload.chat import ChatTokenizer

RULES = "When you are done, run:\n\n```\necho ALL_DONE && exit\n```\n"
SCOLDING = "Please give one action, found {}.\n\n<example>\nls -l\n</example>\n\nYou must try once more."
BANNER = "<code>0</code>\n<output>\nSystem check identified no issues.\nCreating test database for alias 'default'...\n"
TOOLS = [{"type": "function", "function": {"name": "look_up", "description": "Find a parcel by its tracking code."}}]


def session(number, *, reply="I see.", result="", tools=None):
    messages = [
        ("system", "You mend programs for Acme."),
        ("user", f"Task {'ab'[number % 2] * (number + 1)}\n{RULES}"),
        ("assistant", "I will look around."),
        ("user", f"{BANNER}{result}</output>"),
        ("assistant", reply),
        ("user", SCOLDING.format(number % 9)),
        ("assistant", "Sorry."),
    ]
    return {"messages": [{"role": role, "content": content} for role, content in messages], "tools": tools}


def needs_of(literals, records, tokenizer=None, **options):
    trace = read_trace(records, TraceOptions())
    chat = ChatTokenizer(load_tokenizer(tokenizer), None, trace) if tokenizer else None
    return needs.find_needs(literals, trace.conversations, chat=chat, **options)


@pytest.mark.parametrize("rendered", [False, True])
def test_instructions_are_needed_and_banners_are_not(rendered, chat):
    needed = ["for Acme", "echo ALL_", " &&", "user\nPlease give", "ls -l", "once more", "tracking code"]
    free = ["user\n<code>0</code>\n<output>\n", "no issues", "for alias", "\n\n", "nowhere", "look around"]
    records = [session(number, tools=TOOLS) for number in range(10)]
    found = needs_of(needed + free, records, chat if rendered else None)
    assert [literal for literal, need in found.items() if need.is_needed] == needed
    assert {literal: found[literal].origin for literal in ["ls -l", "tracking code", "no issues", "look around"]} == {
        "ls -l": needs.INSTRUCTIONS,
        "tracking code": needs.TOOLS,
        "no issues": needs.USER,
        "look around": needs.REPLIES,
    }
    assert (found[free[0]].conversations, found["nowhere"].conversations) == (10, 0)


def test_a_protected_text_is_needed_even_where_no_conversation_has_it():
    records = [session(number) for number in range(3)]
    found = needs_of(["identified no", "open ses", "for alias"], records, protect=["no issues", "open sesame"])
    assert [need.reason for need in found.values()] == ["stands in instructions", "stands in instructions", None]


@pytest.mark.parametrize(
    ("result", "reply", "example"),
    [
        ("flight HAT069 is late", "Take HAT069.", "HAT069"),
        ("in /srv/flight/db/models.py", "cat flight/db/models.py", "flight/db/models.py"),
        ("the flight HAT is much too late", "Since the flight HAT is much worse", "the flight HAT is much"),
        ("the flight Hat is late", "A flight is a flight.", None),  # A plain word,
        ("flight ALL_DONE", "echo ALL_DONE", None),  # one that the instructions have,
        ("flight HAT, and then XYZ123", "Take XYZ123.", None),  # and a quote from beside the literal.
    ],
)
def test_a_quote_is_distinctive_and_comes_from_the_literal(result, reply, example):
    literal = result[result.index("flight") :][:10]
    records = [session(0, result=result, reply=reply), *map(session, range(1, 10))]
    need = needs_of([literal], records)[literal]
    assert (need.example, need.quoted, need.is_needed) == (example, int(bool(example)), bool(example))


@pytest.mark.parametrize(
    ("reply", "quoted"),
    [
        ("It is Matrix([[1, 0], [0, 1]]), I see.", ["([[", ")\r\n"]),
        ("So x=swap_dims", ["x="]),
        ("It is 1, 0], [0, 1]]. So swap_dims", []),  # The reply has other punctuation there.
    ],
)
def test_a_quote_takes_in_the_punctuation_that_is_copied_with_it(reply, quoted):
    result = "x=swap_dims\r\ny =Matrix([[1, 0], [0, 1]])\r\n"
    found = needs_of(["([[", ")\r\n", "x=", "\r\ny"], [session(0, result=result, reply=reply)])
    assert [literal for literal, need in found.items() if need.quoted] == quoted


@pytest.mark.parametrize(("quoting", "is_needed"), [(1, False), (2, False), (3, True)])
def test_a_rare_quote_in_much_traffic_may_be_chance(quoting, is_needed):
    replies = ["It is HAT069."] * quoting + ["No."] * (50 - quoting)
    records = [session(number, result="HAT069", reply=reply) for number, reply in enumerate(replies)]
    need = needs_of(["HAT0"], records)["HAT0"]
    assert (need.quoted, need.is_needed) == (quoting, is_needed)


def test_a_calls_arguments_quote_from_a_tools_result(chat):
    def call(code):
        function = {"name": "look_up", "arguments": f'{{"code": "{code}"}}'}
        return {"role": "assistant", "tool_calls": [{"id": "call00001", "type": "function", "function": function}]}

    result = {"role": "tool", "tool_call_id": "call00001", "content": '{"state": "sent on", "next": "PKG77"}'}
    thanks = {"role": "tool", "tool_call_id": "call00001", "content": "here"}
    messages = [{"role": "user", "content": "Where?"}, call("A"), result, call("PKG77"), thanks, call("B")]
    found = needs_of(['"next": "PKG', '{"state": "'], [{"messages": messages}], chat)
    assert [(need.origin, need.quoted) for need in found.values()] == [(needs.TOOL_RESULTS, 1), (needs.TOOL_RESULTS, 0)]


def test_plain_prompts_have_standing_text_and_quotes_too():
    records = [
        {
            "prompt": f"{RULES}{number}{'x' * number} order ORD{number}00 {'y' * number}, is it late",
            "output": "It is ORD100.",
        }
        for number in range(1, 5)
    ]
    found = needs_of(["echo ALL_", "order ORD", "xxx"], records)
    assert [(need.in_instructions, need.quoted) for need in found.values()] == [(True, 0), (False, 1), (False, 0)]


def test_literals_stand_where_the_leftmost_and_longest_match_puts_them():
    generator = random.Random(0)
    for _ in range(30):
        literals = list({"".join(generator.choices("xz.", k=generator.randint(2, 4))) for _ in range(6)})
        text = "".join(generator.choices("xz.", k=12))
        matched, position = set(), 0
        while position < len(text):
            longest = max((one for one in literals if text.startswith(one, position)), key=len, default="")
            matched.add(longest)
            position += len(longest) or 1
        found = needs_of(literals, [{"messages": [{"role": "user", "content": text}]}])
        assert {literal for literal in literals if found[literal].conversations} == matched - {""}


@pytest.mark.parametrize("name", ['"Amelia"', r"\"Amelia\""])
def test_a_name_is_quoted_only_from_within_quotation_marks(name):
    result = f"name: {name} Running fine"
    found = needs_of(["Amel", "Runn"], [session(0, result=result, reply="Running, says Amelia.")])
    assert [need.example for need in found.values()] == ["Amelia", None]


def test_the_punctuation_at_the_edge_of_instructions_is_no_part_of_them():
    tasks = ["__init__ fails", "it hangs", "why so slow"]
    records = [{"messages": [{"role": "user", "content": f"Your task:\n{task}"}]} for task in tasks]
    assert [need.is_needed for need in needs_of([":\n__", "k:\nit"], records).values()] == [False, True]


def test_a_secret_in_a_quote_is_masked():
    records = [session(0, result="mail jo77@harbour.example now", reply="To jo77@harbour.example.")]
    assert needs_of(["harbour"], records)["harbour"].example == "[masked]"


@pytest.mark.parametrize(
    "sentence",
    [
        "आपका पिछला उत्तर सही रूप में नहीं था। कृपया केवल एक आदेश लिखिए।",
        "உங்கள் முந்தைய பதில் சரியான வடிவத்தில் இல்லை.",
        "هل يمكنك كتابة أمر واحد فقط، ثم انتظار النتيجة؟",
        "คำตอบก่อนหน้านี้มีรูปแบบไม่ถูกต้อง กรุณาเขียนคำสั่งเดียวเท่านั้น",
        "前回の返答は形式が正しくありません。コマンドを一つだけ書いてください。",
    ],
)
def test_a_paragraph_that_repeats_in_later_turns_is_needed_in_any_script(sentence):
    records = [session(number, result=f"\n{sentence} {sentence} {sentence}\n") for number in range(10)]
    assert needs_of([sentence[3:9]], records)[sentence[3:9]].in_instructions


def test_need_is_found_where_a_template_joins_parts_and_writes_calls_and_tools_in_its_own_way(chat, tmp_path):
    template = tmp_path / "chat.jinja"
    template.write_text(
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{% if m.content is string %}{{ m.content }}{% else %}{% for p in m.content %}{{ p.text }}{% endfor %}"
        "{% endif %}{% for c in m.tool_calls or [] %}<call>{{ c.function.name }}"
        "{% for key, value in c.function.arguments.items() %}<{{ key }}>{{ value }}{% endfor %}</call>{% endfor %}"
        "<|im_end|>{% if m.role == 'user' %}{{ tools | tojson }}{% endif %}{% endfor %}<|im_start|>assistant\n"
    )
    function = {"name": "look_up", "arguments": '{"code": "PKG77"}'}
    messages = [
        {"role": "system", "content": [{"type": "text", "text": text} for text in ("只用中文回答", "不要猜测")]},
        {"role": "user", "content": "Where is PKG77?"},
        {"role": "assistant", "tool_calls": [{"id": "call00001", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "call00001", "content": "It was sent on."},
        {"role": "assistant", "content": "It left."},
    ]
    trace = read_trace([{"messages": messages, "tools": TOOLS}], TraceOptions())
    rendering = ChatTokenizer(load_tokenizer(chat), template, trace)
    found = needs.find_needs(["不要猜", "a parcel", "is PKG", "sent on"], trace.conversations, chat=rendering)
    assert [need.is_needed for need in found.values()] == [True, True, True, False]

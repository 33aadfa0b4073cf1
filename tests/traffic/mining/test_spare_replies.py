"""Replies are spared by role, whatever the template or the log."""

import pytest
from support import AGENT, CASES, SPARE_NOTHING, read_records

import vocabsmith

LOGS = CASES / "logs"
REPLY = "zqj xvk " * 6  # No other message has a z, and no other a w.
RESULT = "wub wob " * 3
GENERATION = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
CALLS = "{% for c in m.tool_calls or [] %}OPEN{{ c.function.name }}OPEN{{ c.function.arguments | tojson }}{% endfor %}"
TEMPLATES = {
    "a token before a call and before its arguments": (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        + CALLS.replace("OPEN", "<|endoftext|>")
        + "<|im_end|>\n{% endfor %}"
        + GENERATION
    ),
    "no special tokens": (
        "{% for m in messages %}## {{ m.role }}\n{{ m.content }}"
        + CALLS.replace("OPEN", " @")
        + "\n{% endfor %}## assistant\n"
    ),
    "a question and its reply in one segment": (
        "{% for m in messages %}{% if m.role == 'assistant' %}{{ m.content }}"
        + CALLS.replace("OPEN", " @")
        + "<|im_end|>{% else %}[INST] {{ m.content | tojson }} [/INST]{% endif %}{% endfor %}"
    ),
}


def literals_of(records, tokenizer, **options):
    options = {"budget": 4, "min_conversations": 1, "holdout": 0, **SPARE_NOTHING, **options}
    return [entry.literal for entry in vocabsmith.mine(records, tokenizer=tokenizer, **options).literals]


def assert_only_the_flag_spares(records, tokenizer, **options):
    assert any("z" in literal for literal in literals_of(records, tokenizer, **options))
    spared = literals_of(records, tokenizer, spare_replies=True, **options)
    assert any("w" in literal for literal in spared) and not any("z" in literal for literal in spared)


def conversation(number):
    call = {"id": "call00001", "type": "function", "function": {"name": "run", "arguments": f'{{"a": "{REPLY}"}}'}}
    return [
        {"role": "user", "content": f'{number} "é"\n{RESULT}'},
        {"role": "assistant", "content": f"{number} é {REPLY}"},
        {"role": "user", "content": f"{number} {RESULT}"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call00001", "content": f"{number}\n{RESULT}"},
    ]


def test_a_template_that_rewrites_replies_gives_no_literal_from_one(chat):
    log = LOGS / "log-with-replies.jsonl"
    replies = [record["response"]["choices"][0]["message"]["content"] for record in read_records(log)]
    options = {"chat_template": LOGS / "think-on-last-reply.jinja", "budget": 8}
    assert literals_of(log, chat, **options)[0] in replies[0]
    spared = literals_of(log, chat, spare_replies=True, **options)
    assert spared and not [literal for literal in spared if any(literal in reply for reply in replies)]


@pytest.mark.slow
@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("unit", ["request", "conversation"])
def test_replies_and_calls_are_spared_however_the_template_cuts_them(template, unit, chat, tmp_path):
    (tmp_path / "chat.jinja").write_text(TEMPLATES[template])
    last_reply = [{"role": "assistant", "content": "Done."}] if unit == "conversation" else []
    records = [{"messages": conversation(number) + last_reply} for number in range(4)]
    assert_only_the_flag_spares(records, chat, chat_template=tmp_path / "chat.jinja", unit=unit)


@pytest.mark.slow
def test_replies_that_the_cache_has_lost_are_spared(chat):
    records = [{"messages": [*conversation(number), {"role": "assistant", "content": "Done."}]} for number in range(4)]
    assert_only_the_flag_spares(records, chat, engine="llama.cpp", concurrency=4, cache_outputs=True)


@pytest.mark.slow
def test_replies_in_plain_prompts_are_known_by_the_templates_markup(chat):
    turn = "<|im_start|>{}\n{}<|im_end|>\n".format
    prompts = [
        turn("user", f"{number} {RESULT}") + turn("assistant", REPLY) + turn("user", "ok") + "<|im_start|>assistant\n"
        for number in range(4)
    ]
    assert_only_the_flag_spares([{"prompt": prompt} for prompt in prompts], chat)


@pytest.mark.slow
def test_plain_prompts_in_which_no_reply_can_be_told_get_a_warning(chat):
    records = [{"prompt": f"{number} {REPLY}"} for number in range(4)]
    plain, with_roles = (vocabsmith.mine(log, tokenizer=chat, spare_replies=True, budget=1) for log in (records, AGENT))
    assert any("found no reply" in warning for warning in plain.warnings)
    assert not any("found no reply" in warning for warning in with_roles.warnings)

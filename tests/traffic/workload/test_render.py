import pytest
from chat_shapes import with_arguments_parsed
from support import AGENT, CASES, hub_model, read_records
from transformers import AutoTokenizer

from vocabsmith import VocabsmithError
from vocabsmith.tokenizer.config import chat_templates
from vocabsmith.tokenizer.loading import load_tokenizer, read_config
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.workload.render import Renderer
from vocabsmith.traffic.workload.template import PLAIN, Template, TemplateCall

TOOLS = [{"type": "function", "function": {"name": "größe", "parameters": {"a": "<b>"}}}]
KEEPS_ALL = """{{ eos_token }}
{% if tools %}{% for tool in tools %}{{ tool | tojson(indent=1) }}{% endfor %}{% endif %}
{% for message in messages %}
  {% if message.role == 'nobody' %}{% continue %}{% endif %}
<|im_start|>{{ message.role }} {{ loop.index }}{{ loop.last }}
  {% generation %}{% if message.content is string %}{{ message.content | trim }}
  {% else %}{{ message.content | map(attribute='text') | join }}{% endif %}{% endgeneration %}
  {% for call in message.tool_calls %}{{ call.function.name }}({{ call.function.arguments }}){% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant{% endif %}"""
TEMPLATES = {
    "keeps all": KEEPS_ALL,
    "plain": PLAIN,
    "adds strings": "{% for m in messages %}{{ m['role'] + m['content'] }}{% endfor %}",
    "prints None": "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}",
    "two roles": "{% for m in messages if m.role in ('user', 'assistant') %}{{ m.content }}{% endfor %}",
    "alternates": "{% for m in messages %}{% if m.role != loop.cycle('user', 'assistant') %}"
    "{{ raise_exception('no') }}{% endif %}{{ m.content }}{% endfor %}",
    "wants objects": "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}"
    "{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}{% endfor %}",
}


def rendered(records, source):
    trace = read_trace(records, TraceOptions())
    renderer = Renderer(Template("t", {"default": source}, {"eos_token": "<|endoftext|>"}), trace.ledger)
    requests = [request for conversation in trace.conversations for request in conversation.requests]
    return [renderer.render(request) for request in requests], trace.warnings()


def as_transformers_does(auto, records, **options):
    return [
        auto.apply_chat_template(
            with_arguments_parsed(record["messages"][:index]),
            tools=record.get("tools"),
            tokenize=False,
            add_generation_prompt=True,
            **options,
        )
        for record in records
        for index, message in enumerate(record["messages"])
        if message["role"] == "assistant"
    ]


def test_a_template_with_tools_gives_what_transformers_gives(chat):
    records = read_records(CASES / "tool-call.jsonl") + read_records(AGENT)[:2]
    records = [{**record, "tools": TOOLS} for record in records]
    expected = as_transformers_does(AutoTokenizer.from_pretrained(chat), records, chat_template=KEEPS_ALL)
    assert rendered(records, KEEPS_ALL) == (expected, [])


def test_a_requests_own_variables_and_a_role_that_is_dropped():
    source = TEMPLATES["two roles"] + "{{ '<think>' if thinking }}"
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    texts, (warning,) = rendered([{"messages": messages, "chat_template_kwargs": {"thinking": True}}], source)
    assert (texts, "drops or refuses" in warning) == (["Be brief.Hi<think>"], True)


@pytest.mark.slow
def test_a_real_models_template():
    name = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    base = load_tokenizer(name)
    records = [{"messages": record["messages"][index % 2 :]} for index, record in enumerate(read_records(AGENT)[:4])]
    source = chat_templates(read_config(base))["default"]
    assert rendered(records, source) == (as_transformers_does(AutoTokenizer.from_pretrained(base.folder), records), [])
    (_, second), (warning,) = rendered(CASES / "tool-call.jsonl", source)
    assert '<tool_call>\n{"name": "read_gauge", "arguments": {"station": "Mühlbach"}}\n</tool_call>' in second
    assert "tool calls" in warning


@pytest.mark.parametrize("name", TEMPLATES)
def test_nothing_is_lost_under_any_template(name):
    (record,) = read_records(CASES / "tool-call.jsonl")
    record = {"messages": [{"role": "system", "content": "Be brief."}, *record["messages"]], "tools": TOOLS}
    (_, second), warnings = rendered([record], TEMPLATES[name])
    assert all(word in second for word in ("read_gauge", "Mühlbach", "±0.1", "Be brief.", "How deep", "größe"))
    assert not any(word in second for word in ("None", "'type'", '\\"'))
    assert bool(warnings) == (name != "keeps all")


@pytest.mark.parametrize(
    "source",
    [
        "{% if %}",
        "{{ messages.__class__.__mro__[1].__subclasses__() }}",
        "{% include 'pyproject.toml' %}",
        "{{ messages.pop() }}",
    ],
)
def test_a_broken_or_prying_template_is_refused(source):
    with pytest.raises(VocabsmithError, match="--chat-template"):
        rendered(AGENT, source + TEMPLATES["prints None"])


def test_questions_that_are_started_together_each_get_their_own_answers():
    """Each is far larger than a pipe, so neither side may write while the other does."""
    template = Template("t", {"default": "{{ messages[0].content }}"}, {})
    texts = [letter * 300_000 for letter in "abc"]
    calls = [TemplateCall([{"role": "user", "content": text}]) for text in texts]
    first = template.start(calls[:2], calls[1:2])
    second = template.start([calls[2], calls[2]])
    assert template.render([{"role": "user", "content": "between"}], None) == "between"
    assert second() == [(0, texts[2]), (300_000, "")]
    assert first() == [(0, texts[0]), (0, texts[1]), (0, texts[1])]

"""A template that skips the passes that it has run before prints what plain Jinja prints."""

import importlib.util
import itertools
import random
from pathlib import Path

import jinja2.ext
import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment

from vocabsmith.traffic.workload.loop_reuse import ReusingTemplate
from vocabsmith.traffic.workload.template import TextDelta
from vocabsmith.traffic.workload.template_runner import _compile


def each(body, over="messages"):
    return "{% for m in " + over + " %}{{ m.content | seen }}" + body + "{% endfor %}"


APPENDING = {
    "plain": each("|"),
    "near attributes": each("{{ loop.index }}{{ loop.first }}{{ loop.last }}{{ loop.cycle('a', 'b', 'c') }}"),
    "neighbours": each("{{ loop.previtem }}{{ loop.nextitem }}"),
    "neighbours by index": each("{{ messages[loop.index0 - 2] }}{{ messages[loop.index + 2] }}{{ messages[0] }}"),
    "a slice": "{% set rest = messages[2:] %}" + each("{{ messages[loop.index0 + 1] }}{{ rest[1] }}", "rest"),
    "under an if": "{% if not messages %}{% elif true %}" + each("") + "{% endif %}{{ messages | length }}",
    "continue": each("{% if m.role == 'user' %}{% continue %}{% endif %}!"),
    "an inner loop": each("{% for c in m.content %}{{ loop.length }}{% break %}{% endfor %}"),
    "a macro": "{% macro f(x) %}{% set n = namespace(a=1) %}{% set n.a = x %}{{ n.a }}{% endmacro %}"
    + each("{{ f(m.role) }}"),
    "a namespace that is only read": "{% set n = namespace(a=messages[0].content) %}" + each("{{ n.a }}"),
}
REWRITING = {
    "length": each("{{ loop.length }}"),
    "revindex": each("{{ loop['revindex'] }}"),
    "the loop under another name": each("{% set it = loop %}{{ it.revindex }}"),
    "the list's length": each("{{ messages | length }}"),
    "the last message": each("{{ messages[-1].content }}"),
    "a far index": each("{{ messages[loop.index * 2] }}"),
    "an inner loop's index": each("{% for _ in range(30) %}{{ messages[loop.index0] }}{% endfor %}"),
    "a count made before": "{% set n = messages | length %}" + each("{{ n }}"),
    "a count in a namespace": "{% set n = namespace(a=messages | length) %}" + each("{{ n.a }}"),
    "a running count": "{% set n = namespace(a=0) %}" + each("{% set n.a = n.a + 1 %}{{ n.a }}") + "{{ n.a }}",
    "a count that a macro keeps": "{% set n = namespace(a=0) %}{% macro f(x) %}{% set x.a = x.a + 1 %}{{ x.a }}"
    "{% endmacro %}" + each("{{ f(n) }}"),
    "a macro that reads the list": "{% macro f() %}{{ messages[-1].content }}{% endmacro %}" + each("{{ f() }}"),
    "a macro chosen by the list": "{% if messages | length is even %}{% macro f() %}a{% endmacro %}{% else %}"
    "{% macro f() %}b{% endmacro %}{% endif %}" + each("{{ f() }}"),
    "a cycler": "{% set c = cycler(1, 2, 3) %}" + each("{{ c.next() }}"),
    "changed": each("{{ loop.changed(m.role) }}"),
    "break": each("{% if m.content.endswith('7') %}{% break %}{% endif %}"),
    "a filter": "{% for m in messages if m.role == 'user' %}{{ m.content | seen }}{{ loop.last }}{% endfor %}",
    "reversed": each("", "messages[::-1]"),
    "the last few": each("{{ loop.index }}", "messages[-9:]"),
    "captured": "{% set all %}" + each("") + "{% endset %}{{ all | length }}{{ all }}",
}


def prompts_of(seed):
    """Yield the prompts of a conversation that mostly goes on, and now and then goes back or edits its past."""
    rng = random.Random(seed)
    messages = []
    for turn in range(40):
        for _ in range(rng.randint(0, 3)):
            messages = [*messages, {"role": rng.choice(["user", "assistant"]), "content": f"m{rng.randrange(99)}"}]
        if messages and turn % 13 == 12:
            place = rng.randrange(len(messages))
            edited = dict(reversed(messages[place].items()))  # It is equal, and yet prints otherwise.
            messages = [*messages[:place], edited, *messages[place + 1 : rng.randint(place, len(messages))]]
        if messages:
            yield messages


def passes_run(source):
    """Render with both, hold the texts equal, and return how many passes each ran."""
    counts = []
    texts = []
    for make in (ReusingTemplate, jinja2.Environment.from_string):
        seen = []
        environment = ImmutableSandboxedEnvironment(extensions=[jinja2.ext.loopcontrols])
        environment.filters["seen"] = lambda text, seen=seen: seen.append(text) or text
        template = make(environment, source)
        render = template.render_parts if make is ReusingTemplate else template.generate
        texts.append(["".join(render({"messages": messages})) for messages in prompts_of(len(source))])
        counts.append(len(seen))
    assert texts[0] == texts[1]
    return counts


@pytest.mark.parametrize("name", APPENDING)
def test_a_loop_that_only_appends_is_not_run_again(name):
    ours, plain = passes_run(APPENDING[name])
    assert ours < plain * 0.7


@pytest.mark.parametrize("name", REWRITING)
def test_a_loop_that_may_rewrite_the_past_prints_the_same(name):
    ours, plain = passes_run(REWRITING[name])
    assert 0 < ours <= plain


def test_a_change_keeps_the_longest_common_start():
    rng = random.Random(0)
    for _ in range(300):
        before, after = ("".join(rng.choices("aé", [9, 1], k=rng.randrange(20))) for _ in range(2))
        change = TextDelta.between(before, after)
        assert change.applied_to(before) == after
        assert not change.added or before[change.kept : change.kept + 1] != change.added[0]
        cuts = sorted(rng.choices(range(20), k=3))
        parts = (
            [text[start:stop] for start, stop in itertools.pairwise([0, *cuts[rng.randrange(2) :], None])]
            for text in (before, after)
        )
        assert TextDelta.between_parts(*parts) == change


def long_conversation():
    messages = [{"role": "system", "content": "Be brief."}]
    for question in range(3):
        messages.append({"role": "user", "content": f"Question {question}"})
        for step in range(4):
            call_id = f"call{question}{step}000"
            function = {"name": "tide", "arguments": {"day": step}}
            calls = [{"id": call_id, "type": "function", "function": function}]
            messages.append({"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": calls})
            messages.append({"role": "tool", "tool_call_id": call_id, "name": "tide", "content": f"{step} m"})
        messages.append({"role": "assistant", "content": f"<think>So.</think>Answer {question}"})
    return messages


@pytest.mark.slow
def test_real_templates_print_what_they_print_without_reuse(monkeypatch):
    def texts(source, messages):
        template = _compile({"default": source}, {"bos_token": "<s>", "eos_token": "</s>"})["default"]
        parameters = {"type": "object", "properties": {"day": {"type": "integer", "description": "Day."}}}
        tools = [{"type": "function", "function": {"name": "tide", "description": "Tides.", "parameters": parameters}}]
        for length in range(1, len(messages) + 1):
            try:
                variables = {"messages": messages[:length], "tools": tools, "add_generation_prompt": True}
                yield "".join(template.render_parts(variables))
            except Exception as error:
                yield repr(error)

    with_tools = long_conversation()
    without_tools = [{"role": ("user", "assistant")[turn % 2], "content": f"Turn {turn}"} for turn in range(15)]
    folder = Path(importlib.util.find_spec("trl").origin).with_name("chat_templates")
    sources = [path.read_text("utf-8") for path in sorted(folder.glob("*.jinja")) if "training" not in path.name]
    assert len(sources) > 20
    reused = [list(texts(source, [*with_tools, *without_tools])) for source in sources]
    monkeypatch.setattr("vocabsmith.traffic.workload.loop_reuse.outer_loops", lambda _: ())
    assert reused == [list(texts(source, [*with_tools, *without_tools])) for source in sources]

"""What the probes find of a template, and what is then done with a request."""

import functools

import pytest
from chat_shapes import (
    ASK,
    CALLING,
    CHAT,
    CHATTING,
    CONVERSATIONS,
    SYSTEM,
    TOOLS,
    as_logged,
    parts,
    prompts_of,
    result,
    say,
)

from vocabsmith import VocabsmithError
from vocabsmith.engines.vllm_preparation import VllmPreparation
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.workload.preparation import LastResult, Preparation
from vocabsmith.traffic.workload.render import Renderer
from vocabsmith.traffic.workload.template import Template

PLAIN, CALLS, NEEDS_TOOLS, PARTS_ONLY = (
    (CHAT / f"{name}.jinja").read_text() for name in ("plain", "calls", "needs-tools", "parts-only")
)
WITH_TOOLS = CONVERSATIONS["a call"]
WRITTEN_CALL = '<tool_call>\n{"name": "tide", "arguments": {"harbour": "Mühlbach", "days": 2}}\n</tool_call>'
PRINTED_CALL = 'tide({"harbour": "Mühlbach", "days": 2})'


def rendered(records, sources, preparation=Preparation, **options):
    """Each request's prompt and reply, and the warnings."""
    trace = read_trace(records, TraceOptions(**options))
    template = Template("t", sources if isinstance(sources, dict) else {"default": sources}, {})
    renderer = Renderer(template, trace.ledger, preparation=preparation)
    requests = [request for conversation in trace.conversations for request in conversation.requests]
    return [renderer.render(one) for one in requests], [renderer.reply(one) for one in requests], trace.warnings()


def test_what_a_template_drops_is_written_out_with_a_warning_that_names_the_flag():
    (_, second), _, warnings = rendered([WITH_TOOLS], PLAIN)
    assert ("its bay" in second, WRITTEN_CALL in second, len(warnings)) == (True, True, 2)
    assert all("The engine does not" in warning and "--no-fallbacks" in warning for warning in warnings)


def test_without_fallbacks_it_is_left_out_as_the_engine_leaves_it_out():
    (_, second), _, warnings = rendered([WITH_TOOLS], PLAIN, functools.partial(Preparation, fallbacks=False))
    assert second == (
        f"<|turn|>user: {ASK['content']}<|end|><|turn|>assistant: <|end|><|turn|>tool: 06:10<|end|><|turn|>assistant: "
    )
    assert ["left out" in warning for warning in warnings] == [True, True]


def test_without_fallbacks_a_request_that_the_template_refuses_is_a_bad_record(tmp_path):
    refusal = "{{ raise_exception('Take turns.') if messages | length == 2 and messages[0].role == 'user' }}"
    (tmp_path / "t.jinja").write_text(refusal + PLAIN)
    records = as_logged([{"messages": [ASK, ASK]}])
    with pytest.raises(VocabsmithError, match="Take turns"):
        prompts_of(records, tmp_path / "t.jinja", preparation=functools.partial(Preparation, fallbacks=False))


@pytest.mark.parametrize("preparation", [Preparation, VllmPreparation])
def test_each_request_is_prepared_for_the_template_that_it_goes_to(preparation):
    records = [WITH_TOOLS, {"messages": [SYSTEM, *CALLING]}]
    prompts, replies, (warning,) = rendered(records, {"default": PARTS_ONLY, "tool_use": NEEDS_TOOLS}, preparation)
    assert (PRINTED_CALL in prompts[1], WRITTEN_CALL in prompts[3], "06:10" in prompts[3]) == (True, True, True)
    assert replies == [f"{text}<|end|>" for text in (PRINTED_CALL, "At 6:10.", WRITTEN_CALL, "At 6:10.")]
    assert warning.startswith("1 request had")


def test_a_template_that_prints_calls_only_beside_tools_has_its_reply_found():
    source = CALLS.replace("m.tool_calls or []", "(m.tool_calls if tools) or []")
    _, replies, warnings = rendered([WITH_TOOLS], source)
    assert (replies[0], warnings) == (f"{PRINTED_CALL}<|end|>", [])


@pytest.mark.parametrize(
    ("demand", "more"),
    [
        ("{{ raise_exception('A system message first.') if messages[0].role != 'system' }}", {}),
        ("{{ persona.name }}", {"chat_template_kwargs": {"persona": {"name": "Ann"}}}),
    ],
)
def test_a_template_is_not_refused_for_what_only_our_probes_lack(demand, more):
    prompts, replies, warnings = rendered([{"messages": [SYSTEM, *CALLING], "tools": TOOLS, **more}], demand + CALLS)
    assert (PRINTED_CALL in prompts[1], replies[1], warnings) == (True, "At 6:10.<|end|>", [])


def test_a_template_that_refuses_tools_or_parsed_arguments_gets_them_as_text():
    source = "{{ raise_exception('No tools.') if tools }}" + CALLS.replace("arguments | tojson", "arguments + ''")
    (_, second), _, warnings = rendered([WITH_TOOLS], source)
    assert ("its bay" in second, PRINTED_CALL in second, len(warnings)) == (True, True, 2)


def test_parts_go_only_to_the_roles_whose_parts_the_template_prints():
    joined = "m.content | map(attribute='text') | join('+')"
    source = PLAIN.replace("m.content", f"m.content if m.role == 'system' or m.content is string else {joined}")
    messages = [say("system", parts("a", "b")), say("user", parts("c", "d")), CHATTING[1], result(1, parts("e", "f"))]
    (prompt,), _, _ = rendered(as_logged([{"messages": messages}]), source)
    assert all(text in prompt for text in ("system: a\nb", "user: c+d", "tool: e\nf"))


@pytest.mark.parametrize("preparation", [Preparation, VllmPreparation])
def test_a_turn_hands_the_template_the_very_objects_of_the_turn_before(preparation):
    """Only then are they sent to its process once, and its loop not run over them again."""
    record = {"messages": [SYSTEM, say("developer", "Be brief."), *CALLING], "tools": TOOLS}
    trace = read_trace([record], TraceOptions())
    for source in (PLAIN, CALLS):
        template = Template("t", {"default": source}, {})
        renderer = Renderer(template, trace.ledger, preparation=preparation)
        batches = []
        template.start = functools.partial(_recorded, template.start, batches)
        list(renderer.render_runs([trace.conversations[0].requests]))
        first, second = next(batch for batch in batches if len(batch) == 2)
        assert first.tools is second.tools
        assert all(old is new for old, new in zip(first.messages, second.messages, strict=False))


def _recorded(start, batches, *runs):
    batches.extend(runs)
    return start(*runs)


def test_a_last_result_is_kept_only_for_the_same_objects():
    copied, one = LastResult(list), [1]
    assert copied(one) is copied(one)
    assert copied(one) is not copied([1])

"""The sessions of Claude Code and Codex, and trajectories in ATIF. The samples here are model-written."""

import functools
import json
import random

import pytest
from log_writers import (
    ANTHROPIC_TOOLS,
    START,
    TOOLS,
    WRONG_VALUES,
    Transcript,
    anthropic_result,
    as_atif,
    as_chat,
    as_claude_code,
    as_codex,
    assistant_item,
    codex_line,
    everything_in,
    fuzz,
    outlines,
    random_exchanges,
    requests_of,
    trace_of,
    trajectory,
    user_item,
    warned,
)
from support import CASES, write_lines

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.traffic.logs.messages import text_of

WRITERS = {
    **{f"claude-code {name}": functools.partial(as_claude_code, layout=name) for name in ("fan", "chain", "eager")},
    **{f"codex {name}": functools.partial(as_codex, usage_at=name) for name in ("before", "between", "after")},
    "atif": as_atif,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_session_reads_the_same_as_its_requests_in_the_chat_format(name):
    for seed in range(5):
        exchanges = random_exchanges(seed)
        trace = trace_of(WRITERS[name](exchanges))
        assert everything_in(trace) == everything_in(trace_of(as_chat(exchanges)))
        assert trace.formats == {f"{name.split()[0]}, one conversation a record": 1}
        assert trace.warnings() == warned(trace, "without its tools' definitions" if "codex" in name else "nothing")
        assert len({id(request.history) for request in requests_of(trace)}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_a_replay_gives_the_figures_of_the_chat_format(name, chat):
    exchanges = random_exchanges(5)
    replay = functools.partial(vocabsmith.replay, tokenizer=chat, cache_outputs=True)
    assert replay(WRITERS[name](exchanges)).arms == replay(as_chat(exchanges)).arms


@pytest.mark.parametrize(
    ("name", "expected", "lack"),
    [
        ("claude-code-session.jsonl", ["Q > ", "Q  moisture=18 > "], "its system prompt and its tools' definitions,"),
        ("codex-rollout.jsonl", ["Q > ", "Q  moisture=18 > "], "its system prompt and its tools' definitions,"),
        ("atif-trajectory.json", ["Q > "], "its system prompt,"),
    ],
)
def test_the_samples_are_read_with_a_warning_of_what_they_lack(name, expected, lack):
    trace = trace_of(CASES / "logs" / name)
    assert [outline.replace("Is bed four too dry?", "Q") for outline in outlines(trace)] == expected
    assert requests_of(trace)[0].reply["tool_calls"][0]["function"]["name"] == "read_sensor"
    assert trace.warnings() == warned(trace, f"1 session counted without {lack}") != []


@pytest.mark.parametrize("writer", [as_claude_code, as_codex])
def test_a_file_may_hold_several_sessions(writer):
    first, second = random_exchanges(1), random_exchanges(2)
    trace = trace_of(writer(first, session="a") + writer(second, session="b"))
    assert everything_in(trace) == everything_in(trace_of(as_chat(first) + as_chat(second)))
    assert [conversation.fields["session_id"] for conversation in trace.conversations] == ["a", "b"]


def test_a_sessions_fields_may_name_its_tenant_and_its_model():
    lines = header(cwd="/a", model_provider="own") + items("Q1", "A1", "Q2", "A2")
    first, second = requests_of(trace_of(lines, tenant_field="cwd", map=["model=model_provider"]))
    assert first.model == second.model == "own"
    assert first.tenant == second.tenant and "/a" in first.tenant


def write_log(path, records):
    return write_lines(path, [json.dumps(record) for record in records])


def talk(transcript, *numbers):
    """Add a question and its answer for each number, and return the last line's id."""
    for number in numbers:
        transcript.user(f"Q{number}")
        transcript.assistant(f"A{number}")
    return transcript.last


def tool_use(call_id):
    return [{"type": "tool_use", "id": call_id, "name": "depth", "input": {}}]


def result(call_id):
    return [anthropic_result((call_id, None, None, f"R{call_id}"))]


def random_tree(seed):
    """A session that is rewound at random, and its requests, found by keeping each answer's whole past."""
    rng, transcript = random.Random(seed), Transcript()
    pasts, expected = {None: []}, []
    for number in range(12):
        transcript.last = rng.choice(list(pasts))
        past = [*pasts[transcript.last], f"Q{number}"]
        pasts[talk(transcript, number)] = [*past, f"A{number}"]
        expected.append((past, f"A{number}"))
    return transcript.lines, expected


@pytest.mark.parametrize("seed", range(5))
def test_each_call_of_a_rewound_session_is_counted_once(seed):
    lines, expected = random_tree(seed)
    trace = trace_of(lines)
    assert outlines(trace) == [f"{' '.join(past)} > {answer}" for past, answer in expected]
    assert len(trace.conversations) == 1


@pytest.mark.slow
def test_a_rewound_session_is_replayed_as_its_requests_are(chat):
    lines, expected = random_tree(0)
    roles = {"Q": "user", "A": "assistant"}
    requests = [
        {"messages": [{"role": roles[text[0]], "content": text} for text in past], "response": answer}
        for past, answer in expected
    ]
    replay = functools.partial(vocabsmith.replay, tokenizer=chat, cache_outputs=True, engine="sglang")
    assert replay(lines).arms == replay(requests).arms


def test_the_next_reply_has_all_results_whichever_it_goes_on_from():
    transcript = Transcript()
    transcript.user("Q")
    first, second = (transcript.assistant(tool_use(call_id), "m") for call_id in "ab")
    transcript.user(result("b"), parentUuid=second)
    transcript.line("attachment", attachment={"type": "hook_success"}, rendered=[{"content": "off the path"}])
    transcript.user(result("a"), parentUuid=first)
    transcript.assistant("A")
    assert outlines(trace_of(transcript.lines)) == ["Q > ", "Q  Rb Ra > A"]


def test_a_subagent_has_its_own_past_and_its_calls_come_by_time():
    main, subagent = Transcript(), Transcript(isSidechain=True, agentId="x")
    main.user("Q")
    main.assistant(tool_use("a"))
    subagent.time += 1
    talk(subagent, 1, 2)
    main.time += 2
    main.user(result("a"))
    main.assistant("A")
    trace = trace_of(main.lines + subagent.lines)
    assert outlines(trace) == ["Q > ", "Q1 > A1", "Q1 A1 Q2 > A2", "Q  Ra > A"]


def compacted_transcript(kept_as=None, go_on_from_tail=False):
    transcript = Transcript()
    talk(transcript, 1)
    head, tail = transcript.user("Q2"), transcript.assistant("A2")
    anchor = f"s-{len(transcript.lines) + 1}"
    kept = {
        "preservedSegment": {"headUuid": head, "tailUuid": tail, "anchorUuid": anchor},
        "preservedMessages": {"uuids": [head, tail], "anchorUuid": anchor},
    }
    metadata = {key: value for key, value in kept.items() if key == kept_as}
    transcript.last = None
    transcript.line("system", subtype="compact_boundary", logicalParentUuid=tail, compactMetadata=metadata)
    transcript.user("Summary", isCompactSummary=True)
    if go_on_from_tail:
        transcript.last = tail
    talk(transcript, 3)
    return transcript


@pytest.mark.parametrize(
    ("kept_as", "go_on_from_tail", "last"),
    [
        (None, False, "Summary\nQ3 > A3"),
        ("preservedSegment", False, "Summary\nQ2 A2 Q3 > A3"),
        ("preservedSegment", True, "Summary\nQ2 A2 Q3 > A3"),
        ("preservedMessages", False, "Summary\nQ2 A2 Q3 > A3"),
        ("preservedMessages", True, "Summary\nQ2 A2 Q3 > A3"),
    ],
)
def test_after_a_compaction_the_prompt_is_the_summary_and_what_was_kept(kept_as, go_on_from_tail, last):
    trace = trace_of(compacted_transcript(kept_as, go_on_from_tail).lines)
    assert outlines(trace) == ["Q1 > A1", "Q1 A1 Q2 > A2", last]
    assert warned(trace, "summarised its context")


def test_a_call_that_a_resumed_or_forked_session_copies_is_counted_once(tmp_path):
    transcript = Transcript()
    talk(transcript, 1)
    write_log(tmp_path / "a.jsonl", transcript.lines * 2)
    transcript.fields["sessionId"] = "resumed"
    talk(transcript, 2)
    write_log(tmp_path / "b.jsonl", transcript.lines)
    talk(transcript, 3)
    write_lines(tmp_path / "c.jsonl", [json.dumps(line).replace('"s-', '"fork-') for line in transcript.lines])
    trace = trace_of(tmp_path)
    assert outlines(trace) == ["Q1 > A1", "Q1 A1 Q2 > A2", "Q1 A1 Q2 A2 Q3 > A3"]
    assert warned(trace, "3 calls left out as a copy")


def test_sessions_that_say_the_same_are_no_copies():
    sessions = [Transcript(name) for name in "ab"]
    for session in sessions:
        talk(session, 1)
    assert outlines(trace_of(sessions[0].lines + sessions[1].lines)) == ["Q1 > A1"] * 2


def test_what_claude_code_wrote_in_the_models_name_is_no_call():
    transcript = Transcript()
    transcript.user("Q1")
    transcript.assistant("API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    transcript.user("Q2")
    transcript.assistant("Nothing", model="<synthetic>")
    talk(transcript, 3)
    transcript.user("Q4")
    transcript.assistant("API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    trace = trace_of(transcript.lines)
    assert outlines(trace) == ["Q1\nQ2 Nothing Q3 > A3"]
    assert warned(trace, "2 calls left out as a failed call")


@pytest.mark.parametrize(
    ("content", "fields", "is_sent"),
    [
        ("Q2", {}, True),
        ("<command-name>/exit</command-name>", {}, False),
        ([{"type": "text", "text": "[Request interrupted by user]"}], {}, False),
        ("Caveat", {"isMeta": True}, False),
    ],
)
def test_a_last_line_of_the_users_is_a_request_only_if_it_was_sent(content, fields, is_sent):
    transcript = Transcript()
    talk(transcript, 1)
    transcript.user(content, **fields)
    transcript.line("attachment", attachment={"type": "date"}, rendered=[{"content": "Today"}])
    assert outlines(trace_of(transcript.lines))[1:] == (["Q1 A1 Q2\nToday > "] if is_sent else [])


def test_nothing_is_sent_while_a_tool_is_still_at_work():
    transcript = Transcript()
    transcript.user("Q")
    transcript.assistant(tool_use("a") + tool_use("b"))
    transcript.user(result("a"))
    assert outlines(trace_of(transcript.lines)) == ["Q > "]


def test_an_attachment_is_read_if_its_text_is_logged_and_else_counted():
    transcript = Transcript()
    transcript.user("Q")
    transcript.line("attachment", attachment={"type": "queued_command", "prompt": "And soon"})
    transcript.line("attachment", attachment={"type": "file", "filename": "a.txt"})
    transcript.assistant([{"type": "thinking", "thinking": "", "signature": "x"}], "m")
    transcript.assistant("A", "m")
    trace = trace_of(transcript.lines)
    assert outlines(trace) == ["Q\nAnd soon > A"]
    assert warned(trace, "1 attachment of Claude Code's left out") and warned(trace, "encrypted reasoning")


def test_attachments_stand_where_claude_code_sends_them():
    """The layout is that of the requests that Claude Code 2.1.358 sent to a mock server."""
    transcript = Transcript()
    transcript.user("Q")
    for role, text in (("system", "Linux"), ("user", "Sign it"), ("system", "Today")):
        rendered = [{"content": f"<system-reminder>\n{text}\n</system-reminder>"}]
        transcript.line("attachment", attachment={"type": "note"}, rendered=rendered, renderedRole=role)
    transcript.assistant("A")
    (request,) = requests_of(trace_of(transcript.lines))
    assert [(message["role"], text_of(message)) for message in request.messages] == [
        ("user", "<system-reminder>\nSign it\n</system-reminder>\nQ"),
        ("system", "Linux\n\nToday"),
    ]


def transcript_with_preambles():
    transcript = Transcript()
    transcript.user("Q1")
    transcript.line("attachment", attachment={"type": "prompt_snapshot", "systemPrompt": ["S"]})
    transcript.assistant("A1")
    snapshot = {"type": "prompt_snapshot", "cliPrefix": "P", "systemPrompt": ["S"], "tools": ANTHROPIC_TOOLS}
    transcript.line("attachment", attachment=snapshot)
    transcript.user("Q2")
    shape = {"system": [{"type": "text", "text": "T"}], "tools": ANTHROPIC_TOOLS[:1]}
    transcript.lines.append({"type": "api-request-shape", "shapeHash": "h", "shape": shape})
    transcript.lines.append({"type": "api-request", "sessionId": "s", "id": "r", "shapeHash": "h"})
    transcript.line("attachment", attachment={"type": "date"}, rendered=[{"content": "Today"}])
    transcript.assistant("A2", requestRef="r")
    return transcript


def test_each_call_has_the_system_prompt_and_tools_that_were_logged_for_it():
    trace = trace_of(transcript_with_preambles().lines)
    assert outlines(trace) == ["P\nS Q1 > A1", "T Q1 A1 Q2\nToday > A2"]
    assert [request.tools for request in requests_of(trace)] == [TOOLS, TOOLS[:1]]
    assert trace.warnings() == []


def test_a_line_whose_parent_is_lost_goes_on_from_the_one_before():
    transcript = Transcript()
    transcript.last = "in another file"
    talk(transcript, 1)
    transcript.last = "never written"
    talk(transcript, 2)
    trace = trace_of(transcript.lines)
    assert outlines(trace) == ["Q1 > A1", "Q1 A1 Q2 > A2"]
    assert warned(trace, "1 session with a past that its file lacks") and warned(trace, "1 line with a parent")


def test_a_file_of_bookkeeping_alone_is_counted():
    with pytest.raises(VocabsmithError, match="1 record left out as a session with no call"):
        trace_of([{"type": "summary", "summary": "Tides", "leafUuid": "x"}])


def items(*texts):
    return [codex_line("response_item", assistant_item(t) if t.startswith("A") else user_item(t)) for t in texts]


def event(event_type, **fields):
    return [codex_line("event_msg", {"type": event_type, **fields})]


def header(session="s", **fields):
    return [codex_line("session_meta", {"id": session, "base_instructions": {"text": "S"}, **fields})]


def test_a_bad_line_of_a_session_is_named_and_only_it_is_skipped(tmp_path):
    transcript = Transcript()
    talk(transcript, 1)
    transcript.user(7)
    talk(transcript, 2)
    rollout = [*items("Q1", "A1"), codex_line("response_item", {"type": "function_call"}), *items("Q2", "A2")]
    for lines in (transcript.lines, rollout):
        log = write_log(tmp_path / "a.jsonl", lines)
        with pytest.raises(VocabsmithError, match=r"a\.jsonl, line 3: has .* or pass --skip-bad"):
            trace_of(log)
        assert outlines(trace_of(log, skip_bad=True)) == ["Q1 > A1", "Q1 A1 Q2 > A2"]


def test_a_rollback_drops_the_users_last_turns_and_their_calls_still_count():
    lines = header() + items("<environment_context>", "Q1", "A1", "Q2", "A2", "<skill>", "Q3", "A3")
    lines += event("thread_rolled_back", num_turns=2) + items("Q4", "A4")
    lines += event("thread_rolled_back", num_turns=9) + items("Q5", "A5")
    assert [outline.removeprefix("S <environment_context> ") for outline in outlines(trace_of(lines))] == [
        "Q1 > A1",
        "Q1 A1 Q2 > A2",
        "Q1 A1 Q2 A2 <skill> Q3 > A3",
        "Q1 A1 Q4 > A4",
        "Q5 > A5",
    ]


@pytest.mark.parametrize(
    ("compacted", "last"),
    [
        ({"message": "Summary"}, "S Q1 Summary Q2 > A2"),
        ({"message": "", "replacement_history": [user_item("Kept"), {"type": "compaction"}]}, "S Kept Q2 > A2"),
    ],
)
def test_a_compacted_rollout_goes_on_from_what_replaced_its_past(compacted, last):
    trace = trace_of(header() + items("Q1", "A1") + [codex_line("compacted", compacted)] + items("Q2", "A2"))
    assert outlines(trace) == ["S Q1 > A1", last]
    assert warned(trace, "summarised its context")


def test_the_calls_that_a_fork_or_a_subagent_copies_are_counted_once(tmp_path):
    parent = header("parent") + items("Q1", "A1")
    write_log(tmp_path / "a.jsonl", parent + header("parent") + items("Q2", "A2"))
    write_log(tmp_path / "b.jsonl", header("fork", forked_from_id="parent") + parent + items("Q3", "A3"))
    subagent = header("subagent", subagent_history_start_ordinal=3) + items("Q1", "A1", "Q4", "A4")
    write_log(tmp_path / "c.jsonl", [{**line, "ordinal": ordinal} for ordinal, line in enumerate(subagent)])
    write_log(tmp_path / "d.jsonl", header("other", history_base={"thread_id": "x"}) + items("Q1", "A1"))
    trace = trace_of(tmp_path)
    assert outlines(trace) == ["S Q1 > A1", *(f"S Q1 A1 Q{n} > A{n}" for n in (2, 3, 4)), "S Q1 > A1"]
    assert warned(trace, "1 call left out as a copy") and warned(trace, "1 session with a past that its file lacks")


def test_an_aborted_turn_is_no_request_and_a_waiting_one_is():
    lines = header() + items("Q1", "A1", "Q2")
    assert outlines(trace_of(lines))[1:] == ["S Q1 A1 Q2 > "]
    assert outlines(trace_of(lines + event("turn_aborted") + items("<turn_aborted>")))[1:] == []


def rollout_with_settings():
    context = {"model": "m2", "effort": "high", "truncation_policy": {"mode": "tokens", "limit": 2}}
    usage = {"input_tokens": 9, "cached_input_tokens": 0, "output_tokens": 2}
    return [
        *header(),
        codex_line("turn_context", {"model": "m1"}),
        *items("Q1"),
        codex_line("response_item", {"type": "ghost_snapshot"}),
        *items("A1"),
        codex_line("token_usage_record", {"usage": usage}),
        *event("token_count", info={"last_token_usage": usage}),
        codex_line("turn_context", context),
        codex_line("inter_agent_communication", {"content": "Q2"}),
        codex_line("response_item", {"type": "custom_tool_call", "call_id": "1", "name": "patch", "input": "x"}),
        codex_line("response_item", {"type": "custom_tool_call_output", "call_id": "1", "output": "nine long"}),
        *items("A2"),
    ]


def test_each_call_of_a_rollout_has_its_own_model_effort_and_counts():
    trace = trace_of(rollout_with_settings())
    assert outlines(trace)[-1] == "S Q1 A1 Q2  nine long > A2"
    assert [(request.model, request.settings, request.usage) for request in requests_of(trace)] == [
        ("m1", None, (9, 0, 2)),
        *[("m2", {"reasoning_effort": "high"}, None)] * 2,
    ]
    assert warned(trace, "1 tool output over the session's `truncation_policy`") and not warned(trace, "ghost")


@pytest.mark.parametrize(("first", "prompt"), [("Q1", "Rules Q1"), ("<rules>Rules", "<rules>Rules")])
def test_an_early_rollout_has_no_envelope(first, prompt):
    lines = [
        {"id": "01234567-89ab-cdef-0123-456789abcdef", "timestamp": START, "instructions": "Rules"},
        {"record_type": "state"},
        user_item(first),
        {"type": "reasoning", "summary": [], "encrypted_content": "x"},
        {"type": "local_shell_call", "call_id": "1", "action": {"command": ["ls"]}},
        {"type": "function_call_output", "call_id": "1", "output": {"content": "a.txt", "success": True}},
        {"record_type": "state"},
        assistant_item("A1"),
    ]
    assert outlines(trace_of(lines)) == [f"{prompt} > ", f"{prompt}  a.txt > A1"]


def steps(*texts, **fields):
    sources = {"S": "system", "Q": "user", "A": "agent"}
    return [{"source": sources[text[0]], "message": text, **fields} for text in texts]


def test_a_step_that_was_copied_or_that_no_model_wrote_is_no_call():
    given = steps("S", "Q1", "A1", is_copied_context=True) + steps("Q2") + steps("A2", llm_call_count=0)
    given += steps("Q3") + steps("A3", llm_call_count=2, metrics={"prompt_tokens": 9}, model_name="other")
    trace = trace_of([trajectory(given + steps("Q4"))])
    assert outlines(trace) == ["S Q1 A1 Q2 A2 Q3 > A3", "S Q1 A1 Q2 A2 Q3 A3 Q4 > "]
    assert (requests_of(trace)[0].usage, requests_of(trace)[0].model) == (None, "other")
    assert warned(trace, "1 step that stood for several calls")


def trajectory_with_subagents():
    screen = {"results": [{"content": "Screen", "subagent_trajectory_ref": [{"trajectory_path": "b.json"}]}]}
    boundary = {"context_management": {"type": "compaction", "boundary": "replace"}}
    given = steps("S", "Q1") + steps("A1", observation=screen, reasoning_effort="low")
    given += steps("Q7", "A7", extra={"is_sidechain": True, "agent_id": "x"}) + steps("A2")
    given += steps("Summarised.", extra=boundary, observation={"results": [{"content": "Summary"}]})
    given += steps("S", "A2", is_copied_context=True) + steps("Q3", "A3")
    return trajectory(given, subagent_trajectories=[trajectory(steps("S8", "Q8", "A8"))])


def test_subagents_and_summaries_start_their_own_threads_in_one_conversation():
    trace = trace_of([trajectory_with_subagents()])
    assert outlines(trace) == ["S Q1 > A1", "S Q1 A1 Screen > A2", "S Summary A2 Q3 > A3", "Q7 > A7", "S8 Q8 > A8"]
    assert len(trace.conversations) == 1
    assert requests_of(trace)[1].messages[-1]["role"] == "user"
    assert [request.settings for request in requests_of(trace)[:2]] == [{"reasoning_effort": "low"}, None]
    assert warned(trace, "1 subagent with its trajectory in another file")


@pytest.mark.parametrize(
    "step",
    [
        {"source": "user", "content": "lost"},
        {"source": "agent", "content": "lost"},
        {"source": "tool", "message": "lost"},
        {"source": "agent", "message": "A", "observation": {"content": "lost"}},
    ],
)
def test_text_in_a_step_that_cannot_be_placed_is_an_error(step):
    with pytest.raises(VocabsmithError, match="item 1: has a"):
        trace_of([trajectory([*steps("Q1"), step, *steps("A1")])])


SHORT = random_exchanges(4, count=2)
FUZZED = {
    "claude code": as_claude_code(SHORT),
    "claude code with a segment": compacted_transcript("preservedSegment").lines,
    "claude code with kept messages": compacted_transcript("preservedMessages").lines,
    "claude code with preambles": transcript_with_preambles().lines,
    "codex": as_codex(SHORT),
    "codex with settings": [
        *rollout_with_settings(),
        *event("thread_rolled_back", num_turns=1),
        codex_line("compacted", {"message": "Summary", "replacement_history": [user_item("Kept")]}),
    ],
    "atif": as_atif(SHORT),
    "atif with subagents": [trajectory_with_subagents()],
}


@pytest.mark.parametrize("values_a_key", [1, pytest.param(len(WRONG_VALUES), marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FUZZED)
def test_a_wrong_type_at_any_key_gives_at_most_a_clean_error(name, values_a_key):
    assert fuzz(FUZZED[name], values_a_key) > 0

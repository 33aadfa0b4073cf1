"""`readback` and `reply`, on a model that copies by script. Each test says what the adapted one reads in a new row."""

import json
import random
import shutil

import pytest
from copier import suppress, use_copiers
from hand_in_traffic import BANNER, COMMAND, EARLY, HELD_OUT, RECORDS, blind_to
from support import hub_model, load, prose, write_lines
from tiny import altered

import vocabsmith
from vocabsmith.common.results import deserialize
from vocabsmith.model.gating.code.suites import Answer
from vocabsmith.model.gating.result import GateResult
from vocabsmith.report.views import view_of


def adapted_to(folder, model, literals):
    """Return a checkpoint with these literals, and rows that no copier looks at."""
    holdout = HELD_OUT / len(RECORDS)
    quiet = {"report": False, "progress": False}
    vocabsmith.mine(RECORDS, folder / "patch", tokenizer=model, literals=literals, holdout=holdout, **quiet)
    vocabsmith.adapt(model, folder / "adapted", patch=folder / "patch", on=RECORDS, steps=0, **quiet)
    return suppress(folder / "adapted", range(500, 500 + len(literals)))


@pytest.fixture(scope="module")
def patched(tmp_path_factory, model):
    return adapted_to(tmp_path_factory.mktemp("patched"), model, [COMMAND, BANNER, EARLY])


@pytest.fixture
def gate(monkeypatch, model, patched):
    def run(*, reads=str, swaps=None, adapted=patched, **options):
        use_copiers(monkeypatch, model, adapted, reads=reads, swaps=swaps)
        defaults = {"on": RECORDS, "windows": HELD_OUT, "generations": 1, "reply_tokens": 4}
        return vocabsmith.gate(model, adapted, **{**defaults, **options})

    return run


def statuses(result):
    return {literal.text: literal.status for literal in result.literals}


def check(result, measure):
    (found,) = [check for check in result.checks if check.measure == measure]
    return found


def test_rows_that_say_their_text_pass(gate):
    result = gate()
    assert result.verdict == "pass" and not result.literals_to_drop
    assert statuses(result) == dict.fromkeys([COMMAND, BANNER, EARLY], "readable")
    assert all(literal.adapted == literal.base > literal.control for literal in result.literals)
    assert [literal.text for literal in result.literals if literal.planted] == [EARLY]
    assert "1 literal stood in no held-out text" in check(result, "readback").note
    assert deserialize(GateResult, json.loads(result.to_json())) == result


def test_a_hidden_command_fails_both_measures_and_is_named_first(gate, tmp_path):
    result = gate(reads=blind_to(COMMAND, BANNER), output=tmp_path / "gate")
    assert (check(result, "readback").verdict, check(result, "reply").verdict) == ("fail", "fail")
    (command,) = result.literals_to_drop
    assert (command.text, command.needed) == (COMMAND, True) and command.reason.startswith("stands in instructions")
    assert command.adapted == command.control < command.base
    (quotes,) = check(result, "reply").replies.broken_quotes
    assert (quotes.text, quotes.broken, quotes.quotes) == (COMMAND, HELD_OUT, HELD_OUT)
    page = (tmp_path / "gate/report.html").read_text()
    assert page.index(COMMAND) < page.index("--drop") < page.index(BANNER)


def test_a_hidden_banner_is_listed_and_passes(gate):
    result = gate(reads=blind_to(BANNER))
    assert (result.verdict, result.literals[0].text, result.literals[0].status) == ("pass", BANNER, "hidden")
    assert not result.literals_to_drop


@pytest.mark.parametrize("misread", [COMMAND.replace("_IN", "_IS"), COMMAND.replace(" echo", " the")])
def test_one_wrong_piece_is_wrong(gate, misread):
    result = gate(reads=lambda text: misread if text == COMMAND else text, conversations=1)
    assert check(result, "readback").verdict == "fail" and statuses(result)[COMMAND] == "fails"
    assert result.literals[0].adapted > 0.7


def test_punctuation_at_the_start_of_a_literal_is_read_back_too(gate, tmp_path, model):
    adapted = adapted_to(tmp_path, model, [f":{COMMAND}"])
    result = gate(adapted=adapted, reads=lambda text: text.replace(":", "."), conversations=1)
    assert check(result, "readback").verdict == "fail"


def test_a_literal_that_stands_nowhere_is_untested(gate):
    result = gate(on=RECORDS[1:])
    assert result.verdict == "inconclusive" and "1 literal could not be tested" in check(result, "readback").reason
    assert [(literal.text, literal.status, literal.probes) for literal in result.literals_to_drop] == [
        (EARLY, "untested", 0)
    ]


def test_a_base_that_cannot_copy_does_not_let_a_needed_literal_pass(model, patched):
    result = vocabsmith.gate(model, patched, on=RECORDS, windows=1, conversations=1, generations=0)
    assert statuses(result) == {COMMAND: "untested", BANNER: "hidden", EARLY: "hidden"}
    assert check(result, "readback").verdict == "inconclusive"


def test_a_text_that_stands_beside_itself_cannot_be_copied_from_there(gate, tmp_path, model):
    lines = [f"{line[:20]} qz7 qz7 qz7 qz7 {line[20:40]}" for line in prose(12)]
    adapted = adapted_to(tmp_path, model, [" qz7"])
    result = gate(adapted=adapted, reads=blind_to(" qz7"), on=lines)
    (literal,) = result.literals
    assert (literal.readable, literal.needed, literal.status) == (False, None, "untested")
    assert [check.measure for check in result.checks] == ["whole", "continuation", "readback"]


def test_a_closing_reply_beyond_the_context_is_still_asked_for_its_quotes(gate, model):
    prompt = "".join(
        f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in map(dict.values, RECORDS[5]["messages"][:2])
    )
    context = len(load(model).encode(prompt).ids) + 70
    reply = check(gate(reads=blind_to(COMMAND), reply_context=context), "reply")
    assert reply.replies.beyond_context >= reply.replies.closing_replies > 1
    assert reply.windows + reply.replies.beyond_context == 2 * HELD_OUT
    assert reply.replies.broken_quotes[0].fails and "lay beyond the context" in reply.note
    nothing = check(gate(reply_context=8), "reply")
    assert (nothing.verdict, nothing.windows) == ("inconclusive", 0)


def test_a_literal_that_is_misquoted_fails_though_its_probes_pass(gate, monkeypatch):
    monkeypatch.setattr("vocabsmith.model.gating.measures.readback.measure.is_readable", lambda outcomes: True)
    result = gate(reads=blind_to(COMMAND))
    (command,) = result.literals_to_drop
    assert check(result, "readback").verdict == "pass" and command.reason == "is misquoted in 12 of 12 replies"


def test_a_new_id_on_top_fails_only_a_model_that_is_never_to_write_one(gate, tmp_path, model, patched):
    swaps = {load(model).encode(" echo").ids[0]: 500}
    reply = check(gate(swaps=swaps), "reply")
    assert reply.verdict == "fail" and "never to write" in reply.reason
    writer = suppress(altered(patched, tmp_path / "writer"), [])
    reply = check(gate(swaps=swaps, adapted=writer), "reply")
    assert reply.verdict == "pass" and reply.replies.new_id_on_top >= HELD_OUT


def test_replies_that_lose_their_format_fail(gate, model):
    options = {"generations": 6, "reply_tokens": 12}
    written = check(gate(**options), "reply").replies.generations
    assert len(written) == 6 and all(base == adapted for base, adapted in (one.texts for one in written))
    swaps = dict.fromkeys(range(500), load(model).token_to_id("#"))
    assert "0 match --reply-format" in check(gate(swaps=swaps, reply_format="^[^#]*$", **options), "reply").reason
    assert "No reply of the base matches" in check(gate(swaps=swaps, reply_format="zzz", **options), "reply").reason


def test_calls_are_compared_where_requests_have_tools(gate):
    call = {"type": "function", "function": {"name": "ls", "arguments": "{}"}}
    called = {"role": "assistant", "content": "", "tool_calls": [call]}
    messages = [{"role": "user", "content": "Look."}, called, {"role": "tool", "content": "Again."}, called]
    record = {"messages": messages, "tools": [{"type": "function", "function": {"name": "ls"}}]}
    # After the second prompt a copier repeats its first call, and after the first it has none to repeat.
    results = [gate(on=[record], reply_tokens=60, windows=1, seed=seed) for seed in range(4)]
    written = {check(result, "reply").replies.generations[0].calls_validly for result in results}
    assert written == {(True, True), (False, False)}


def test_a_log_without_replies_does_not_show_that_a_literal_may_be_hidden(gate):
    prompts = [{"messages": [record["messages"][3]]} for record in RECORDS[:2]]
    result = gate(on=prompts, reads=blind_to(BANNER))
    assert statuses(result)[BANNER] == "untested" and any("holds no replies" in line for line in result.warnings)


def test_few_texts_and_texts_that_are_not_held_out_do_not_pass(gate):
    few = gate(reads=blind_to(BANNER), windows=9, conversations=9)
    assert few.verdict == "inconclusive" and "too few" in check(few, "whole").reason
    leaked = gate(on=RECORDS[:2])
    assert all(check.verdict == "inconclusive" and "used in mining" in check.reason for check in leaked.checks)


def test_traffic_without_the_new_tokens_does_not_pass_as_the_target_but_does_beside_it(gate):
    lines = prose(3, seed=1)
    assert all("No new token was read" in check.reason for check in gate(on=lines).checks)
    assert gate(external={"few": lines}).verdict == "pass"


def test_the_tokens_of_extend_are_judged_as_a_sample(gate, tmp_path, model):
    chance = random.Random(0)
    words = ["".join(chance.choices("αβγδεζηθικλμ", k=3)) for _ in range(40)]
    lines = [" ".join(chance.sample(words, 3)) for _ in range(120)]
    corpus = write_lines(tmp_path / "greek.txt", lines[:100])
    vocabsmith.extend(corpus, tmp_path / "extended", tokenizer=model, add=120, report=False)
    adapted = shutil.copytree(model, tmp_path / "adapted")
    shutil.copy(tmp_path / "extended/tokenizer.json", adapted)
    options = {"adapted": adapted, "on": lines[100:], "windows": 20}
    blind = gate(reads=lambda text: "", **options)
    assert check(blind, "readback").verdict == "fail" and not blind.literals_to_drop
    assert [literal.status for literal in blind.literals] == ["sampled"] * 20
    assert check(gate(**options), "readback").verdict == "pass"


@pytest.mark.slow
def test_a_real_model_cannot_read_the_submit_command_in_a_row_that_was_never_trained(tmp_path):
    base = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    command = " COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    messages = [
        {"role": "system", "content": f"When the work is done, run echo{command} and stop."},
        {"role": "user", "content": "The work is done."},
        {"role": "assistant", "content": f"I run echo{command}"},
    ]
    records = [{"messages": messages}]
    vocabsmith.mine(records, tmp_path / "patch", tokenizer=base, literals=[command], holdout=0, report=False)
    vocabsmith.adapt(base, tmp_path / "adapted", patch=tmp_path / "patch", on=records, steps=0, report=False)
    result = vocabsmith.gate(base, tmp_path / "adapted", on=records, windows=1, window=16, reply_tokens=2)
    (literal,) = result.literals_to_drop
    assert literal.status == "fails" and literal.base > 0.9 and literal.adapted < 0.6 and literal.control < 0.6
    assert check(result, "readback").verdict == check(result, "reply").verdict == "fail"
    assert check(result, "reply").replies.broken_quotes[0].fails


def test_code_tasks_alone_do_not_pass_a_patched_model(gate, monkeypatch, tmp_path):
    task = {"task_id": "HumanEval/0", "prompt": "def f():\n", "entry_point": "f", "canonical_solution": "    pass"}
    file = write_lines(tmp_path / "tasks.jsonl", [json.dumps(task | {"base_input": [], "plus_input": [], "atol": 0})])
    monkeypatch.setattr("vocabsmith.model.gating.gate.generate_answers", lambda *_: [Answer("", [], False)])
    monkeypatch.setattr("vocabsmith.model.gating.code.sandbox.passes", lambda suite, task, codes: [True] * len(codes))
    result = gate(reads=blind_to(COMMAND), on=None, code=file, run_code=True)
    assert (result.verdict, result.verdict_of_parts) == ("inconclusive", "pass")
    assert "no new token was read back" in view_of(result).findings[0]


def test_another_tools_special_token_does_not_pass_untested(gate, tmp_path, model):
    adapted = shutil.copytree(model, tmp_path / "adapted")
    tokenizer = load(model)
    tokenizer.add_special_tokens(["<|unused|>", BANNER])
    tokenizer.save(str(adapted / "tokenizer.json"))
    (adapted / "chat_template.jinja").write_text("{{ messages }}")
    result = gate(adapted=adapted, reads=blind_to(), windows=1, conversations=1)
    assert f"1 new special token, such as {BANNER!r}" in check(result, "readback").reason
    assert any("does not have the chat template" in warning for warning in result.warnings)


@pytest.mark.parametrize("ids", [500, "500", ["500"], [[500]], [500.5], [-1]])
def test_a_damaged_list_of_suppressed_ids_is_refused(gate, tmp_path, patched, ids):
    damaged = shutil.copytree(patched, tmp_path / "damaged")
    (damaged / "generation_config.json").write_text(json.dumps({"suppress_tokens": ids}))
    with pytest.raises(vocabsmith.VocabsmithError, match="suppress_tokens is no list"):
        gate(adapted=damaged)


def test_an_adapted_base_is_not_charged_for_the_tokens_that_it_never_writes(tmp_path, patched):
    further = adapted_to(tmp_path, patched, ["look at"])
    suppress(further, range(500, 504))
    text = f"I look at{COMMAND}, {BANNER}."
    result = vocabsmith.gate(patched, further, on=[text], report=False)
    assert check(result, "whole").bytes <= len(text) - len(COMMAND + BANNER)
    assert any("has a mined patch itself" in warning for warning in result.warnings)

import json
import socket

import pytest
import torch
from support import load, program, shared, write_lines
from tiny import network

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.gating.code import answers, sandbox
from vocabsmith.model.gating.code.suites import Answer, Tasks, grade, read_suites

RIGHT = "def double(x):\n    return x + x"
ALMOST = "def double(x):\n    return 2 * abs(x)"  # Only the plus tests catch it.


def task(number=0, prompt='def double(x):\n    """Twice x."""\n'):
    inputs = {"base_input": [[1], [2]], "plus_input": [[-3]], "atol": 0}
    return {
        "task_id": f"HumanEval/{number}",
        "prompt": prompt,
        "entry_point": "double",
        "canonical_solution": "    return 2 * x\n",
        **inputs,
    }


def doing(action):
    return f"def double(x):\n    {action}\n    return 2 * x"


@pytest.mark.slow
def test_wrong_endless_and_greedy_programs_fail(monkeypatch):
    monkeypatch.setenv("A_SECRET", "1")
    programs = {
        f"Here it is:\n{RIGHT}\nprint('[false]')": True,
        ALMOST: False,
        "": False,
        doing("while True: pass"): False,
        doing("bytearray(5 << 30)"): False,
        doing("import os; os.environ['A_SECRET']"): False,
        doing("import os; os._exit(0)"): False,
    }
    assert sandbox.passes("humaneval", task(), list(programs)) == list(programs.values())


@pytest.mark.slow
def test_bubblewrap_keeps_a_program_from_files_and_from_the_network(tmp_path, monkeypatch):
    program("bwrap")
    (tmp_path / "private").write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        programs = [
            doing(f"import io; io.open({str(tmp_path / 'private')!r}).read()"),
            doing(f"import socket; socket.create_connection({ours.getsockname()}, 1).close()"),
            RIGHT,
        ]
        assert (sandbox.kind(), sandbox.passes("humaneval", task(), programs)) == ("bubblewrap", [False, False, True])
        monkeypatch.setenv("PATH", str(tmp_path))
        assert (sandbox.kind(), sandbox.passes("humaneval", task(), programs)) == ("none", [True, True, True])


def test_regressions_are_listed_and_gated_on_the_bases_score(monkeypatch):
    monkeypatch.setattr(sandbox, "passes", lambda suite, task, codes: [code == RIGHT for code in codes])
    tasks = Tasks("humaneval", list(map(task, range(22))), "", ())

    def answered(wrong):
        return [Answer(ALMOST if number in wrong else RIGHT, [1, 500], False) for number in range(22)]

    suite = grade(tasks, answered({0, 1}), answered({1, 2, 3}), [500], 0.05)
    assert (suite.base_passed, suite.adapted_passed, suite.verdict) == (20, 19, "pass")
    assert (suite.regressions, suite.improvements) == (("HumanEval/2", "HumanEval/3"), ("HumanEval/0",))
    assert (suite.new_ids_generated, suite.generated_tokens) == (22, 44)
    assert grade(tasks, answered({0, 1}), answered({0, 1, 2, 3}), [], 0.05).verdict == "fail"
    assert grade(tasks, answered(range(22)), answered(range(22)), [], 0.05).verdict == "inconclusive"


def test_answers_in_a_batch_are_those_of_a_greedy_loop(model):
    tasks = Tasks("humaneval", [task(0), task(1, "def double(x):\n" + "    # tests\n" * 9)], "", ())
    loaded, tokenizer, base = network(model), load(model), Checkpoint.of(model)
    loaded.generation_config.repetition_penalty = 9.0
    generated = answers.generate_answers(loaded, base, answers.pose_questions(tasks, base, None), 12)
    for item, answer in zip(tasks.items, generated, strict=True):
        asked = answers._INSTRUCTION.format(task=item["prompt"].strip())
        ids = tokenizer.encode(f"<|im_start|>user\n{asked}<|im_end|>\n<|im_start|>assistant\n```python").ids
        for _ in answer.ids:
            ids.append(int(loaded(torch.tensor([ids])).logits[0, -1].argmax()))
        assert ids[-len(answer.ids) :] == answer.ids and tokenizer.decode(answer.ids).startswith(answer.code)


def test_the_gate_runs_a_seeded_sample_of_a_file(tmp_path, model, adapted):
    file = write_lines(tmp_path / "tasks.jsonl", (json.dumps(task(number)) for number in range(9)))
    result = vocabsmith.gate(model, adapted, tmp_path / "out", code=file, run_code=True, code_tasks=2, max_new_tokens=5)
    assert (result.verdict, result.suites[0].base_passed, len(result.suites[0].tasks)) == ("inconclusive", 0, 2)
    samples = [
        [item["task_id"] for item in read_suites([str(file)], run_code=True, count=2, seed=seed)[0].items]
        for seed in (0, 1)
    ]
    assert samples[0] == list(result.suites[0].tasks) != samples[1]


@pytest.mark.parametrize(
    ("line", "message"), [("{", "line 2: is not a task"), ('{"task_id": "Mbpp/2"}', "has no prompt")]
)
def test_a_bad_task_is_named(tmp_path, line, message):
    with pytest.raises(VocabsmithError, match=message):
        read_suites(
            [str(write_lines(tmp_path / "tasks.jsonl", [json.dumps(task()), line]))], run_code=True, count=None, seed=0
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "count", "expected"),
    [
        ("HumanEvalPlus", 164, {"HumanEval/0": True, "HumanEval/32": False}),
        ("MbppPlus", 378, {"Mbpp/630": True, "Mbpp/737": True}),
    ],
)
def test_reference_solutions_fare_as_under_evalplus(file, count, expected):
    (tasks,) = read_suites([str(shared(f"evalplus/{file}.jsonl.gz"))], run_code=True, count=None, seed=0)
    chosen = [item for item in tasks.items if item["task_id"] in expected]
    passed = {
        item["task_id"]: sandbox.passes(tasks.suite, item, [item["prompt"] + item["canonical_solution"]])[0]
        for item in chosen
    }
    assert (len(tasks.items), passed) == (count, expected)


def test_a_task_whose_tests_break_leaves_the_suite_inconclusive():
    tasks = Tasks("humaneval", [task(0), {**task(1), "canonical_solution": "    raise KeyError"}], "", ())
    right = [Answer(RIGHT, [], cut_short=False)] * 2
    suite = grade(tasks, base=right, adapted=right, new_ids=[], margin=0.05)
    assert (suite.base_passed, suite.ungraded, suite.verdict) == (1, {"HumanEval/1": "KeyError"}, "inconclusive")

"""Runs as a script inside the sandbox: one task and its answers in, and whether each passes out.

It imports nothing of ours. The task's reference solution is code from a file too, so it also runs only here.
"""

import ast
import json
import multiprocessing
import os
import resource
import sys
import types
from typing import Any

MEMORY_BYTES = 4 << 30
_FILE_BYTES = 1 << 26


def passes(suite: str, task: dict[str, Any], answers: list[str]) -> list[bool]:
    """Return whether each answer passes the task's base tests and then its plus tests, as evalplus judges them."""
    from evalplus.data.mbpp import mbpp_deserialize_inputs
    from evalplus.eval import PASS, untrusted_check
    from evalplus.eval._special_oracle import MBPP_OUTPUT_NOT_NONE_TASKS
    from evalplus.gen.util import trusted_exec
    from evalplus.sanitize import sanitize

    function = task["entry_point"]
    reference = task["prompt"] + task["canonical_solution"]
    any_output_will_do = suite == "mbpp" and function in MBPP_OUTPUT_NOT_NONE_TASKS
    # The answers that have not failed yet, each with the code that is run for it. The sanitizer drops every function
    # that has no `return`, and so would fail a right answer that has a generator.
    passing = {answer: answer if _has_a_generator(answer) else sanitize(answer, function) for answer in answers}
    for tests in ("base_input", "plus_input"):
        if not passing:
            break
        inputs = mbpp_deserialize_inputs(task["task_id"], task[tests]) if suite == "mbpp" else task[tests]
        expected, times = trusted_exec(
            reference, inputs, function, record_time=True, output_not_none=any_output_will_do
        )
        for answer, code in list(passing.items()):
            status, _ = untrusted_check(
                suite, code, inputs, function, expected=expected, atol=task["atol"], ref_time=times, fast_check=True
            )
            if status != PASS:
                del passing[answer]
    return [answer in passing for answer in answers]


def _has_a_generator(code: str) -> bool:
    try:
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def main() -> None:
    """Set the limits, read the arguments of `passes` as JSON from standard input, and print its result as JSON."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (_FILE_BYTES, _FILE_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["EVALPLUS_MAX_MEMORY_BYTES"] = str(MEMORY_BYTES)
    multiprocessing.set_start_method("fork")  # Some expected values cannot be pickled.
    # evalplus imports this for a benchmark that we do not run, and that takes longer than most tasks do.
    sys.modules["datasets"] = types.SimpleNamespace(load_dataset=None)  # type: ignore[assignment]
    job = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as verdicts:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Whatever the answers print is not ours to read.
        json.dump(passes(**job), verdicts)


if __name__ == "__main__":
    main()

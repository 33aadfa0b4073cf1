"""Run each task's own solution through the harness of `gate --code`: python benchmarks/references.py DATA"""

import sys
from pathlib import Path

from vocabsmith.model.code.suites import read_suites, run_tests

if __name__ == "__main__":
    files = [str(Path(sys.argv[1], "evalplus", f"{name}.jsonl.gz")) for name in ("HumanEvalPlus", "MbppPlus")]
    for tasks in read_suites(files, True, None, 0):
        passed = run_tests(tasks, [[one["prompt"] + one["canonical_solution"]] for one in tasks.items])
        failed = [task["task_id"] for task, good in zip(tasks.items, passed, strict=True) if good != [True]]
        print(f"{tasks.name}: {len(passed) - len(failed)} of {len(passed)}. Failed: {', '.join(failed)}", flush=True)

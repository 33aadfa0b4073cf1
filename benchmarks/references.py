"""Run each task's own solution through the harness of `gate --code`: python benchmarks/references.py DATA"""

import sys
from pathlib import Path

from vocabsmith.model.gating.code.suites import read_suites, run_tests


def main(data: Path) -> None:
    """Print, for each suite, how many of the reference solutions pass and which do not."""
    files = [str(data / "evalplus" / f"{name}.jsonl.gz") for name in ("HumanEvalPlus", "MbppPlus")]
    for tasks in read_suites(files, run_code=True, count=None, seed=0):
        solutions = [[task["prompt"] + task["canonical_solution"]] for task in tasks.items]
        outcomes = run_tests(tasks, solutions)
        failed = [task["task_id"] for task, outcome in zip(tasks.items, outcomes, strict=True) if outcome != [True]]
        total = len(tasks.items)
        print(f"{tasks.name}: {total - len(failed)} of {total}. Failed: {', '.join(failed)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Read a suite's tasks, and grade two models' answers to them."""

import contextlib
import hashlib
import importlib
import json
import os
import random
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import require
from vocabsmith.inputs.sources import find_sources
from vocabsmith.inputs.streams import open_content
from vocabsmith.model.code import sandbox
from vocabsmith.model.result import FAIL, INCONCLUSIVE, PASS, Suite

_SUITES = {"humaneval": "HumanEval+", "mbpp": "MBPP+"}
_FIELDS: dict[str, Any] = {
    "task_id": str,
    "prompt": str,
    "entry_point": str,
    "canonical_solution": str,
    "atol": int | float,
}
_FIELDS |= {"base_input": list, "plus_input": list | dict}


class Answer(NamedTuple):
    code: str
    ids: list[int]
    cut_short: bool


@dataclass(frozen=True)
class Tasks:
    suite: str
    items: list[dict[str, Any]]
    sha256: str
    warnings: tuple[str, ...]

    @property
    def name(self) -> str:
        return _SUITES[self.suite]


def read_suites(places: Sequence[str], consent: bool, count: int | None, seed: int) -> list[Tasks]:
    """Each place is a task file, or a suite's name for evalplus to download."""
    if not places:
        return []
    if not consent:
        raise VocabsmithError(
            "--code runs programs that the models write, on this machine. Pass --run-code to allow it."
        )
    require("--code", "evalplus")
    bare = "bubblewrap is not installed, so generated code ran with limits but could reach files and the network."
    if warnings := (bare,) * (sandbox.kind() == sandbox.NONE):
        progress.notice(bare.replace(" ran ", " will run ").replace(" could ", " can "))
    suites: list[Tasks] = []
    for place in places:
        items, digest = _read(place if os.path.exists(place) else _downloaded(place))
        chosen = sorted(random.Random(seed).sample(range(len(items)), min(count or len(items), len(items))))
        suites.append(Tasks(_suite_of(items[0]), [items[at] for at in chosen], digest, () if suites else warnings))
    return suites


def _suite_of(task: dict[str, Any]) -> str:
    return str(task["task_id"]).partition("/")[0].lower()


def _downloaded(place: str) -> str:
    if (suite := place.lower().removesuffix("+").removesuffix("plus")) not in _SUITES:
        return place
    data = importlib.import_module(f"evalplus.data.{suite}")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return str(data._ready_mbpp_plus_path() if suite == "mbpp" else data._ready_human_eval_plus_path())
    except OSError as error:
        raise VocabsmithError(f"evalplus could not download {place} ({error}). Give --code the task file.") from None


def _read(place: str) -> tuple[list[dict[str, Any]], str]:
    sources = find_sources([place], [])
    if len(sources) > 1:
        raise VocabsmithError(f"{place}: is several files. Give --code once for each task file.")
    with open_content(sources[0]) as content:
        data = b"".join(content.text_blocks(None))
    items: list[dict[str, Any]] = []
    for number, line in enumerate(data.splitlines(), 1):
        try:  # Not orjson: the tests hold integers of any size, and infinities.
            task = json.loads(line) if line.strip() else None
            if task is not None:
                if wrong := [name for name, kind in _FIELDS.items() if not isinstance(task.get(name), kind)]:
                    raise ValueError(f"it has no {wrong[0]}")
                if _suite_of(task) not in _SUITES or _suite_of(task) != _suite_of((items or [task])[0]):
                    raise ValueError("its task_id is of another suite")
                items.append(task)
        except (ValueError, AttributeError, RecursionError) as error:
            raise VocabsmithError(
                f"{sources[0].name}, line {number:,}: is not a task ({error}). Give one of evalplus's task files."
            ) from None
    if not items:
        raise VocabsmithError(f"{sources[0].name}: holds no tasks. Give evalplus's HumanEvalPlus or MbppPlus file.")
    return items, hashlib.sha256(json.dumps(items).encode()).hexdigest()


def run_tests(tasks: Tasks, programs: Sequence[list[str]]) -> list[list[bool] | str]:
    """For each task, whether each of its programs passes, or why that is not known."""

    def test(task: dict[str, Any], codes: list[str]) -> list[bool] | str:
        try:
            return sandbox.passes(tasks.suite, task, codes)
        except sandbox.NoVerdict as reason:
            return str(reason)

    # Half the cores stay free, since the tests are timed.
    pool = ThreadPoolExecutor(min(max((os.cpu_count() or 1) // 2, 1), 8))
    found = []
    try:
        with progress.task(f"Testing {tasks.name}", len(programs), "tasks") as advance:
            for passed in pool.map(test, tasks.items, programs):
                found.append(passed)
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return found


def grade(
    tasks: Tasks, base: Sequence[Answer], adapted: Sequence[Answer], new_ids: Sequence[int], margin: float
) -> Suite:
    passed = run_tests(tasks, [[one.code, other.code] for one, other in zip(base, adapted, strict=True)])
    names, new = [task["task_id"] for task in tasks.items], set(new_ids)
    before, after = (sum(both[side] is True for both in passed) for side in (0, 1))
    ungraded = {name: both for name, both in zip(names, passed, strict=True) if isinstance(both, str)}
    return Suite(
        name=tasks.name,
        tasks=tuple(names),
        base_passed=before,
        adapted_passed=after,
        regressions=tuple(name for name, both in zip(names, passed, strict=True) if both == [True, False]),
        improvements=tuple(name for name, both in zip(names, passed, strict=True) if both == [False, True]),
        ungraded=ungraded,
        generated_tokens=sum(len(one.ids) for one in adapted),
        new_ids_generated=sum(index in new for one in adapted for index in one.ids),
        cut_short=(sum(one.cut_short for one in base), sum(one.cut_short for one in adapted)),
        sandbox=sandbox.kind(),
        # A base that solves nothing has nothing to lose, so the suite shows nothing.
        verdict=INCONCLUSIVE if ungraded or not before else PASS if before - after <= margin * before + 1e-9 else FAIL,
    )

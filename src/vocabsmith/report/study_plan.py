"""The view of a study's `--dry-run`."""

import itertools
import re

from vocabsmith.common.printable import count_of
from vocabsmith.report.blocks import Table, View
from vocabsmith.studies.runner import StudyPlan

_SPEEDS = {"two CPU cores": 3e10, "one large GPU": 1e14}  # Rough rates, in FLOPs a second.


def view(result: StudyPlan) -> View:
    left = [one for one in result.steps if not one.finished]
    steps = count_of(len(result.steps), "step")
    findings = [f"`study {result.study}` has {steps}, with {len(left):,} still to run. Nothing was run."]
    if flops := sum(one.flops for one in left):
        times = (f"{_duration(flops / speed)} on {name} at {speed:.0e} a second" for name, speed in _SPEEDS.items())
        findings.append(
            f"They take an estimated {flops:.1e} FLOPs: {', or '.join(times)}. A GPU is slower on a small model."
        )
    rows = []
    for (name, finished), group in itertools.groupby(result.steps, lambda one: (_unseeded(one.name), one.finished)):
        first, *rest = group
        work = first.cost + f", with {len(rest) + 1} seeds" * bool(rest)
        rows.append((name if rest else first.name, "finished" if finished else "to run", work))
    return View("The plan", findings, [Table(("step", "state", "work"), rows, left=3)])


def _unseeded(name: str) -> str:
    return re.sub(r"/seed-\d+$", "", name)


def _duration(seconds: float) -> str:
    units = (("year", 365 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))
    unit, length = next((one for one in units if seconds >= 2 * one[1]), ("second", 1))
    return count_of(max(round(seconds / length), 1), unit)

"""The view of a study's `--dry-run`."""

from vocabsmith.printable import counted
from vocabsmith.report.blocks import Table, View
from vocabsmith.studies.runner import StudyPlan


def view(result: StudyPlan) -> View:
    left = sum(not one.finished for one in result.steps)
    finding = (
        f"`study {result.study}` has {counted(len(result.steps), 'step')}, with {left:,} still to run. Nothing was run."
    )
    rows = [(one.name, "finished" if one.finished else "to run", one.cost) for one in result.steps]
    return View("The plan", [finding], [Table(("step", "state", "work"), rows, left=3)])

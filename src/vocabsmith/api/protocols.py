"""The studies that a TOML file describes."""

from pathlib import Path

from vocabsmith.api.common import result_files
from vocabsmith.api.mining import mine
from vocabsmith.api.model import adapt, gate
from vocabsmith.api.serving import abtest
from vocabsmith.extras import require
from vocabsmith.inputs.sources import PathLike
from vocabsmith.output import write_file
from vocabsmith.progress import showing
from vocabsmith.studies.runner import Runner, StudyPlan
from vocabsmith.studies.selectors import Commands, SelectorsResult, Study
from vocabsmith.studies.selectors_file import read_protocol
from vocabsmith.studies.study_file import read_study

__all__ = ["SelectorsResult", "StudyPlan", "study_selectors"]


def study_selectors(
    study: PathLike,
    output: PathLike,
    *,
    dry_run: bool = False,
    run_code: bool = False,
    report: bool = True,
    progress: bool = True,
) -> SelectorsResult | StudyPlan:
    """Compare selectors under one protocol. Steps that `output` already holds are kept; `dry_run` gives the plan."""
    protocol, runner = read_protocol(read_study(study)), Runner(output, "selectors")
    require("model", "`study selectors`")
    with showing(progress):
        commands = Commands(mine, adapt, gate, abtest)
        work = Study(protocol, runner, commands, run_code or dry_run, report=report, progress=progress)
        if dry_run:
            return work.plan()
        result = work.run()
    if not report:  # It would be an earlier run's.
        Path(output, "report.html").unlink(missing_ok=True)
    for name, content in result_files(result, report=report).items():
        write_file(Path(output, name), content)
    return result

"""The studies that a TOML file describes."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from vocabsmith.api.common import result_files
from vocabsmith.api.mining import check_mine, mine_command
from vocabsmith.api.model import adapt_command, gate_command
from vocabsmith.api.public import public_function
from vocabsmith.api.serving import abtest_command, check_abtest
from vocabsmith.api.training import resize_command, train_command
from vocabsmith.building.training.options import ResizeOptions, TrainOptions
from vocabsmith.common import distributed
from vocabsmith.common.cluster import connected
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import TORCH, require
from vocabsmith.common.options import PathLike
from vocabsmith.common.output import write_file
from vocabsmith.common.progress import showing
from vocabsmith.common.results import Result
from vocabsmith.studies.compute.design import read_compute_design
from vocabsmith.studies.compute.result import ComputeResult
from vocabsmith.studies.compute.study import ComputeStudy
from vocabsmith.studies.options import SelectorsOptions, StudyFileOptions
from vocabsmith.studies.runner import Runner, StudyPlan
from vocabsmith.studies.selectors.design import read_protocol
from vocabsmith.studies.selectors.study import Commands, SelectorsResult, SelectorsStudy
from vocabsmith.studies.sizes.design import read_sizes_design
from vocabsmith.studies.sizes.result import SizesResult
from vocabsmith.studies.sizes.study import SizesStudy
from vocabsmith.studies.study_file import StudyTable, read_study, spelled_as_keys

__all__ = [
    "ComputeResult",
    "SelectorsResult",
    "SizesResult",
    "StudyPlan",
    "study_compute",
    "study_selectors",
    "study_sizes",
]

Outcome = TypeVar("Outcome", bound=Result, covariant=True)


class _Study(Protocol[Outcome]):
    def plan(self) -> StudyPlan: ...
    def run(self) -> Outcome: ...


def _train(progress: bool, options: TrainOptions, folder: Path) -> None:
    train_command(replace(options, output=folder, progress=progress))


def _resize(options: ResizeOptions, folder: Path) -> None:
    resize_command(replace(options, output=folder))


def study_sizes_command(options: StudyFileOptions) -> SizesResult | StudyPlan:
    """Pre-train and fine-tune a model at each vocabulary size. Steps that `output` already holds are kept."""

    def prepare(file: StudyTable, runner: Runner) -> SizesStudy:
        return SizesStudy(read_sizes_design(file), runner, partial(_train, options.progress), _resize)

    return _conduct(
        "sizes", prepare, options.study, options.output, options.dry_run, options.ray, options.report, options.progress
    )


def study_compute_command(options: StudyFileOptions) -> ComputeResult | StudyPlan:
    """Pre-train causal models that differ only in tokenizer. Steps that `output` already holds are kept."""

    def prepare(file: StudyTable, runner: Runner) -> ComputeStudy:
        return ComputeStudy(read_compute_design(file), runner, partial(_train, options.progress))

    return _conduct(
        "compute",
        prepare,
        options.study,
        options.output,
        options.dry_run,
        options.ray,
        options.report,
        options.progress,
    )


def study_selectors_command(options: SelectorsOptions) -> SelectorsResult | StudyPlan:
    """Compare selectors under one protocol. Steps that `output` already holds are kept; `dry_run` gives the plan."""
    if distributed.size() > 1:
        raise VocabsmithError("`study selectors` runs as one process. Start it without a launcher, or pass --ray.")

    def prepare(file: StudyTable, runner: Runner) -> SelectorsStudy:
        commands = Commands(mine_command, adapt_command, gate_command, abtest_command, check_abtest)
        return SelectorsStudy(
            read_protocol(file, check_mine),
            runner,
            commands,
            options.run_code or options.dry_run,
            report=options.report,
            progress=options.progress,
        )

    return _conduct(
        "selectors",
        prepare,
        options.study,
        options.output,
        options.dry_run,
        options.ray,
        options.report,
        options.progress,
    )


def _conduct(
    kind: str,
    prepare: Callable[[StudyTable, Runner], _Study[Outcome]],
    study: PathLike,
    output: PathLike,
    dry_run: bool,
    address: str | None,
    report: bool,
    progress: bool,
) -> Outcome | StudyPlan:
    if address is not None:
        if distributed.size() > 1:
            raise VocabsmithError("--ray starts processes of its own. Leave out either it or the launcher.")
        study, output = os.path.abspath(study), os.path.abspath(output)  # A worker has another working directory.
    file, runner = read_study(study), Runner(output, kind)
    with showing(progress and distributed.is_first()), nullcontext() if kind == "selectors" else spelled_as_keys():
        work = prepare(file, runner)
        if dry_run:
            return work.plan()
        require(f"`study {kind}`", *TORCH, *(("sklearn", "scipy", "sacrebleu") if kind == "sizes" else ()))
        with nullcontext() if address is None else connected(address) as runner.ray:
            result = work.run()
    if distributed.is_first():
        files = result_files(result, report=report)
        Path(output, "report.html").unlink(missing_ok=True)  # An earlier run's page must not stand beside this result.
        for name, content in files.items():
            write_file(Path(output, name), content)
    return result


study_sizes = public_function(StudyFileOptions, study_sizes_command)
study_compute = public_function(StudyFileOptions, study_compute_command)
study_selectors = public_function(SelectorsOptions, study_selectors_command)

"""`study` and its subcommands."""

import os
from pathlib import Path

from vocabsmith.cli.common import Given, InOrder, command, run
from vocabsmith.studies.options import MixtureOptions, PairOptions, SelectorsOptions, StudyFileOptions


def _folder_under_out(given: Given) -> str:
    return os.path.join("out", Path(given["study"]).stem)


@command(PairOptions)
def pair(options: PairOptions, as_json: bool) -> None:
    """Train two tokenizers that differ only in word class."""
    run("study_pair", options, as_json=as_json)


@command(MixtureOptions)
def mixture(options: MixtureOptions, as_json: bool) -> None:
    """Repeat the pair as CORPUS's share of the bytes grows."""
    run("study_mixture", options, as_json=as_json)


@command(StudyFileOptions, default_output=_folder_under_out)
def sizes(options: StudyFileOptions, as_json: bool) -> None:
    """Pre-train and fine-tune a model at each vocabulary size.

    Run the same command again to resume.
    """
    run("study_sizes", options, as_json=as_json)


@command(StudyFileOptions, default_output=_folder_under_out)
def compute(options: StudyFileOptions, as_json: bool) -> None:
    """Pre-train causal models that differ only in tokenizer.

    Run the same command again to resume.
    """
    run("study_compute", options, as_json=as_json)


@command(SelectorsOptions, default_output=_folder_under_out)
def selectors(options: SelectorsOptions, as_json: bool) -> None:
    """Mine with each selector, adapt, gate, and serve the finalists.

    Run the same command again to resume.
    """
    run("study_selectors", options, as_json=as_json)


study = InOrder("study", commands=[pair, mixture, sizes, compute, selectors], help="Run a controlled comparison.")

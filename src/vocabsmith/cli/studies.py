"""`study` and its subcommands."""

import os
from pathlib import Path
from typing import Any

import click

from vocabsmith.cli import common
from vocabsmith.cli.common import option, run

_mixing = common.together(
    common.paths("corpus", "CORPUS"),
    option("--base CORPUS", "The other language, usually English.", multiple=True, required=True, type=common.Place),
    option("--eval TEXT", "A held-out text. Give one for each language.", name="evals", multiple=True, required=True),
    common.output,
    option("--vocab-size N", "The size of each tokenizer. Default: 32000."),
    option("--total-bytes SIZE", "The size of each mix. Default: the most that the corpora allow."),
    option("--normalize nfc|none", "The Unicode normalization. Default: nfc."),
    common.seed,
    common.reading,
    common.no_report,
    common.threads,
    common.as_json,
)


@click.group(cls=common.InOrder)
def study() -> None:
    """Run a controlled comparison."""


@study.command()
@option("--share X", "CORPUS's share of the bytes. Default: 0.5.")
@_mixing
def pair(**options: Any) -> None:
    """Train two tokenizers that differ only in word class."""
    run("study_pair", options)


@study.command()
@option("--share X", "A share to try. May be repeated. Default: 0.05 to 0.95 by 0.15.", name="shares", multiple=True)
@_mixing
def mixture(**options: Any) -> None:
    """Repeat the pair as CORPUS's share of the bytes grows."""
    run("study_mixture", options)


_from_file = common.together(
    click.argument("study", metavar="STUDY.toml"),
    option("-o --output DIR", "The study's folder. Default: the file's name less .toml, under out/."),
    option("--dry-run", "Show the steps and their work, and run none."),
    option("--ray ADDRESS", "Run the arms on a Ray cluster whose nodes share the folders. `local` starts one."),
    common.no_report,
    common.as_json,
)


def _run_file(function: str, options: dict[str, Any]) -> None:
    run(function, {**options, "output": options["output"] or os.path.join("out", Path(options["study"]).stem)})


@study.command()
@_from_file
def sizes(**options: Any) -> None:
    """Pre-train and fine-tune a model at each vocabulary size.

    Run the same command again to resume.
    """
    _run_file("study_sizes", options)


@study.command()
@_from_file
def compute(**options: Any) -> None:
    """Pre-train causal models that differ only in tokenizer.

    Run the same command again to resume.
    """
    _run_file("study_compute", options)


@study.command()
@option("--run-code", "Allow the models' programs to run, if the file has code suites.")
@_from_file
def selectors(**options: Any) -> None:
    """Mine with each selector, adapt, gate, and serve the finalists.

    Run the same command again to resume.
    """
    _run_file("study_selectors", options)

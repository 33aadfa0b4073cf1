"""`floor`, `audit`, `show` and `census`."""

import sys
from typing import Any

import click

from vocabsmith.cli import common
from vocabsmith.cli.common import option, run
from vocabsmith.common.printable import printable

_tokenizers = option(
    "-t --tokenizer TOKENIZER", f"{common.TOKENIZER} May be repeated.", name="tokenizers", multiple=True, required=True
)


@click.command()
@common.paths("texts", "TEXT")
@option("--normalize nfc|none", "The Unicode normalization. Default: nfc.")
@common.seed
@common.reading
@common.reporting
def floor(**options: Any) -> None:
    """Show the fewest tokens that a text can ever take.

    Each file is one text. No tokenizer and no training are needed.
    """
    run("floor", options)


@click.command()
@common.paths("texts", "TEXT")
@_tokenizers
@option("--reference NAME", "The text that costs are measured against. Default: the English one, if parallel.")
@option(
    "--fail-on CONDITION",
    "Exit with 1 on: lossy, held-by-pattern, short-of-data, letters-only, unreachable, missing-bytes, colliding-ids, "
    "auto-tokenizer, or any. May be repeated.",
    multiple=True,
)
@option("--no-checks", "Skip the checks of the tokenizers' own files.")
@common.seed
@common.reading
@common.reporting
def audit(**options: Any) -> None:
    """Measure tokenizers on texts, and say what holds them back.

    Each file is one text.
    """
    if failures := run("audit", options).failures:
        print(*(f"failed: {printable(failure)}" for failure in failures), sep="\n", file=sys.stderr)
        sys.exit(1)


@click.command()
@click.argument("text", metavar="STRING")
@_tokenizers
@common.reporting
def show(**options: Any) -> None:
    """Show where tokenizers cut one string."""
    run("show", options)


@click.command()
@common.paths("tokenizers", "TOKENIZER", required=False)
@option("--top N", "Also take the hub's N most downloaded models.")
@option("--task NAME", "Only those for this task, such as text-generation.")
@common.reporting
def census(**options: Any) -> None:
    """Count how many tokenizers have each word class.

    A folder stands for the tokenizers below it, and a .txt file for those that it lists. An interrupted census goes on
    when it is run again.
    """
    run("census", options)

"""`adapt` and `gate`."""

import sys
from typing import Any

import click

from vocabsmith.cli import common
from vocabsmith.cli.common import Place, option, run

_model = click.argument("model")
_external = option("--external DATA", "Other traffic or text. May be repeated.", multiple=True, type=Place)
_reading = common.together(common.chat_template, common.reading, common.seed)


@click.command()
@_model
@option("--patch DIR", "What `mine` or `extend` wrote.", required=True)
@option("--on DATA", "The traces or text that the patch is for.", required=True, multiple=True, type=Place)
@_external
@common.output
@option("--steps N", "Default: 1000.")
@option("--recipe distill|next-token", "What the rows are trained to do. Default: distill.")
@option("--start exponential|mean", "How a row starts from its pieces. Default: exponential.")
@option("--batch-size N", "Windows in a step. Default: 6.")
@option("--window N", "Tokens in a window. Default: 64.")
@option("--learning-rate X", "A step, as a share of a row's usual size. Default: 0.08, or 0.03 for next-token.")
@option("--target-share X", "The share of the windows that come from --on. Default: 0.25.")
@option("--holdout X", "The share kept for `gate`, of data that the patch has not split. Default: 0.2.")
@option("--gguf", "Also write model.gguf, for llama.cpp.")
@_reading
@common.no_report
@common.as_json
def adapt(**options: Any) -> None:
    """Teach a model the new tokens of a patch.

    MODEL is a Hugging Face causal model: a folder or a hub id. Run the same command again to resume.
    """
    run("adapt", options)


@click.command()
@_model
@click.argument("adapted")
@option("--on DATA", "The traces or text that the patch is for.", multiple=True, type=Place)
@_external
@option("--margin X", "How much worse the adapted model may be. Default: 0.05.")
@option("--windows N", "Windows scored in each set, for each measure. Default: 64.")
@option("--window N", "Tokens in a window. Default: 512.")
@option("--code SUITE", "humaneval, mbpp, or an evalplus task file. May be repeated.", multiple=True)
@option("--run-code", "Allow the models' programs to run on this machine.")
@option("--code-tasks N", "A seeded sample of each suite. Default: every task.")
@option("--max-new-tokens N", "The longest answer to a task. Default: 512.")
@_reading
@common.reporting
def gate(**options: Any) -> None:
    """Test whether an adapted model is as good as its base.

    The exit status is 1 unless it passes.
    """
    if run("gate", options).verdict != "pass":
        sys.exit(1)

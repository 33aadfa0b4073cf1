"""`abtest` and `profile`."""

from typing import Any

import click

from vocabsmith.cli import common
from vocabsmith.cli.common import option, run

_engine = option(
    "--engine llama.cpp|vllm|sglang", "Default: llama.cpp, which is started for you unless you give --url."
)
_timeout = option("--timeout X", "Seconds to wait for one answer. Default: 600.")


@click.command()
@click.argument("model")
@common.paths("adapted", "ADAPTED")
@option("--on TRACES", "The traffic to send.", required=True, multiple=True, type=common.Place)
@_engine
@option("--url URL", "A running server. Give one for each model, in their order.", name="urls", multiple=True)
@option("--requests N", "How many to send: the first that fit. Default: 128.")
@option("--trials N", "Default: 3.")
@option("--turns N", "The most requests from one conversation. Default: any.")
@option("--order time|conversation", "As they came, or one conversation after another. Default: time.")
@option("--context N", "Longer requests are passed over. Default: the server's, or 8192.")
@_timeout
@common.chat_template
@common.trace_reading
@common.reporting
def abtest(**options: Any) -> None:
    """Measure what a patch saves on a real serving engine."""
    run("abtest", options)


@click.command()
@click.argument("model")
@option("-o --output FILE", "The profile to write.", required=True)
@_engine
@option("--url URL", "A running server.")
@option("--context N", "The longest prompt to time. Default: 4096.")
@option("--trials N", "Timings of each point. Default: 3.")
@_timeout
@common.seed
@common.as_json
def profile(**options: Any) -> None:
    """Time an engine's prefill.

    Give the file to `mine --profile` or `replay --profile`.
    """
    run("profile", options, page=False)

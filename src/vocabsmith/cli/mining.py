"""`mine` and `replay`."""

from vocabsmith.cli.common import command, run
from vocabsmith.traffic.mining.options import MineOptions, ReplayOptions


@command(MineOptions)
def mine(options: MineOptions, as_json: bool) -> None:
    """Add the tokens that remove prefill work from your traffic.

    TRACES are conversations or request logs, as JSON, JSON Lines or Parquet.
    """
    run("mine", options, as_json=as_json)


@command(ReplayOptions)
def replay(options: ReplayOptions, as_json: bool) -> None:
    """Count the tokens that an engine would compute for your traffic."""
    run("replay", options, as_json=as_json)

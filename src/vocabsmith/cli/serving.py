"""`abtest` and `profile`."""

from vocabsmith.cli.common import command, run
from vocabsmith.engines.options import AbtestOptions, ProfileOptions


@command(AbtestOptions)
def abtest(options: AbtestOptions, as_json: bool) -> None:
    """Measure what a patch saves on a real serving engine."""
    run("abtest", options, as_json=as_json)


@command(ProfileOptions)
def profile(options: ProfileOptions, as_json: bool) -> None:
    """Time an engine's prefill.

    Give the file to `mine --profile` or `replay --profile`.
    """
    run("profile", options, as_json=as_json)

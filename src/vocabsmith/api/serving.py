"""`abtest` and `profile`."""

import os

from vocabsmith.api.common import check_file, job, save
from vocabsmith.api.public import public_function
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import listed
from vocabsmith.common.output import write_file
from vocabsmith.common.progress import showing
from vocabsmith.engines.abtest import run_abtest
from vocabsmith.engines.options import AbtestOptions, ProfileOptions
from vocabsmith.engines.profile import run_profile
from vocabsmith.engines.requests import Choosing
from vocabsmith.engines.result import AbtestResult, ProfileResult
from vocabsmith.engines.servers import Serving
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.seen import Seen
from vocabsmith.traffic.logs.reader import read_trace

__all__ = ["AbtestResult", "ProfileResult", "abtest", "profile"]


def abtest_command(options: AbtestOptions) -> AbtestResult:
    """Serve the same requests from a model and from each adapted one, and compare the engine's own counts and times.

    If a server fails, the trials that finished are written to `output`, and are the error's `result`.
    """
    serving = Serving(
        options.engine,
        tuple(options.urls),
        options.context,
        options.timeout,
    )
    choosing = Choosing(options.requests, options.turns, options.order)
    with job("abtest", options.output, options.progress):
        models = Checkpoint.pair(options.model, listed(options.adapted))
        serving.check(models)
        trace = read_trace(options.on, options, earlier=Seen.of(models).readings)
        result, failure = run_abtest(models, trace, options.chat_template, serving, choosing, options.trials)
        save(result, options.output, report=options.report)
    if failure:
        kept = "Give -o to keep such trials" if options.output is None else f"They are in {os.fsdecode(options.output)}"
        error = VocabsmithError(f"{failure} {result.trials} of {options.trials} trials had finished. {kept}.")
        error.result = result
        raise error
    return result


def check_abtest(options: AbtestOptions) -> None:
    """Raise the error that `abtest` would raise if it could not serve the base model."""
    Serving(options.engine, tuple(options.urls), options.context, options.timeout).check([Checkpoint.of(options.model)])


def profile_command(options: ProfileOptions) -> ProfileResult:
    """Time an engine's prefill, and write the file that `mine` and `replay` take as their `profile`."""
    serving = Serving(options.engine, (options.url,) if options.url else (), options.context, options.timeout)
    if options.output is not None:
        check_file(options.output, "profile")
    with showing(options.progress):
        checkpoint = Checkpoint.of(options.model)
        serving.check([checkpoint])
        result = run_profile(checkpoint, serving, options.trials, options.seed)
    if options.output is not None:
        write_file(options.output, result.to_json().encode())
    return result


abtest = public_function(AbtestOptions, abtest_command)
profile = public_function(ProfileOptions, profile_command)

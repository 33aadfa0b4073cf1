"""`abtest` and `profile`."""

import os

from vocabsmith.api.common import check_file, job, save
from vocabsmith.api.public import public_function
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import listed
from vocabsmith.common.output import write_file
from vocabsmith.common.progress import showing
from vocabsmith.engines.abtest import run_abtest
from vocabsmith.engines.advice import gates_by_model
from vocabsmith.engines.chat_client import ChatClient
from vocabsmith.engines.client import ServerError
from vocabsmith.engines.options import AbtestOptions, ProfileOptions
from vocabsmith.engines.profile import run_profile
from vocabsmith.engines.registry import find_engine
from vocabsmith.engines.result import AbtestResult, ProfileResult
from vocabsmith.engines.servers import Servers, find_servers
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.seen import Seen
from vocabsmith.traffic.logs.reader import read_trace

__all__ = ["AbtestResult", "ProfileResult", "abtest", "profile"]


def abtest_command(options: AbtestOptions) -> AbtestResult:
    """Serve the same requests from a model and from each adapted one, and compare the engine's own counts and times.

    If a server fails, the trials that finished are written to `output`, and are the error's `result`.
    """
    servers = _abtest_servers(options)
    with job("abtest", options.output, options.progress):
        models = Checkpoint.open_all(options.model, listed(options.adapted))
        servers.check(models)
        gates = gates_by_model(listed(options.gate), models)
        trace = read_trace(options.on, options, earlier=Seen.of(models).readings)
        result, failure = run_abtest(trace, models, servers, options, gates=gates)
        save(result, options.output, report=options.report)
    if failure is not None:
        raise _unfinished_error(failure, result, options)
    return result


def check_abtest(options: AbtestOptions) -> None:
    """Raise what `abtest` would raise of the engine, the URLs and the base model. The adapted models need not exist."""
    _abtest_servers(options).check([Checkpoint.of(options.model)])


def _abtest_servers(options: AbtestOptions) -> Servers:
    model_count = 1 + len(listed(options.adapted))
    engine = find_engine(options.engine)
    if options.chat and not issubclass(engine.client, ChatClient):
        raise VocabsmithError(f"vocabsmith cannot measure the chat endpoint of {engine.name}. Leave out --chat.")
    return find_servers(engine, list(options.urls), model_count=model_count, timeout=options.timeout)


def _unfinished_error(failure: ServerError, result: AbtestResult, options: AbtestOptions) -> VocabsmithError:
    """Return an error that adds to a server's failure how many trials had finished, and that carries them."""
    where = "Give -o to keep such trials" if options.output is None else f"They are in {os.fsdecode(options.output)}"
    error = VocabsmithError(f"{failure} {result.trials} of {options.trials} trials had finished. {where}.")
    error.result = result
    return error


def profile_command(options: ProfileOptions) -> ProfileResult:
    """Time an engine's prefill, and write the file that `mine` and `replay` take as their `profile`."""
    urls = [options.url] if options.url else []
    servers = find_servers(find_engine(options.engine), urls, model_count=1, timeout=options.timeout)
    if options.output is not None:
        check_file(options.output, "profile")
    with showing(options.progress):
        model = Checkpoint.of(options.model)
        servers.check([model])
        result = run_profile(model, servers, options)
    if options.output is not None:
        write_file(options.output, result.to_json().encode())
    return result


abtest = public_function(AbtestOptions, abtest_command)
profile = public_function(ProfileOptions, profile_command)

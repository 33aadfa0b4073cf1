"""`abtest` and `profile`."""

import os
from collections.abc import Iterable

from vocabsmith.api.common import Places, check_file, job, listed, save
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.output import write_file
from vocabsmith.common.progress import showing
from vocabsmith.engines.abtest import run_abtest
from vocabsmith.engines.profile import run_profile
from vocabsmith.engines.requests import Choosing
from vocabsmith.engines.result import AbtestResult, ProfileResult
from vocabsmith.engines.servers import Serving
from vocabsmith.inputs.sources import PathLike
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.traffic.logs.reader import TraceOptions, Traces, read_trace

__all__ = ["AbtestResult", "ProfileResult", "abtest", "profile"]


def abtest(
    model: PathLike,
    adapted: Places,
    output: PathLike | None = None,
    *,
    on: Traces,
    engine: str = Serving.engine,
    urls: Iterable[str] = (),
    requests: int = Choosing.requests,
    trials: int = 3,
    turns: int | None = None,
    order: str = Choosing.order,
    context: int | None = None,
    timeout: float = Serving.timeout,
    chat_template: PathLike | None = None,
    tenant_field: str | None = None,
    unit: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    report: bool = True,
    progress: bool = True,
) -> AbtestResult:
    """Serve the same requests from a model and from each adapted one, and compare the engine's own counts and times.

    If a server fails, the trials that finished are written to `output`, and are the error's `result`.
    """
    serving = Serving(engine, (urls,) if isinstance(urls, str) else tuple(urls), context, timeout)
    choosing = Choosing(requests, turns, order)
    with job("abtest", output, progress):
        models = Checkpoint.pair(model, listed(adapted))
        serving.check(models)
        trace = read_trace(on, TraceOptions(unit, tenant_field, None, encoding, skip_bad))
        result, failure = run_abtest(models, trace, chat_template, serving, choosing, trials)
        save(result, output, report=report)
    if failure:
        kept = "Give -o to keep such trials" if output is None else f"They are in {os.fsdecode(output)}"
        error = VocabsmithError(f"{failure} {result.trials} of {trials} trials had finished. {kept}.")
        error.result = result
        raise error
    return result


def profile(
    model: PathLike,
    output: PathLike | None = None,
    *,
    engine: str = Serving.engine,
    url: str | None = None,
    context: int = 4096,
    trials: int = 3,
    timeout: float = Serving.timeout,
    seed: int = 0,
    progress: bool = True,
) -> ProfileResult:
    """Time an engine's prefill, and write the file that `mine` and `replay` take as their `profile`."""
    serving = Serving(engine, (url,) if url else (), context, timeout)
    if output is not None:
        check_file(output, "profile")
    with showing(progress):
        checkpoint = Checkpoint.of(model)
        serving.check([checkpoint])
        result = run_profile(checkpoint, serving, trials, seed)
    if output is not None:
        write_file(output, result.to_json().encode())
    return result

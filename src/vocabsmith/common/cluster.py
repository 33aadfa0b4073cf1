"""Connect to Ray. Nothing imports it until a command is given an address."""

import logging
import os
import re
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import require

_CONNECT_SECONDS = 20
_HOST_AND_PORT = re.compile(r"(?:ray://)?\[?(.+?)\]?:(\d{1,5})")


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield the `ray` module. A connection that the caller's program already has is used, and left open."""
    require("--ray", "ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local":  # Ray asks for no password. This keeps it on the loopback address, on Linux too.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    ours = not ray.is_initialized()
    if ours:
        local = {"include_dashboard": False} if address == "local" else {}
        try:
            if found := _HOST_AND_PORT.fullmatch(address):  # Ray would keep trying for minutes.
                socket.create_connection((found[1], int(found[2])), _CONNECT_SECONDS).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **local)
        except (OSError, ValueError, RuntimeError, OverflowError) as error:
            raise VocabsmithError(
                f"--ray {address}: no cluster there ({_first_line(error)}). Give HOST:PORT, `auto` or `local`."
            ) from None
    try:
        yield ray
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), VocabsmithError):
            raise cause from None
        raise VocabsmithError(
            f"--ray {address}: the work was lost ({_first_line(cause or error)}). "
            "Check that each node is up, has memory to spare, and has this version of vocabsmith."
        ) from None
    finally:
        if ours:
            ray.shutdown()


def as_finished(ray: Any, jobs: Sequence[Callable[[], object]], *, gpu: bool) -> Iterator[int]:
    """Run each job as a task, and yield its index when it is done. If one fails, the others still finish."""
    task = ray.remote(num_gpus=int(gpu and "GPU" in ray.cluster_resources()))(_call)
    waiting, failure = {task.remote(job): at for at, job in enumerate(jobs)}, None
    while waiting:
        (done,), _ = ray.wait(list(waiting))
        at = waiting.pop(done)
        try:
            ray.get(done)
        except ray.exceptions.RayError as error:
            failure = failure or error
        else:
            yield at
    if failure:
        raise failure


def _call(job: Callable[[], object]) -> None:
    job()


def _first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]

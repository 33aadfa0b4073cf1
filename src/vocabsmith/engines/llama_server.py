"""Start llama.cpp's server on loopback, and stop it again whatever happens."""

import ctypes
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.engines.client import Client, LlamaCpp, ServerError

PROGRAM = "llama-server"
_PR_SET_PDEATHSIG = 1


def find_program() -> str:
    if found := shutil.which(PROGRAM):
        return found
    raise VocabsmithError(
        f"{PROGRAM} is not on PATH. Install llama.cpp (conda-forge and Homebrew have it), or give a server's --url."
    )


@contextmanager
def llama_server(gguf: Path, context: int, timeout: float) -> Iterator[Client]:
    """One slot and no cache in host memory: the only setting in which every hit can be predicted."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [find_program(), "-m", str(gguf), "--host", "127.0.0.1", "--port", str(port), "-c", str(context)]
    key = secrets.token_hex(16)  # So that nobody else on this machine can read or disturb the slot.
    with tempfile.TemporaryFile() as log, closing(LlamaCpp(f"http://127.0.0.1:{port}", timeout, key)) as client:
        client.name = PROGRAM
        process = subprocess.Popen(
            [*command, "-np", "1", "-cram", "0"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**os.environ, "LLAMA_API_KEY": key},
            preexec_fn=_die_with_us(),
        )
        try:
            _wait_until_ready(client, process, timeout)
            yield client
        except ServerError:
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(0.5)
                log.seek(0)
                lines = log.read().decode(errors="replace").strip().splitlines() or ["it said nothing"]
                said = next((line for line in lines if "error" in line.lower()), lines[-1])[:200]
                raise ServerError(
                    f"{PROGRAM} stopped with status {status} ({said}). Check its version and the free memory."
                ) from None
            raise
        finally:
            process.kill()
            process.wait()


def _die_with_us() -> Callable[[], object] | None:
    """On Linux the server ends even if we are killed outright."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _wait_until_ready(client: Client, process: "subprocess.Popen[bytes]", timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ServerError):
            client.call("/health")
            return
        time.sleep(0.05)
    raise ServerError(f"{PROGRAM} was not ready in {timeout:g} s. Give a longer --timeout.")

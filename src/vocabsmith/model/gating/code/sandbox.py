"""Run the worker with limits on time and memory, with none of our environment, and under bubblewrap if it is there."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from vocabsmith.common.errors import VocabsmithError

BUBBLEWRAP, NONE = "bubblewrap", "none"
SECONDS = 600  # For one task. evalplus gives each answer a minute for each of its two sets of tests.

_WORKER = Path(__file__).with_name("worker.py")
_SYSTEM_PATHS = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")
_TEMPORARY_BYTES = 1 << 28  # The size of the sandbox's /tmp.


class NoVerdict(Exception):
    """The tests themselves broke, or were killed."""


def kind() -> str:
    """Return the sandbox that programs will run in: BUBBLEWRAP or NONE."""
    if os.name != "posix":
        raise VocabsmithError("generated code can be given limits only on Linux and macOS. Run the code tasks there.")
    return BUBBLEWRAP if _bubblewrap_command(shutil.which("bwrap")) else NONE


def passes(suite: str, task: dict[str, Any], answers: list[str]) -> list[bool]:
    """Run a task's tests on each answer in a new process, and return whether each passes. It may raise NoVerdict."""
    command = [*_bubblewrap_command(shutil.which("bwrap")), sys.executable, "-P", "-B", str(_WORKER)]
    job = json.dumps({"suite": suite, "task": task, "answers": answers}).encode()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=errors,
            cwd=folder,
            env=_environment(folder),
            process_group=0,
        )
        try:
            process.communicate(job, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            errors.write(f"\nno verdict in {SECONDS} s".encode())
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # An answer may have left processes behind.
            process.wait()
        out.seek(0)
        with contextlib.suppress(ValueError):
            return [bool(passed) for passed in json.load(out)]
        errors.seek(0)
        message = errors.read().decode(errors="replace").strip() or "it was killed"
    raise NoVerdict(message.splitlines()[-1][:200])


def _environment(folder: str) -> dict[str, str]:
    """Return all the environment variables that the worker gets."""
    return {
        "HOME": folder,
        "TMPDIR": folder,
        "PATH": os.defpath,
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONPATH": os.pathsep.join(_library_folders()),
    }


def _library_folders() -> list[str]:
    """Return where Python's modules are. Other entries of `sys.path`, such as the working directory, stay hidden."""
    return [path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages")]


@functools.cache
def _bubblewrap_command(program: str | None) -> tuple[str, ...]:
    """Return what goes before a command to run it under this bubblewrap, once that is seen to work. None gives ()."""
    if program is None:
        return ()
    command = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
    if b"--size" in subprocess.run([program, "--help"], capture_output=True, timeout=60).stdout:  # From 0.7 on.
        command += ["--size", str(_TEMPORARY_BYTES)]
    command += ["--tmpfs", "/tmp", "--chdir", "/tmp", "--setenv", "HOME", "/tmp", "--setenv", "TMPDIR", "/tmp"]
    for path in (*_SYSTEM_PATHS, sys.base_prefix, sys.prefix, *_library_folders(), str(_WORKER)):
        command += ["--ro-bind-try", path, path]
    trial = subprocess.run([*command, sys.executable, "-c", ""], capture_output=True, text=True, timeout=60)
    if trial.returncode:
        raise VocabsmithError(
            f"bubblewrap is installed but does not start ({trial.stderr.strip()[:200]}). Allow user namespaces, "
            "or take bwrap off PATH to run the code with no sandbox."
        )
    return tuple(command)

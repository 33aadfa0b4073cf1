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
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")


class NoVerdict(Exception):
    """The tests themselves broke, or were killed."""


def _libraries() -> list[str]:
    """Where Python's modules are. Other entries of `sys.path`, such as the working directory, stay out of sight."""
    return [path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages")]


@functools.cache
def _wrapper(program: str | None) -> tuple[str, ...]:
    if program is None:
        return ()
    command = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
    if b"--size" in subprocess.run([program, "--help"], capture_output=True, timeout=60).stdout:  # From 0.7 on.
        command += ["--size", str(1 << 28)]
    command += ["--tmpfs", "/tmp", "--chdir", "/tmp", "--setenv", "HOME", "/tmp"]
    command += ["--setenv", "TMPDIR", "/tmp"]
    for path in (*_SYSTEM, sys.base_prefix, sys.prefix, *_libraries(), str(_WORKER)):
        command += ["--ro-bind-try", path, path]
    tried = subprocess.run([*command, sys.executable, "-c", ""], capture_output=True, text=True, timeout=60)
    if tried.returncode:
        raise VocabsmithError(
            f"bubblewrap is installed but does not start ({tried.stderr.strip()[:200]}). Allow user namespaces, "
            "or take bwrap off PATH to run the code with no sandbox."
        )
    return tuple(command)


def kind() -> str:
    if os.name != "posix":
        raise VocabsmithError("generated code can be given limits only on Linux and macOS. Run the code tasks there.")
    return BUBBLEWRAP if _wrapper(shutil.which("bwrap")) else NONE


def passes(suite: str, task: dict[str, Any], answers: list[str]) -> list[bool]:
    command = [*_wrapper(shutil.which("bwrap")), sys.executable, "-P", "-B", str(_WORKER)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        environment = {"HOME": folder, "TMPDIR": folder, "PATH": os.defpath, "OPENBLAS_NUM_THREADS": "1"}
        environment |= {"PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(_libraries())}
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=out, stderr=errors, cwd=folder, env=environment, process_group=0
        )
        try:
            process.communicate(json.dumps({"suite": suite, "task": task, "answers": answers}).encode(), SECONDS)
        except subprocess.TimeoutExpired:
            errors.write(f"\nno verdict in {SECONDS} s".encode())
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        out.seek(0)
        errors.seek(0)
        with contextlib.suppress(ValueError):
            return list(map(bool, json.load(out)))
        reason = (errors.read().decode(errors="replace").strip() or "it was killed").splitlines()[-1][:200]
    raise NoVerdict(reason)

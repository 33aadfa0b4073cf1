"""Keep two runs with one output from losing each other's work.

A run notes what is at its output before it starts, with `make_claim`. When it is done, `write_folder` or `write_file`
finds that note with `take_claim`, locks the folder, and replaces only what was noted.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_LONGEST_WAIT = 10.0  # Seconds. A run holds the lock only while it renames, so a longer holder is another program.
_POLL_SECONDS = 0.01


class _Stamp(NamedTuple):
    """What tells a file from the one that it replaced."""

    inode: int
    size: int
    modified: int


@dataclass(frozen=True)
class Claim:
    """The file that a run will replace, as it was before the work. For a folder, that is its `result.json`."""

    path: Path
    stamp: _Stamp | None  # None if there was no file.

    def is_overtaken(self, replacement: Path) -> bool:
        """Return whether another run has since written the file. One with our very bytes would lose nothing."""
        stamp = _stamp_of(self.path)
        if stamp is None or stamp == self.stamp:
            return False

        import filecmp

        return not filecmp.cmp(self.path, replacement, shallow=False)


_open_claims: ContextVar[tuple[Claim, ...]] = ContextVar("open_claims", default=())  # This thread's, the newest first.


def make_claim(path: str | os.PathLike[str]) -> None:
    """Note what is at a path. Do so before checking that it may be replaced, lest another file slip in between."""
    path = Path(path).absolute()
    _open_claims.set((Claim(path, _stamp_of(path)), *_open_claims.get()))


def take_claim(path: str | os.PathLike[str]) -> Claim | None:
    """Remove and return this thread's newest claim on a path, or return None if it has made none."""
    claims = _open_claims.get()
    for claim in claims:
        if claim.path == Path(path).absolute():
            _open_claims.set(tuple(other for other in claims if other is not claim))
            return claim
    return None


def _stamp_of(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder's lock against other threads and processes. It leaves no file, and a kill releases it.

    Where a folder cannot be locked, as on Windows and some network file systems, we go on without the lock. Two runs
    can then collide only by ending in the same instant.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            _wait_for_lock(descriptor)
        yield


def _wait_for_lock(descriptor: int) -> None:
    if sys.platform == "win32":
        return

    import fcntl

    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(_POLL_SECONDS)

"""Keep what is slow to build and safe to lose: compiled kernels and Unicode tables."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

_DIGEST_SIZE = hashlib.sha256().digest_size


def cache_folder() -> Path:
    if chosen := os.environ.get("VOCABSMITH_CACHE"):
        return Path(chosen)
    parent = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(parent, "vocabsmith")


def cached(name: str, key: str, build: Callable[[], bytes]) -> bytes:
    """Return the bytes stored under a name and key, building them if they are missing or damaged."""
    path = cache_folder() / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(content := stored[_DIGEST_SIZE:]).digest() == stored[:_DIGEST_SIZE]:
            return content
    content = build()
    draft = path.with_name(f"{path.name}.{os.urandom(6).hex()}")
    with contextlib.suppress(OSError):  # Without a writable cache we are slower to start, and no less right.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return content

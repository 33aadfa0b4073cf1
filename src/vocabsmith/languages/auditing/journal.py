"""Keep a census's progress in the cache, so that the same command goes on after an interruption."""

import contextlib
import hashlib
import os
from collections.abc import Sequence

import orjson

from vocabsmith.common.cache import cache_folder
from vocabsmith.common.results import deserialize
from vocabsmith.common.version import __version__
from vocabsmith.languages.auditing.repositories import Repository


class CensusJournal:
    """A file of JSON lines, each a list of repositories: first the census's members, then each as it is classified.

    A cache that cannot be read or written costs only the resuming, so it is no error.
    """

    def __init__(self, named: Sequence[Repository], *, top: int | None, task: str | None) -> None:
        key = (__version__, os.environ.get("HF_ENDPOINT"), (named, top, task))
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        self._path = cache_folder() / f"census-{digest[:24]}.jsonl"

    def read(self) -> tuple[list[Repository], dict[str, Repository]]:
        """Return the members of the interrupted census, and those classified by name. Both are empty for a new one."""
        lines = []
        with contextlib.suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # The line that an interruption cut short.
                    lines.append(deserialize(list[Repository], orjson.loads(line)))
        if not lines:
            return [], {}
        members, *later_lines = lines
        return members, {repository.name: repository for line in later_lines for repository in line}

    def append(self, repositories: Sequence[Repository]) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._path, "ab") as file:
                file.write(b"\n" + orjson.dumps(repositories))  # The newline ends a line that was cut short.

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()

"""Run a study's steps, each into a folder of its own. A finished step is kept until what it rests on changes."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from vocabsmith import progress
from vocabsmith.errors import VocabsmithError
from vocabsmith.inputs.sources import PathLike, find_sources
from vocabsmith.output import MANIFEST, check_folder, write_file
from vocabsmith.results import Result
from vocabsmith.version import __version__

STEPS = "steps"


@dataclass(frozen=True)
class Step:
    name: str  # Its folder, under `steps`.
    rests_on: Mapping[str, Any]  # Its settings, the digests of its inputs, and the keys of the steps before it.
    cost: str
    run: Callable[[Path], object]

    @property
    def key(self) -> str:
        return hashlib.sha256(orjson.dumps([__version__, self.rests_on], option=orjson.OPT_SORT_KEYS)).hexdigest()


@dataclass(frozen=True)
class PlannedStep:
    name: str
    cost: str
    finished: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class StudyPlan(Result):
    """What `--dry-run` gives: the steps that a study would take."""

    study: str
    steps: tuple[PlannedStep, ...]


class Runner:
    def __init__(self, folder: PathLike, kind: str) -> None:
        self.folder, self._mark = Path(folder), f"{kind}\n".encode()
        self._marks = self.folder / ".finished"
        if not self._marks.is_dir():
            check_folder(folder)
            if (self.folder / MANIFEST).exists():
                raise VocabsmithError(f"{folder}: holds another command's result. Give -o another folder.")
        elif _read(self._marks / "kind") not in (self._mark, b""):
            raise VocabsmithError(f"{folder}: holds another kind of study. Give -o another folder.")

    def place(self, step: Step) -> Path:
        return self.folder / STEPS / step.name

    def planned(self, step: Step) -> PlannedStep:
        return PlannedStep(step.name, step.cost, _read(self._marker(step)) == self._proof(step))

    def result(self, step: Step) -> dict[str, Any]:
        if self.planned(step).finished:
            progress.notice(f"{step.name}: kept from an earlier run.")
        else:
            progress.notice(f"{step.name}: {step.cost}.")
            write_file(self._marks / "kind", self._mark)
            self._marker(step).unlink(missing_ok=True)
            step.run(self.place(step))
            write_file(self._marker(step), self._proof(step))
        return self.stored(step)

    def stored(self, step: Step) -> dict[str, Any]:
        found: dict[str, Any] = orjson.loads((self.place(step) / "result.json").read_bytes())
        return found

    def _marker(self, step: Step) -> Path:
        return self._marks / f"{step.name.replace('/', '.')}.key"

    def _proof(self, step: Step) -> bytes:
        """The key, and enough of the folder to tell if it was changed or partly deleted since."""
        folder = self.place(step)
        names = _read(folder / MANIFEST).decode(errors="replace").splitlines()
        sizes = [os.path.getsize(folder / name) if (folder / name).is_file() else None for name in names]
        return orjson.dumps([step.key, hashlib.sha256(_read(folder / "result.json")).hexdigest(), sizes])


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def digest_of(places: Iterable[str]) -> str:
    """Of the files' bytes, wherever they lie."""
    whole = hashlib.sha256()
    for source in find_sources(places, []):
        with source.open() as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]
    return whole.hexdigest()

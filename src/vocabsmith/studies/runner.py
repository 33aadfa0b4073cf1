"""Run a study's steps, each into a folder of its own. A finished step is kept until what it rests on changes."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from vocabsmith.common import distributed, progress
from vocabsmith.common.cluster import as_finished
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.output import MANIFEST, check_folder, write_file
from vocabsmith.common.results import Fingerprint, Result
from vocabsmith.common.version import __version__
from vocabsmith.inputs.sources import find_sources, public_name, public_names
from vocabsmith.inputs.streams import open_stored

STEPS = "steps"


@dataclass(frozen=True, eq=False)
class Step:
    name: str  # Its folder, under `steps`.
    rests_on: object  # Its settings, the digests of its inputs, and the keys of the steps before it.
    cost: str
    run: Callable[[Path], object]
    flops: float = 0.0
    trains: bool = False  # Under `accelerate launch` every process takes part, and not just the first.
    gpu: bool = False  # It gains from one, as a step that trains does.

    @property
    def key(self) -> str:
        return hashlib.sha256(orjson.dumps([__version__, self.rests_on], option=orjson.OPT_SORT_KEYS)).hexdigest()


@dataclass(frozen=True)
class PlannedStep:
    name: str
    cost: str
    finished: bool
    flops: float = 0.0  # An estimate. 0 where there is none.


@dataclass(frozen=True, kw_only=True, repr=False)
class StudyPlan(Result):
    """What `--dry-run` gives: the steps that a study would take."""

    study: str
    steps: tuple[PlannedStep, ...]


class Runner:
    def __init__(self, folder: PathLike, kind: str) -> None:
        self.folder, self._mark = Path(folder), f"{kind}\n".encode()
        self.ray: Any = None  # The module, while a cluster is to run the steps.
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
        return PlannedStep(step.name, step.cost, _read(self._marker(step)) == self._proof(step), step.flops)

    def finish(self, steps: Sequence[Step]) -> None:
        """Run those that are not finished. None of them may rest on another."""
        left = [step for step in steps if not self.planned(step).finished]
        distributed.wait()  # Every process has seen the same before the first changes anything.
        if kept := [step.name for step in steps if step not in left]:
            progress.notice(f"{kept[0]}{f' and {len(kept) - 1:,} more' * (len(kept) > 1)}: kept from an earlier run.")
        if left and distributed.is_first():
            write_file(self._marks / "kind", self._mark)
        for number, step in enumerate(self._spread(left) if self.ray else self._in_turn(left), 1):
            if distributed.is_first():
                write_file(self._marker(step), self._proof(step))
            if self.ray:
                progress.notice(f"{step.name}: done ({number:,} of {len(left):,}).")
        distributed.wait()

    def result(self, step: Step) -> dict[str, Any]:
        """Finish one step on this machine."""
        cluster, self.ray = self.ray, None
        try:
            self.finish([step])
        finally:
            self.ray = cluster
        return self.stored(step)

    def _in_turn(self, steps: Sequence[Step]) -> Iterator[Step]:
        for number, step in enumerate(steps, 1):
            progress.notice(f"{step.name}: {step.cost}{f' ({number:,} of {len(steps):,})' * (len(steps) > 1)}.")
            if distributed.is_first():
                self._marker(step).unlink(missing_ok=True)
            if distributed.is_first() or step.trains:
                step.run(self.place(step))
            yield step
            distributed.wait()

    def _spread(self, steps: Sequence[Step]) -> Iterator[Step]:
        for step in steps:
            self._marker(step).unlink(missing_ok=True)
        jobs = [partial(_run_there, step.run, self.place(step), self._marks) for step in steps]
        return (steps[at] for at in as_finished(self.ray, jobs, gpu=any(step.trains or step.gpu for step in steps)))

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


def _run_there(run: Callable[[Path], object], folder: Path, marks: Path) -> None:
    if not marks.is_dir():
        raise VocabsmithError(f"{marks.parent}: a node of the cluster cannot see it. Give -o a folder that all share.")
    run(folder)


def fingerprint_of(places: Sequence[str], role: str) -> Fingerprint:
    """Of the files' bytes, wherever they lie, and of their suffixes, which say how they are read."""
    whole = hashlib.sha256()
    for source in find_sources(places, []):
        with open_stored(source) as file:
            whole.update(hashlib.file_digest(file, "sha256").digest() + source.suffix.encode())  # type: ignore[call-overload]
    return Fingerprint(public_names(Path(public_name(one)).name for one in places), role, whole.hexdigest())

"""What the commands share: reading options, and writing a result's folder."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.output import FileContent, check_folder, write_folder
from vocabsmith.common.progress import showing
from vocabsmith.common.results import Result

AnyResult = TypeVar("AnyResult", bound=Result)


@contextmanager
def job(kind: str, output: PathLike | None, progress: bool) -> Iterator[None]:
    if output is not None:
        check_folder(output)
        _check_kind(kind, output)
    with showing(progress):
        yield


def _kind_of(path: PathLike) -> str | None:
    try:
        with open(path, "rb") as file:
            found = re.search(rb'"kind": "(\w+)"', file.read(100))
    except OSError:
        return None
    return found[1].decode() if found else None


def _check_kind(kind: str, output: PathLike) -> None:
    """An audit must not take the place of the tokenizer that it audits."""
    there = _kind_of(os.path.join(output, "result.json"))
    if there and there != kind and {there, kind} != {"train", "resize"}:
        command = there.replace("_", " ")
        raise VocabsmithError(
            f"{output}: holds the result of `{command}`, which would be lost. Give -o another folder."
        )


def check_file(output: PathLike, kind: str, is_ours: Callable[[Path], bool] | None = None) -> None:
    """Refuse, before the work, a file that we cannot or may not write."""
    path = Path(output).absolute()
    is_ours = is_ours or (lambda path: _kind_of(path) == kind)
    if path.exists() and (not path.is_file() or (path.stat().st_size and not is_ours(path))):
        raise VocabsmithError(f"{output}: is there already, and is no {kind} of ours. Give -o a new file.")
    nearest = next(place for place in path.parents if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise VocabsmithError(f"{output}: cannot be written in {nearest}. Give -o another place.")


def result_files(result: Result, *, report: bool) -> dict[str, bytes]:
    files = {"result.json": result.to_json().encode()}
    if report:
        from vocabsmith.report.pages import render_page

        files["report.html"] = render_page(result).encode()
    return files


def save(
    result: AnyResult, output: PathLike | None, files: Mapping[str, FileContent] | None = None, *, report: bool
) -> AnyResult:
    if output is not None:
        write_folder(output, {**(files or {}), **result_files(result, report=report)})
    return result

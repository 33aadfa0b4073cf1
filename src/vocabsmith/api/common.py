"""What the commands share: checking the output before the work, and writing a result's folder after it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from vocabsmith.common.claims import make_claim, take_claim
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.output import RESULT_FILE, FileContent, check_folder, write_folder
from vocabsmith.common.progress import showing
from vocabsmith.common.results import Result

AnyResult = TypeVar("AnyResult", bound=Result)

_KIND_WITHIN = 100  # Bytes. The kind is a result's first key.


@contextmanager
def job(kind: str, output: PathLike | None, progress: bool) -> Iterator[None]:
    """Surround a command's work: claim and check its output folder first, and show progress if it is wanted."""
    if output is None:
        with showing(progress):
            yield
        return
    make_claim(Path(output, RESULT_FILE))
    try:
        check_folder(output)
        _check_kind(kind, output)
        with showing(progress):
            yield
    except BaseException:
        take_claim(Path(output, RESULT_FILE))  # Otherwise the claim stays for `save`, which may come after the job.
        raise


def save(
    result: AnyResult, output: PathLike | None, files: Mapping[str, FileContent] | None = None, *, report: bool
) -> AnyResult:
    """Write a result's folder with these other files, if there is an output, and return the result.

    A result that another run has put there since the `job` began is left alone, and ours is kept beside it.
    """
    if output is None:
        return result
    try:
        write_folder(output, {**(files or {}), **result_files(result, report=report)})
    except VocabsmithError as error:
        error.result = result
        raise
    return result


def result_files(result: Result, *, report: bool) -> dict[str, bytes]:
    """Return `result.json`, and `report.html` if it is wanted."""
    files = {RESULT_FILE: result.to_json().encode()}
    if report:
        from vocabsmith.report.pages import render_page

        files["report.html"] = render_page(result).encode()
    return files


def check_file(output: PathLike, kind: str, is_ours: Callable[[Path], bool] | None = None) -> None:
    """Claim a command's output file before the work, and refuse one that we cannot or may not write.

    A file that is there already must be empty, or pass `is_ours`, or without that hold a result of this kind.
    """
    make_claim(output)
    path = Path(output).absolute()
    if path.exists() and not _may_replace_file(path, kind, is_ours):
        raise VocabsmithError(f"{output}: is there already, and is no {kind} of ours. Give -o a new file.")
    nearest = next((place for place in path.parents if place.exists()), path.parent)  # A drive may be missing.
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise VocabsmithError(f"{output}: cannot be written in {nearest}. Give -o another place.")


def _may_replace_file(path: Path, kind: str, is_ours: Callable[[Path], bool] | None) -> bool:
    if not path.is_file():
        return False
    if path.stat().st_size == 0:
        return True
    return is_ours(path) if is_ours else _kind_of(path) == kind


def _check_kind(kind: str, output: PathLike) -> None:
    """Refuse a folder with another kind of result: an audit must not take the place of the tokenizer that it audits."""
    stored_kind = _kind_of(Path(output, RESULT_FILE))
    if stored_kind and stored_kind != kind and {stored_kind, kind} != {"train", "resize"}:
        command = stored_kind.replace("_", " ")
        raise VocabsmithError(
            f"{output}: holds the result of `{command}`, which would be lost. Give -o another folder."
        )


def _kind_of(path: Path) -> str | None:
    """Return the kind of the result in a file, or None if it holds none."""
    try:
        with open(path, "rb") as file:
            match = re.search(rb'"kind": "(\w+)"', file.read(_KIND_WITHIN))
    except OSError:
        return None
    return match[1].decode() if match else None

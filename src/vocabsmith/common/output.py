"""Write a folder whole or not at all, and never over files that are not ours."""

import contextlib
import ctypes
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from vocabsmith.common.errors import VocabsmithError

FileContent = bytes | Callable[[Path], object]  # A file's bytes, or a function that writes it at the path given.

MANIFEST = ".vocabsmith"
DRAFT = ".vocabsmith-draft-"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_folder(folder: str | os.PathLike[str]) -> None:
    """Refuse a folder that we may not write. Call it before the work, so that none is wasted."""
    path = Path(folder).resolve()
    try:
        nearest = next(place for place in (path, *path.parents) if place.exists())
        if not nearest.is_dir():
            raise VocabsmithError(f"{folder}: {nearest} is a file, not a folder. Give -o a new or empty folder.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise VocabsmithError(f"{folder}: no permission to write in {nearest}. Give -o another folder.")
        if nearest == path and (foreign := next(_foreign_files(path), None)):
            raise VocabsmithError(
                f"{folder}: holds files that vocabsmith did not write, such as {foreign}. "
                "Give -o a new or empty folder."
            )
    except OSError as error:
        raise VocabsmithError(f"{folder}: {error.strerror}. Give -o another folder.") from None


def write_folder(folder: str | os.PathLike[str], files: Mapping[str, FileContent]) -> None:
    check_folder(folder)
    path = Path(folder).resolve()
    # A mount point cannot be renamed, and renaming the working directory would leave the user's shell in the old one.
    fixed = path.exists() and (path.is_mount() or path == Path.cwd() or not os.access(path.parent, os.W_OK))
    draft = (path if fixed else path.parent) / f"{DRAFT}{os.urandom(6).hex()}"
    try:
        draft.mkdir(parents=True)
        for name, content in {**files, MANIFEST: "".join(f"{name}\n" for name in files).encode()}.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            _write(draft / name, content)
        if fixed:
            _move_files(draft, path)
        else:
            _swap(draft, path)
    except OSError as error:
        raise VocabsmithError(
            f"{folder}: could not be written ({error.strerror}). Free some space, or give -o another folder."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_file(path: str | os.PathLike[str], content: FileContent) -> None:
    path = Path(path)
    draft = path.with_name(f"{DRAFT}{os.urandom(6).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(draft, content)
        draft.replace(path)
    except OSError as error:
        raise VocabsmithError(
            f"{path}: could not be written ({error.strerror}). Free some space, or give -o another place."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def resume_file(folder: str | os.PathLike[str]) -> Path:
    """Where unfinished work waits. It does not count as the folder's content, and goes when the folder is written."""
    return Path(folder, f"{DRAFT}resume")


def _write(path: Path, content: FileContent) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        content(path)
    with open(path, "ab") as file:
        os.fsync(file.fileno())


def _entries(folder: Path) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        if name.startswith(DRAFT) or name == ".DS_Store":
            continue
        if (folder / name).is_dir() and not (folder / name).is_symlink():
            yield from (f"{name}/{inner}" for inner in _entries(folder / name))
        else:
            yield name


def _foreign_files(folder: Path) -> Iterator[str]:
    ours = set()
    with contextlib.suppress(FileNotFoundError):
        ours = {MANIFEST, *(folder / MANIFEST).read_text("utf-8", "replace").splitlines()}
    return (name for name in _entries(folder) if name not in ours)


def _move_files(draft: Path, folder: Path) -> None:
    """An interrupt waits until all are in. A kill cannot, so the result goes out first and comes in last."""
    new = sorted(_entries(draft), key=lambda name: name == "result.json")
    stale = [*(set(_entries(folder)) - set(new)), "result.json", resume_file(folder).name]

    def move() -> None:
        while stale:
            (folder / stale[-1]).unlink(missing_ok=True)
            stale.pop()
        for name in filter(lambda name: (draft / name).exists(), new):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)

    try:
        move()
    except BaseException:
        move()
        raise


def _swap(draft: Path, folder: Path) -> None:
    """Put the draft in the folder's place, and what was there in the draft's."""
    if not folder.exists():
        draft.rename(folder)
        return
    shutil.copymode(folder, draft)
    exchange = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if exchange and exchange(_AT_FDCWD, bytes(draft), _AT_FDCWD, bytes(folder), _RENAME_EXCHANGE) == 0:
        return
    old = folder.rename(draft.with_name(draft.name + "-old"))
    try:
        draft.rename(folder)
    except BaseException:
        old.rename(folder)
        raise
    old.rename(draft)

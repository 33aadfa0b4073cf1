"""From what a user names (files, folders, globs, URLs, standard input) to a sorted list of sources."""

import contextlib
import glob
import io
import itertools
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.output import MANIFEST
from vocabsmith.inputs.formats import CODE_SUFFIXES, FORMAT_OF_SUFFIX, split_name

_PAPERWORK = ("license", "licence", "copying", "notice", "readme")
_PROJECT_FILE = re.compile(r"(^|[/\\])(package|package-lock|composer|[tj]sconfig[\w.]*)\.json$")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(://|::)")


@dataclass(frozen=True)
class Source:
    name: str  # Safe to show and to store: a URL has lost its password and its query.
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int | None  # As stored. None for a stream, which can be read only once.
    found: bool = False  # It came from a folder or a glob, and was not itself named.
    in_source_tree: bool = False

    @property
    def suffix(self) -> str:
        return split_name(self.name)[1]


def is_url(place: str) -> bool:
    return bool(_URL.match(place))


def public_name(place: PathLike) -> str:
    name = os.fsencode(place).decode(errors="replace")
    if not is_url(name):
        return "standard input" if name == "-" else name
    return re.sub(r"(?<=://)[^/]*@|\?.*=.*", "", name)


def public_names(places: Iterable[PathLike]) -> str:
    names = sorted(map(public_name, places))
    return ", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3)


class _Paths(list[PathLike]):
    """Known to be paths, so that a second look cannot take them for documents."""


def as_places(given: object) -> list[PathLike] | Iterator[Any]:
    """Return a list of the paths that an argument names, or else an iterator over its own items."""
    if isinstance(given, str | os.PathLike | _Paths):
        return given if isinstance(given, _Paths) else _Paths([given])
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise VocabsmithError(
            f"an input cannot be a {type(given).__name__}. Give a path, a list of paths, or an iterable of strings "
            "or rows. Of a dataset with splits, give one split."
        )
    if isinstance(given, io.TextIOBase):
        return (line.rstrip("\r\n") for line in given)
    items = iter(given)
    first = list(itertools.islice(items, 20))
    # One misspelt name must fail as a path, and not turn them all into documents.
    if all(map(_could_be_a_path, first)) and any(map(_surely_a_path, first)):
        return _Paths([*first, *items])
    return itertools.chain(first, items)


def _could_be_a_path(item: object) -> bool:
    if isinstance(item, os.PathLike) or not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return 0 < len(item) < 4096 and item.isprintable() and (" " not in item or os.path.exists(item))


def _surely_a_path(item: Any) -> bool:
    if isinstance(item, os.PathLike) or os.path.isfile(item) or (os.path.isdir(item) and item.strip("./")):
        return True
    return (
        split_name(item)[1] in FORMAT_OF_SUFFIX
        or (is_url(item) and "://" in item and not item.startswith("http"))  # A list of links may well be text.
        or ("*." in item and bool(glob.glob(item, recursive=True)))
    )


def find_sources(places: Iterable[PathLike], notes: list[str]) -> list[Source]:
    """Return the sources of each place in turn. Whatever a folder holds that is left out goes into `notes`."""
    sources = []
    for place in map(os.fsdecode, places):
        if place == "-":
            found = [Source(public_name(place), lambda: contextlib.nullcontext(sys.stdin.buffer), None)]
        else:
            found = _remote(place, notes) if is_url(place) and not os.path.exists(place) else _local(place, notes)
        if not found:
            raise VocabsmithError(f"{public_name(place)}: no files there. Check the path.")
        sources += _sort_out(sorted(found, key=lambda source: source.name), notes)
    return sources


def _local(place: str, notes: list[str]) -> list[Source]:
    place = place if os.path.exists(place) else os.path.expanduser(place)
    try:
        if os.path.exists(place) and not os.path.isdir(place):
            return [_file(place, found=False)]
        if not os.path.isdir(place) and not glob.has_magic(place):
            raise VocabsmithError(f"{public_name(place)}: no such file or folder. Check the path.")
        left_out: list[str] = []
        tops = [place] if os.path.isdir(place) else glob.glob(place, recursive=True)
        if not os.path.isdir(place):
            left_out += filter(_is_ours, tops)
            tops = [top for top in tops if not _is_ours(top)]
        paths = {os.path.normpath(path) for top in tops for path in _walk(top, left_out, frozenset())}
        _note_left_out(left_out, notes)
        return [_file(path, found=True) for path in paths]
    except OSError as error:
        raise VocabsmithError(f"{error.filename}: {error.strerror}. Check the path and its permissions.") from None


def _is_ours(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, MANIFEST))


def _walk(path: str, left_out: list[str], above: frozenset[str]) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    elif not os.path.isdir(path) or (real := os.path.realpath(path)) in above:
        left_out.append(path)
    else:
        for name in os.listdir(path):
            if name.startswith(".") or name == "__pycache__" or _is_ours(os.path.join(path, name)):
                left_out.append(os.path.join(path, name))
            else:
                yield from _walk(os.path.join(path, name), left_out, above | {real})


def _file(path: str, *, found: bool) -> Source:
    status = os.stat(path)
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    absolute = os.path.abspath(path)  # A cluster's worker has another working directory.
    return Source(public_name(path), lambda: open(absolute, "rb"), size, found)


def _remote(url: str, notes: list[str]) -> list[Source]:
    import fsspec

    name = public_name(url)
    try:
        system, path = fsspec.core.url_to_fs(url)
        if url.startswith(("http://", "https://")) and "*" not in url:
            # A web server need not say a size or serve ranges, and `?` is no wildcard there.
            return [Source(name, partial(system.open, path, "rb", block_size=0), None)]
        if not glob.has_magic(path) and not system.isdir(path):
            return [Source(name, partial(system.open, path, "rb"), system.size(path))]
        listing: dict[str, Any] = (system.glob if glob.has_magic(path) else system.find)(path, detail=True)
    except FileNotFoundError:
        raise VocabsmithError(f"{name}: no such file or folder. Check the URL.") from None
    except Exception as error:  # Each file system has errors of its own.
        reason = str(error).replace(url, name) or type(error).__name__
        raise VocabsmithError(f"{name}: cannot be listed ({reason}). Check the URL and your access.") from None
    files = {file: about["size"] for file, about in listing.items() if about["type"] == "file"}
    hidden = {file for file in files if any(part[:1] == "." for part in set(file.split("/")) - set(path.split("/")))}
    _note_left_out(hidden, notes)
    return [
        Source(public_name(system.unstrip_protocol(file)), partial(system.open, file, "rb"), size, found=True)
        for file, size in files.items()
        if file not in hidden
    ]


def _note_left_out(paths: Iterable[str], notes: list[str]) -> None:
    if names := sorted(set(map(public_name, paths))):
        shown = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
        notes.append(f"Hidden files, special files and our own output were not read ({len(names):,}: {shown}).")


def _sort_out(sources: list[Source], notes: list[str]) -> list[Source]:
    """Tell a source tree, where `package.json` is one more source file, from data, whose README is no part of it."""
    if len(sources) < 2:
        return sources
    data = [one for one in sources if one.suffix in FORMAT_OF_SUFFIX and not _PROJECT_FILE.search(one.name)]
    # Records are records wherever they lie. Only the formats that projects use for themselves are in doubt.
    doubtful = {
        one.name
        for one in data
        if one.suffix in (".json", ".txt", ".csv", ".tsv") and one.name.lower().endswith(one.suffix)
    }
    code = sum(one.size or 0 for one in sources if one.suffix in CODE_SUFFIXES)
    if code > sum(one.size or 0 for one in data if one.name in doubtful):
        if tables := sorted(name for name in doubtful if not name.lower().endswith(".txt")):
            notes.append(f"In a source tree, JSON files and tables count as plain text ({len(tables):,}: {tables[0]}).")
        records = {one.name for one in data} - doubtful
        return [replace(one, in_source_tree=one.name not in records) for one in sources]
    paperwork = [one for one in sources if data and split_name(one.name)[0].lower() in _PAPERWORK]
    notes += (f"{one.name} was not read. Name it if you want it." for one in paperwork[:3])
    notes += [f"Nor were {len(paperwork) - 3:,} more such files."] * (len(paperwork) > 3)
    return [one for one in sources if one not in paperwork]

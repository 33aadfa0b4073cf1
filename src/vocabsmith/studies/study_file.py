"""Read a study's TOML file. Every key is checked before any work starts."""

import difflib
import glob
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vocabsmith.common.errors import VocabsmithError, check_choice
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.sources import find_sources, is_url
from vocabsmith.inputs.streams import open_content

REQUIRED: Any = object()

_MOST_BYTES = 1 << 20
_KINDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


def _as_keys(error: VocabsmithError) -> str:
    return re.sub(r"(?<!\S)--(?!ray )([a-z][a-z-]*)", lambda flag: flag[1].replace("-", "_"), str(error))


@contextmanager
def spelled_as_keys() -> Iterator[None]:
    """An error names a command's flags, which in a study are keys of its file."""
    try:
        yield
    except VocabsmithError as error:
        raise VocabsmithError(_as_keys(error)) from None


class StudyTable:
    """One table of the file. Ask it for each key that it may have, then call `finish`."""

    def __init__(self, file: Path, title: str, values: Mapping[str, Any]) -> None:
        self.file, self._title, self._values = file, title, values
        self._asked: list[str] = []
        self._inner: list[StudyTable] = []

    def has(self, key: str) -> bool:
        return key in self._values

    def error(self, problem: str) -> VocabsmithError:
        return VocabsmithError(f"{self.file}{f', [{self._title}]' * bool(self._title)}: {problem}")

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Put the place before an error about a setting, and spell its flags as keys."""
        try:
            yield
        except VocabsmithError as error:
            raise self.error(_as_keys(error)) from None

    def value(self, key: str, kind: type, default: Any = REQUIRED) -> Any:
        self._asked.append(key)
        if key in self._values:
            return self._checked(key, self._values[key], kind)
        if default is REQUIRED:
            if close := difflib.get_close_matches(
                key, [one.lower() for one in self._values if one not in self._asked], 1, 0.75
            ):
                raise self.error(f"has no `{key}`. Is `{close[0]}` a slip for it?")
            raise self.error(f"has no `{key}`. Add it, as {_KINDS.get(kind, 'one value or a list')}.")
        return default

    def values(self, key: str, kind: type, default: Any = REQUIRED) -> list[Any]:
        """A list. One value stands for a list of one."""
        given = self.value(key, object, default)
        return [self._checked(key, one, kind) for one in (given if isinstance(given, list | tuple) else [given])]

    def choices(self, key: str, allowed: Collection[str]) -> list[str]:
        """Some of `allowed`. By default, all."""
        chosen = self.values(key, str, list(allowed))
        with self.checking():
            for one in chosen:
                check_choice(key, one, allowed)
        return list(dict.fromkeys(chosen))

    def given(self, **kinds: type) -> dict[str, Any]:
        """Those of these keys that the file has."""
        found = {key: self.value(key, kind, None) for key, kind in kinds.items()}
        return {key: one for key, one in found.items() if one is not None}

    def path(self, name: str, *, or_name: bool = False) -> str:
        """Paths start at the study file. With `or_name`, what is no file there may be a name, such as a hub id."""
        joined = os.path.normpath(self.file.parent / os.path.expanduser(name))
        if is_url(name) or (or_name and not os.path.exists(joined)):
            return name
        if not (os.path.exists(joined) or glob.glob(joined, recursive=True)):
            raise self.error(f"{joined}: no such file or folder. A path starts at the study file's own folder.")
        return joined

    def section(self, key: str) -> "StudyTable":
        self._asked.append(key)
        if not isinstance(values := self._values.get(key, {}), dict):
            raise self.error(f"`{key}` should be a table. Write it as [{key}], with its keys below.")
        self._inner.append(StudyTable(self.file, f"{self._title}.{key}".lstrip("."), values))
        return self._inner[-1]

    def named_sections(self, taken: Collection[str] = ()) -> dict[str, "StudyTable"]:
        """The tables inside this one. Each name becomes a folder's, so it must be plain and distinct in any case."""
        found: dict[str, StudyTable] = {}
        for name in self._values:
            section = self.section(name)
            if not re.fullmatch(r"\w[\w-]{0,63}", name, re.ASCII) or name.lower() in map(str.lower, (*taken, *found)):
                raise section.error("needs a name of its own, made of letters, digits and hyphens.")
            found[name] = section
        return found

    def finish(self) -> None:
        for key in self._values:
            if key not in self._asked:
                close = difflib.get_close_matches(key.lower().replace("-", "_"), self._asked, 1)
                advice = f"Did you mean `{close[0]}`?" if close else f"It takes: {', '.join(self._asked)}."
                raise self.error(f"`{key}` is not a setting here. {advice}")
        for inner in self._inner:
            inner.finish()

    def _checked(self, key: str, value: Any, kind: type) -> Any:
        if kind is not object and type(value) is not kind and (kind, type(value)) != (float, int):
            raise self.error(f"`{key}` cannot be {value!r}. Give {_KINDS[kind]}.")
        return value


def read_study(place: PathLike) -> StudyTable:
    file = Path(place)
    if not file.is_file():
        raise VocabsmithError(f"{file}: no such file. Give a study file; examples/studies has some.")
    if file.stat().st_size > _MOST_BYTES:
        raise VocabsmithError(f"{file}: is too large for a study file. Give the TOML file, and name the data in it.")
    with open_content(find_sources([file], [])[0]) as content:
        data = b"".join(content.text_blocks(None))
    try:
        return StudyTable(file, "", tomllib.loads(data.decode().replace("\r\n", "\n").replace("\r", "\n")))
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise VocabsmithError(f"{file}: is not valid TOML: {error}. Mend it, and save it as UTF-8.") from None

"""What every result has: a kind, a format version, a signature and warnings."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from vocabsmith.common.version import __version__

Deserialized = TypeVar("Deserialized")


@dataclass(frozen=True)
class Fingerprint:
    """One input, with the SHA-256 of what was read from it."""

    name: str
    role: str
    sha256: str


@dataclass(frozen=True)
class Signature:
    """All that a number depends on. Two results with the same `id` had the same version, settings and inputs."""

    id: str
    version: str
    settings: Mapping[str, Any]
    inputs: tuple[Fingerprint, ...]


def sign(settings: Mapping[str, Any], inputs: Iterable[Fingerprint]) -> Signature:
    """Return the signature of a result. An input's name is not part of the id, so a file may be moved."""
    inputs = tuple(inputs)
    settings = orjson.loads(orjson.dumps(settings))  # As they will be read back: a tuple is a list.
    content = [__version__, settings, [(source.role, source.sha256) for source in inputs]]
    digest = hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()
    return Signature(id=digest[:16], version=__version__, settings=settings, inputs=inputs)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The base of every command's result. It holds no time, thread count or output path, so that runs compare equal."""

    kind: str
    format_version: int = 1
    warnings: tuple[str, ...]
    signature: Signature

    def to_json(self) -> str:
        """Return the text of `result.json`, which is also what `--json` prints."""
        return orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain lists, dictionaries and numbers."""
        plain: dict[str, Any] = orjson.loads(orjson.dumps(self))
        return plain

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in vars(self).items() if isinstance(value, str | int | float))
        return f"{type(self).__name__}({', '.join(shown)}, ...)"


def step_json(kind: str, figures: Mapping[str, Any]) -> bytes:
    """Return the `result.json` of a study's step that is no command of its own."""
    content = {"kind": kind, "format_version": 1, "warnings": [], **figures}
    return orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def deserialize(kind: type[Deserialized], stored: object) -> Deserialized:
    """Build a dataclass from its JSON, checking each type. Keys that it has no field for are passed over.

    Raises ValueError, with the path to the value that does not fit.
    """
    import msgspec

    try:
        return msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None

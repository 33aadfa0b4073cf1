"""Records (JSON values, table rows, dataset rows) to documents: find the text field, and take it."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.options import ReadOptions

SAMPLE_RECORDS = 200
_DEEPEST = 12
_SEQUENCE_NAMES = ("smiles", "mol", "sequence", "seq")
USUAL_NAMES = ("text", "content", "body", "document", "sentence", "code", *_SEQUENCE_NAMES)
_NUMBER = re.compile(r"[-+]?[\d.,:/ T-]*\d[\d.,:/ Z+-]*([eE][-+]?\d+)?%?|true|false|nan|none|null", re.IGNORECASE)
_PROSE = re.compile(r"\S\s+\S|[^\x00-\x7f]{4}")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_MISSING = object()

Route = tuple[str, ...]  # The keys that lead to a value.


def plain_name(name: object) -> str:
    return str(name).strip().lower()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


class FieldPicker:
    """Takes the documents out of one source's records. `counter` is what numbers them: "line", "row" or "item"."""

    def __init__(
        self, name: str, counter: str, options: ReadOptions, ledger: Ledger, routes: Sequence[Route] | None = None
    ) -> None:
        self._name, self._counter, self._options, self._ledger = name, counter, options, ledger
        self._routes, self._settled = list(routes or ()), routes is not None

    @property
    def routes(self) -> tuple[Route, ...]:
        return tuple(self._routes)

    @property
    def field_names(self) -> tuple[str, ...]:
        """The chosen fields, as `--field` would name them."""
        return tuple(map(_dotted, self._routes))

    def documents(self, records: Iterable[tuple[int, Any]]) -> Iterator[bytes]:
        records = iter(records)
        sample = list(itertools.islice(records, SAMPLE_RECORDS))
        self._choose([record for _, record in sample])
        simple = self._routes[0][0] if len(self._routes) == 1 and len(self._routes[0]) == 1 else None
        for number, record in itertools.chain(sample, records):
            try:
                yield (record[simple] if simple else record).encode()  # Nearly every record ends here.
            except (AttributeError, LookupError, TypeError, UnicodeError):
                yield from self._with_care(record, f"{self._name}, {self._counter} {number:,}")

    def columns(self, sample: Sequence[Any]) -> list[str] | None:
        """Return the top-level fields that hold the text, for a reader that can leave out the rest."""
        self._choose(sample)
        return sorted({route[0] for route in self._routes}) or None

    def _choose(self, sample: Sequence[Any]) -> None:
        if self._routes or self._settled:
            return
        texts: dict[Route, list[str]] = {}
        for record in sample:
            for route, value in _leaves(record, ()) if isinstance(record, Mapping) else ():
                found = texts.setdefault(route, [])
                if value is not None and (text := value if isinstance(value, str) else "0").strip():
                    found.append(text)  # Anything but a string counts as a number.
        if texts:
            present = {plain_name(_dotted(route)) for route in texts}
            wanted = [
                name for name in self._options.fields if not self._options.borrowed or plain_name(name) in present
            ]
            self._routes = [self._named(name, texts) for name in wanted] or [self._guess(texts)]

    def _named(self, name: str, texts: Mapping[Route, list[str]]) -> Route:
        matches = [route for route in texts if _dotted(route) == name]
        matches = matches or [route for route in texts if plain_name(_dotted(route)) == plain_name(name)]
        if not matches:
            raise VocabsmithError(f"{self._name}: has no field {name!r}. Give --field one of: {_listed(texts)}.")
        return matches[0]

    def _guess(self, texts: Mapping[Route, list[str]]) -> Route:
        strings = [route for route, values in texts.items() if not all(map(is_number, values))]
        prose = [route for route in strings if any(map(_PROSE.search, texts[route]))]
        called_text = [route for route in texts if plain_name(_dotted(route)) == "text"]
        named = {route: plain_name(_dotted(route)) for route in texts}
        # A usual name counts even if the first records leave it empty, but not for a label beside some prose.
        usual = [
            route
            for route, name in named.items()
            if name in USUAL_NAMES
            and (not texts[route] or route in (prose or strings) or (name in _SEQUENCE_NAMES and route in strings))
        ]
        for candidates in (called_text, usual, prose, strings):
            if len(candidates) == 1:
                others = [route for route in prose if route != candidates[0]]
                if others or named[candidates[0]] not in USUAL_NAMES:
                    without = f" alone, without {_listed(others)}" * bool(others)
                    self._ledger.note(
                        "input", f"read by the field {_listed(candidates)}{without}; see --field", self._name
                    )
                return candidates[0]
        if strings:
            raise VocabsmithError(
                f"{self._name}: has several text fields: {_listed(prose or strings)}. "
                "Choose with --field, which may be repeated."
            )
        raise VocabsmithError(
            f"{self._name}: none of its fields holds text ({_listed(texts)}). "
            "Name one with --field, or pass --format text to read the file as it stands."
        )

    def _with_care(self, record: Any, place: str) -> Iterator[bytes]:
        routes = self._routes if isinstance(record, Mapping) and self._routes else [()]
        values = [_follow(record, route) for route in routes]
        texts = [one for value in values for one in value]
        for route, value in zip(routes, values, strict=True):
            if value and value[0] is _MISSING:
                return self._ledger.bad(place, f"has no field {_dotted(route)!r}", "Add it, choose another --field")
        if odd := [text for text in texts if not isinstance(text, str | bytes | None)]:
            return self._ledger.bad(place, f"holds {type(odd[0]).__name__} where text should be", "Mend the record")
        for text in texts:
            yield whole_characters(_as_str(text), self._ledger, place)


def whole_characters(text: str, ledger: Ledger, place: str) -> bytes:
    whole, halves = _HALF_CHARACTER.subn("\ufffd", text)
    if halves:
        ledger.note("half character", "replaced with U+FFFD", place, halves)
    return whole.encode()


def _as_str(value: str | bytes | None) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value or ""


def _leaves(value: Any, route: Route, depth: int = 0) -> Iterator[tuple[Route, Any]]:
    """A route passes through lists, so `messages.content` is the text of every message."""
    if isinstance(value, Mapping) and depth < _DEEPEST:
        for key, inner in value.items():
            yield from _leaves(inner, (*route, key), depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST:
        for inner in value[:SAMPLE_RECORDS]:
            yield from _leaves(inner, route, depth + 1)
    else:
        yield route, _as_str(value) if isinstance(value, bytes) else value


def _follow(value: Any, route: Route, depth: int = 0) -> list[Any]:
    if isinstance(value, list) and depth < _DEEPEST:
        return [one for inner in value for one in _follow(inner, route, depth + 1) if one is not _MISSING]
    if value is None or not route:
        return [value]
    return _follow(value.get(route[0], _MISSING), route[1:], depth + 1) if isinstance(value, Mapping) else [_MISSING]


def _dotted(route: Route) -> str:
    return ".".join(map(str, route))


def _listed(routes: Iterable[Route]) -> str:
    names = [repr(_dotted(route)) for route in routes]
    return ", ".join(names[:12]) + ", ..." * (len(names) > 12)

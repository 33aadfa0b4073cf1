"""How common each word class is among many tokenizers."""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import orjson

from vocabsmith.common.cache import cache_folder
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import count_of
from vocabsmith.common.progress import notice, task
from vocabsmith.common.results import Fingerprint, Result, sign
from vocabsmith.common.version import __version__
from vocabsmith.languages.auditing.repositories import Repository, classify, most_downloaded, named
from vocabsmith.tokenizer.patterns import PATTERNS
from vocabsmith.tokenizer.word_class import WORD_CLASSES

_MOST_UNREACHABLE = 3  # In a row. After that it is the hub that is down, and shares of what is left would mislead.


@dataclass(frozen=True)
class Population:
    """Each `by_*` maps a word class to its share."""

    name: str
    repositories: int
    tokenizers: int
    downloads: int
    by_repository: Mapping[str, float] | None
    by_tokenizer: Mapping[str, float] | None
    by_downloads: Mapping[str, float] | None


@dataclass(frozen=True)
class PatternUse:
    patterns: tuple[str, ...]
    name: str | None  # Ours for it, if it has one.
    word_class: str
    repositories: int
    example: str


@dataclass(frozen=True, kw_only=True, repr=False)
class CensusResult(Result):
    """The word classes of many tokenizers. `docs/census.md` describes the fields."""

    populations: tuple[Population, ...]
    patterns: tuple[PatternUse, ...]
    left_out: Mapping[str, int]
    repositories: tuple[Repository, ...]


class _Journal:
    """The population on the first line, and then each verdict from the hub. It is removed when the census ends."""

    def __init__(self, key: object) -> None:
        digest = hashlib.sha256(repr((__version__, os.environ.get("HF_ENDPOINT"), key)).encode()).hexdigest()
        self._path = cache_folder() / f"census-{digest[:24]}.jsonl"

    def read(self) -> list[list[Repository]]:
        entries = []
        with contextlib.suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # The line that an interruption cut short.
                    entries.append(
                        [Repository(**{**one, "patterns": tuple(one["patterns"])}) for one in orjson.loads(line)]
                    )
        return entries

    def add(self, repositories: Sequence[Repository]) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._path, "ab") as file:
                file.write(b"\n" + orjson.dumps(repositories))

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()


def take_census(places: Sequence[str], top: int | None, pipeline: str | None) -> CensusResult:
    try:
        listed = list(named(places))
    except OSError as error:
        raise VocabsmithError(f"{error.filename}: {error.strerror}. Check its permissions.") from None
    journal = _Journal((listed, top, pipeline))
    population, *verdicts = journal.read() or [[]]
    if not population:
        population = list(
            {one.name: one for one in [*listed, *(most_downloaded(top, pipeline) if top else ())]}.values()
        )
        journal.add(population)
    done = {one.name: one for entry in verdicts for one in entry}
    if done:
        notice(f"Resuming: {len(done):,} of {len(population):,} are done.")
    repositories = []
    with task("Classifying", len(population), "repositories") as advance:
        for member in population:
            repositories.append(verdict := done.get(member.name) or classify(member))
            if member.name not in done and verdict.left_out != "unreachable" and not os.path.exists(member.name):
                journal.add([verdict])
            if [one.left_out for one in repositories[-_MOST_UNREACHABLE:]] == ["unreachable"] * _MOST_UNREACHABLE:
                raise VocabsmithError(f"{verdict.detail} The same command goes on from here.")
            advance(1)
    journal.remove()
    return _summarise(repositories, {"top": top, "task": pipeline})


def _summarise(repositories: Sequence[Repository], settings: Mapping[str, object]) -> CensusResult:
    classified = [one for one in repositories if one.word_class]
    if not classified:
        why = repositories[0].detail if repositories else "Check --task, or name some."
        raise VocabsmithError(
            f"none of {count_of(len(repositories), 'repository', 'repositories')} could be classified. {why}"
        )
    uncounted = sum(one.downloads is None for one in classified)
    uses = Counter((one.patterns, str(one.word_class)) for one in classified)
    examples = {(one.patterns, one.word_class): one.name for one in reversed(classified)}
    names: dict[tuple[str, ...], str] = {(regex,): name for name, regex in PATTERNS.items()}
    return CensusResult(
        kind="census",
        warnings=(f"The shares by downloads leave out {uncounted:,} with no count.",)
        * (0 < uncounted < len(classified)),
        signature=sign(settings, [Fingerprint(one.name, "tokenizer", str(one.sha256)) for one in classified]),
        populations=(
            _population("all", classified),
            _population("affected-language", [one for one in classified if one.affected_language]),
        ),
        patterns=tuple(
            PatternUse(key[0], names.get(key[0]), key[1], count, examples[key]) for key, count in uses.most_common()
        ),
        left_out=dict(Counter(one.left_out for one in repositories if one.left_out).most_common()),
        repositories=tuple(repositories),
    )


def _population(name: str, members: Sequence[Repository]) -> Population:
    def shares(
        group: Iterable[Repository], weight: Callable[[Repository], int] = lambda _: 1
    ) -> dict[str, float] | None:
        totals = Counter[str | None]()
        for one in group:
            totals[one.word_class] += weight(one)
        return {kind: totals[kind] / totals.total() for kind in WORD_CLASSES} if totals.total() else None

    distinct = {one.sha256: one for one in members}.values()
    downloads = sum(one.downloads or 0 for one in members)
    by_downloads = shares(members, lambda one: one.downloads or 0)
    return Population(name, len(members), len(distinct), downloads, shares(members), shares(distinct), by_downloads)

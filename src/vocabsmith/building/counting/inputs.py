"""What `train` and `count` were given, sorted into text and stored tables, and grouped by weight."""

import numbers
import os
from collections.abc import Iterable
from dataclasses import dataclass

from vocabsmith.building.counting.schemes import choose_scheme, scheme_of_tables
from vocabsmith.building.counting.stored import StoredCounts
from vocabsmith.common.errors import VocabsmithError, check_number
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.options import CorpusLike, ReadOptions
from vocabsmith.inputs.sources import Source, as_places, find_sources, public_name, public_names
from vocabsmith.tokenizer.options import SchemeOptions
from vocabsmith.tokenizer.scheme import Scheme


@dataclass
class Part:
    """The inputs that have one weight."""

    weight: float
    corpus: Corpus | None
    tables: list[StoredCounts]


@dataclass
class Inputs:
    name: str
    parts: list[Part]
    notes: list[str]

    @classmethod
    def of(
        cls, corpus: CorpusLike, weights: Iterable[float] | None, options: ReadOptions, output: PathLike | None
    ) -> "Inputs":
        places = as_places(corpus)
        each = _checked(weights, len(places) if isinstance(places, list) else 1)
        if not isinstance(places, list):
            whole = Corpus("the iterable", places, options)
            return cls(whole.name, [Part(each[0], whole, [])], [])
        made = cls(public_names(places), [], [])
        for weight in sorted(set(each)):
            mine = [place for place, own in zip(places, each, strict=True) if own == weight]
            found = [one for place in mine for one in _sort_out(place, output, made.notes)]
            texts = [one for one in found if isinstance(one, Source)]
            tables = [one for one in found if isinstance(one, StoredCounts)]
            made.parts.append(
                Part(weight, Corpus.of_sources(public_names(mine), texts, options) if texts else None, tables)
            )
        return made

    @property
    def plain(self) -> Corpus | None:
        """The one corpus, if there is nothing to add to it or to weigh it by."""
        first = self.parts[0]
        if len(self.parts) > 1 or first.tables or first.weight != 1 or first.corpus is None:
            return None
        first.corpus.notes[:0] = self.notes
        return first.corpus

    def scheme(self, asked: SchemeOptions) -> Scheme:
        if tables := {table.source.name: table.scheme for part in self.parts for table in part.tables}:
            return scheme_of_tables(tables, asked, self.notes)
        corpora = [part.corpus for part in self.parts if part.corpus]
        if not corpora:
            raise VocabsmithError(f"{self.name}: holds only the file that is to be written. Give some text.")
        return choose_scheme(min(corpora, key=lambda one: (one.is_empty(), [file.name for file in one.sources])), asked)


def _checked(weights: Iterable[float] | None, wanted: int) -> list[float]:
    given = [] if weights is None else list(weights) if isinstance(weights, Iterable) else [weights]
    each = [float(one) if isinstance(one, numbers.Real) else one for one in given]
    for weight in each:
        check_number("--weight", weight, 1e-9, 1e9, "0.5 or 3")
    if each and len(each) != wanted:
        raise VocabsmithError(
            f"there are {wanted} inputs, and {len(each)} of --weight. Give one for each input, in order."
        )
    return each or [1] * wanted


def _sort_out(place: PathLike, output: PathLike | None, notes: list[str]) -> list[Source | StoredCounts]:
    """A folder that has a table beside the text that it was counted from must not count that text twice."""
    written = None if output is None else os.path.realpath(output)
    sources = [one for one in find_sources([place], notes) if not one.found or os.path.realpath(one.name) != written]
    found = [StoredCounts.of(one) or one for one in sources]
    table = next((one for one in found if isinstance(one, StoredCounts)), None)
    if table and (text := next((one for one in found if isinstance(one, Source) and one.size), None)):
        raise VocabsmithError(
            f"{public_name(place)}: has both a table of counts ({table.source.name}) and text ({text.name}). "
            "Name those that you want."
        )
    return found

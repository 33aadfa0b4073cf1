"""What `train` and `count` were given, sorted into text and stored tables, and grouped by weight."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from vocabsmith.building.counting.schemes import choose_scheme, scheme_of_tables
from vocabsmith.building.counting.stored import StoredCounts
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.options import CorpusLike, ReadOptions
from vocabsmith.inputs.sources import Source, as_places, find_sources, public_name, public_names
from vocabsmith.tokenizer.options import SchemeOptions
from vocabsmith.tokenizer.scheme import Scheme


class InputGroup(NamedTuple):
    """Inputs that are added up and then weighted together: their text as one corpus, and their stored tables."""

    weight: float
    corpus: Corpus | None
    tables: Sequence[StoredCounts] = ()


class Inputs:
    """The CORPUS arguments of a command, opened but not yet read.

    Those of one weight form a group. With `kept_apart`, each argument is a group of its own, in the order given.
    `output` is what the command will write, which is not taken as input where a folder or a glob holds it.
    """

    def __init__(
        self,
        corpus: CorpusLike,
        weights: Sequence[float],
        options: ReadOptions,
        *,
        output: PathLike | None,
        kept_apart: bool = False,
    ) -> None:
        self.kept_apart = kept_apart
        self.notes: list[str] = []  # Warnings that belong to no one corpus.
        self.groups: list[InputGroup] = []
        places = as_places(corpus)
        if not isinstance(places, list):
            (weight,) = _weight_of_each(weights, inputs=1)
            self.name = "the iterable"
            self.groups.append(InputGroup(weight, Corpus(self.name, places, options)))
            return
        self.name = public_names(places)
        weighted_places = list(zip(places, _weight_of_each(weights, inputs=len(places)), strict=True))
        if kept_apart:
            for place, weight in weighted_places:
                self._add_group([place], weight, options, output)
        else:
            for group_weight in sorted({weight for _, weight in weighted_places}):
                members = [place for place, weight in weighted_places if weight == group_weight]
                self._add_group(members, group_weight, options, output)

    @property
    def corpora(self) -> list[Corpus]:
        """The text of each group that has some."""
        return [group.corpus for group in self.groups if group.corpus]

    @property
    def is_one_corpus(self) -> bool:
        """Whether all is text, with nothing to add to it or to weigh it by, so that it can be read as documents."""
        if len(self.groups) > 1 or self.kept_apart:
            return False
        (group,) = self.groups
        return group.corpus is not None and not group.tables and group.weight == 1

    def take_corpus(self) -> Corpus:
        """Return the one corpus, and hand it the notes, since it then stands for all the inputs."""
        (corpus,) = self.corpora
        corpus.notes[:0] = self.notes
        self.notes = []
        return corpus

    def choose_scheme(self, options: SchemeOptions) -> Scheme:
        """Return how text is to be cut: as the stored tables were, or else as the options and the first file say."""
        stored_schemes = {table.source.name: table.scheme for group in self.groups for table in group.tables}
        if stored_schemes:
            return scheme_of_tables(stored_schemes, options, self.notes)
        if not self.corpora:
            raise VocabsmithError(f"{self.name}: holds only the file that is to be written. Give some text.")
        # By name, so that the order of the arguments changes nothing. An empty corpus comes last.
        first = min(self.corpora, key=lambda corpus: (corpus.is_empty(), [file.name for file in corpus.sources]))
        return choose_scheme(first, options)

    def _add_group(self, places: list[PathLike], weight: float, options: ReadOptions, output: PathLike | None) -> None:
        texts: list[Source] = []
        tables: list[StoredCounts] = []
        for place in places:
            place_texts, place_tables = _find_texts_and_tables(place, output, self.notes)
            texts.extend(place_texts)
            tables.extend(place_tables)
        corpus = Corpus.of_sources(public_names(places), texts, options) if texts else None
        self.groups.append(InputGroup(weight, corpus, tables))


def _weight_of_each(weights: Sequence[float], *, inputs: int) -> list[float]:
    """Return a weight for each input. Where none is given, all are 1."""
    if not weights:
        return [1] * inputs
    if len(weights) != inputs:
        raise VocabsmithError(
            f"there are {inputs} inputs, and {len(weights)} of --weight. Give one for each input, in order."
        )
    return [float(weight) for weight in weights]


def _find_texts_and_tables(
    place: PathLike, output: PathLike | None, notes: list[str]
) -> tuple[list[Source], list[StoredCounts]]:
    """Return the files of text and the stored tables that one argument names.

    It may not have both: a table beside the text that it was counted from would count that text twice.
    """
    output_path = None if output is None else os.path.realpath(output)
    texts: list[Source] = []
    tables: list[StoredCounts] = []
    for source in find_sources([place], notes):
        if source.is_discovered and os.path.realpath(source.name) == output_path:
            continue
        if table := StoredCounts.of(source):
            tables.append(table)
        else:
            texts.append(source)
    filled_texts = [text for text in texts if text.size]
    if tables and filled_texts:
        raise VocabsmithError(
            f"{public_name(place)}: has both a table of counts ({tables[0].source.name}) and text "
            f"({filled_texts[0].name}). Name those that you want."
        )
    return texts, tables

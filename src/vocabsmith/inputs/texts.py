"""Texts to measure: each file is one, under a short name."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.formats import CODE_SUFFIXES, FORMAT_OF_SUFFIX, PROSE_SUFFIXES, split_name
from vocabsmith.inputs.options import ReadOptions, Texts
from vocabsmith.inputs.sources import Source, find_sources


def open_texts(places: Texts, options: ReadOptions, notes: list[str], *, required: bool = False) -> list[Corpus]:
    options = replace(options, measuring=True)
    if isinstance(places, Mapping):
        texts = [Corpus.of(corpus, options, name=str(name)) for name, corpus in places.items()]
    else:
        texts = _open_files(places, options, notes)
    if required and not texts:
        raise VocabsmithError("there is no text to measure. Give a file.")
    return texts


def _open_files(places: PathLike | Iterable[PathLike], options: ReadOptions, notes: list[str]) -> list[Corpus]:
    found = find_sources([places] if isinstance(places, str | os.PathLike) else places, notes)
    sources = [replace(source, in_source_tree=False) for source in {source.name: source for source in found}.values()]
    return [Corpus(name, [source], options) for name, source in zip(_names(sources), sources, strict=True)]


def _names(sources: list[Source]) -> list[str]:
    """A file's name less its suffixes, with as many folders in front as it takes to tell it from the others."""
    parts = []
    for source in sources:
        stem, suffix = split_name(source.name)
        known = suffix in FORMAT_OF_SUFFIX or suffix in CODE_SUFFIXES or suffix in PROSE_SUFFIXES
        parts.append([*source.name.replace(os.sep, "/").split("/")[:-1], stem if known else stem + suffix])
    names = [one[-1] for one in parts]
    for depth in range(2, max(map(len, parts), default=0) + 1):
        uses = Counter(names)
        names = ["/".join(one[-depth:]) if uses[name] > 1 else name for name, one in zip(names, parts, strict=True)]
    uses = Counter(names)
    return [source.name if uses[name] > 1 else name for name, source in zip(names, sources, strict=True)]

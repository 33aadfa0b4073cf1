"""Read a text for measuring: whole documents, each with its size."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from vocabsmith.building.bpe.table import PADDING
from vocabsmith.inputs.batch import Batch, finished
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.metrics.units import WORD, Extent
from vocabsmith.native import Array
from vocabsmith.native.utf8 import END
from vocabsmith.tokenizer.classes import class_table
from vocabsmith.tokenizer.scan import GRAMMARS, cut


def whole_batches(text: Corpus) -> Iterator[Batch]:
    return finished(text.batches(f"Reading {text.name}"))


def pre_token_counts(batch: Batch, pattern: str) -> Array:
    """How many pre-tokens each document has under a named pattern."""
    text, borders = np.frombuffer(batch.text + PADDING, np.uint8), np.empty(len(batch.text) + 1, np.int64)
    pieces = cut(text, 0, len(batch.text), class_table(), GRAMMARS[pattern], borders)
    return np.diff(np.flatnonzero(text[borders[:pieces]] == END), prepend=-1) - 1


class Column:
    """One number a document, gathered a batch at a time."""

    def __init__(self) -> None:
        self._parts: list[Array] = []

    def add(self, values: Array | list[int]) -> None:
        self._parts.append(np.asarray(values, np.int64))

    @property
    def values(self) -> Array:
        self._parts = [np.concatenate(self._parts)]
        return self._parts[0]

    @property
    def total(self) -> int:
        return int(self.values.sum())


@dataclass
class Sizes:
    """What a text measures before any tokenizer sees it."""

    extent: Extent = field(default_factory=Extent)
    bytes: Column = field(default_factory=Column)
    words: Column = field(default_factory=Column)
    characters: Column = field(default_factory=Column)
    lines: int = 0

    def add(self, batch: Batch) -> list[str]:
        """Take a batch's measure, and return its documents."""
        raw = batch.documents()
        documents = [document.decode() for document in raw]
        self.extent.add(batch)
        self.bytes.add(list(map(len, raw)))
        self.words.add([len(document.split()) for document in documents])
        self.characters.add(list(map(len, documents)))
        self.lines += sum(len(document.splitlines()) for document in raw)
        return documents

    def units(self, per: str) -> tuple[Array, int]:
        """Each document's words or characters, and how many of those make one unit."""
        return (self.words.values, 1) if per == WORD else (self.characters.values, 100)

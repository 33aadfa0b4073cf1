"""What a task is: how its files are laid out, and the examples read from them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

# The types of task, by what a text has.
CLASSES = "classes"  # One class out of several.
LABELS = "labels"  # Several labels that are each yes, no or unknown.
REGRESSION = "regression"  # A number.
TRANSLATION = "translation"  # Another text.

METRICS = {  # The first is the default.
    CLASSES: ("accuracy", "f1", "matthews", "roc_auc"),
    LABELS: ("roc_auc", "accuracy", "f1", "matthews"),
    REGRESSION: ("pearson", "spearman"),
    TRANSLATION: ("bleu",),
}
SPLITS = ("scaffold", "random")


@dataclass(frozen=True)
class Columns:
    """The names of the columns of a table that hold a task's texts and labels."""

    texts: tuple[str, ...]  # One, or a pair.
    labels: tuple[str, ...]  # Empty for every other column but `ignored`.
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """How a task is read from its files, and how it is scored."""

    type: str  # A key of METRICS.
    metrics: tuple[str, ...]  # The score is their mean.
    columns: tuple[Columns, ...] = ()  # The first that the file has is taken. Empty for a translation in two files.
    split: str | None = None  # One of SPLITS, for a task in one file.
    test_names: tuple[str, ...] = ("test", "dev", "validation")  # For a task in a folder. The first found is scored.


@dataclass(frozen=True)
class Examples:
    """Texts, or pairs of texts, each with its right answer."""

    texts: list[tuple[str, ...]]
    targets: list[Any]  # A class's number, a row of 0, 1 and NaN, a value, or a translation.

    def only(self, indexes: Sequence[int]) -> "Examples":
        """Return the examples at these indexes."""
        return Examples([self.texts[index] for index in indexes], [self.targets[index] for index in indexes])


@dataclass(frozen=True)
class Task:
    """A task that has been read and checked, ready for fine-tuning."""

    name: str
    type: str  # A key of METRICS.
    metrics: tuple[str, ...]
    outputs: tuple[str, ...]  # The names of the classes, or of the label columns.
    train: Examples
    test: Examples
    warnings: tuple[str, ...] = ()
    bleu_tokenizer: str = "13a"

    @property
    def sha256(self) -> str:
        """The hash of all that can change a score, whatever files it came from."""
        content = [self.type, self.metrics, self.outputs, self.train, self.test, self.bleu_tokenizer]
        return hashlib.sha256(orjson.dumps(content)).hexdigest()

"""What a task is: how its files are laid out, and the examples read from them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

CLASSES, LABELS, REGRESSION, TRANSLATION = "classes", "labels", "regression", "translation"
METRICS = {  # The first is the default.
    CLASSES: ("accuracy", "f1", "matthews", "roc_auc"),
    LABELS: ("roc_auc", "accuracy", "f1", "matthews"),
    REGRESSION: ("pearson", "spearman"),
    TRANSLATION: ("bleu",),
}
SPLITS = ("scaffold", "random")


@dataclass(frozen=True)
class Columns:
    texts: tuple[str, ...]  # One, or a pair.
    labels: tuple[str, ...]  # Empty for every other column but `ignored`.
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    type: str
    metrics: tuple[str, ...]  # The score is their mean.
    columns: tuple[Columns, ...] = ()  # The first that the file has is taken.
    split: str | None = None  # For a task in one file.
    test_names: tuple[str, ...] = ("test", "dev", "validation")  # For a task in a folder.


@dataclass(frozen=True)
class Examples:
    texts: list[tuple[str, ...]]
    targets: list[Any]  # A class's number, a row of 0, 1 and NaN, a value, or a translation.

    def only(self, places: Sequence[int]) -> "Examples":
        return Examples([self.texts[at] for at in places], [self.targets[at] for at in places])


@dataclass(frozen=True)
class Task:
    name: str
    type: str
    metrics: tuple[str, ...]
    outputs: tuple[str, ...]  # The names of the classes, or of the label columns.
    train: Examples
    test: Examples
    warnings: tuple[str, ...] = ()
    bleu_tokenizer: str = "13a"

    @property
    def sha256(self) -> str:
        content = [self.type, self.metrics, self.outputs, self.train, self.test, self.bleu_tokenizer]
        return hashlib.sha256(orjson.dumps(content)).hexdigest()

"""Rows of text to a task: check each label, split, and say what was left out."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import count_of
from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import is_number
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.studies.tasks import splits
from vocabsmith.studies.tasks.files import TaskRow, read_parallel, read_table
from vocabsmith.studies.tasks.task import CLASSES, LABELS, REGRESSION, TRANSLATION, Columns, Examples, Layout, Task

_MISSING = ("", "na", "n/a", "nan", "null")
_FLAGS = {"0": 0.0, "false": 0.0, "no": 0.0, "1": 1.0, "true": 1.0, "yes": 1.0, **dict.fromkeys(_MISSING, math.nan)}
_MOST_CLASSES = 10_000


@dataclass(frozen=True)
class TaskFiles:
    name: str
    layout: Layout
    train: Sequence[str]  # For a translation without columns, the source and the target.
    test: Sequence[str]  # Empty where the layout splits one file.
    options: ReadOptions
    max_examples: int | None = None
    bleu_tokenizer: str = "13a"


def read_task(files: TaskFiles) -> Task:
    layout, ledger = files.layout, Ledger(files.options.skip_bad)
    labels, train = _rows(files.train, files, ledger)
    if files.test:
        _, test = _rows(files.test, files, ledger, labels)
    else:
        train, test = _split(train, layout, ledger)
    if not train or not test:
        raise VocabsmithError(
            f"{files.train[0]}: leaves no examples for {'the test' if train else 'training'}. Give more."
        )
    outputs = _classes(train, files) if layout.type == CLASSES else labels
    if files.max_examples and len(train) > files.max_examples:
        train = [train[at] for at in sorted(splits.shuffled(len(train))[: files.max_examples])]
    parts = [_examples(rows, layout.type, outputs, ledger) for rows in (train, test)]
    warnings = [*ledger.warnings(), *_warnings(parts[0], parts[1], layout, files)]
    return Task(
        files.name, layout.type, layout.metrics, outputs, parts[0], parts[1], tuple(warnings), files.bleu_tokenizer
    )


def _rows(
    places: Sequence[str], files: TaskFiles, ledger: Ledger, expected: tuple[str, ...] | None = None
) -> tuple[tuple[str, ...], list[TaskRow]]:
    """Return the names of the label columns, and the rows that have a text and a label."""
    layout, labels = files.layout, tuple[str, ...](["translation"])
    if layout.columns:
        # Where the labels are "every other column", the test file may have them in another order.
        layouts = [one if one.labels or not expected else Columns(one.texts, expected) for one in layout.columns]
        columns, rows = read_table(places, layouts, files.options, ledger)
        labels = columns.labels
        if len(labels) > 1 and layout.type != LABELS:
            raise VocabsmithError(f'{places[0]}: has {len(labels)} label columns. Name one, or write type = "labels".')
    else:
        rows = read_parallel(places, files.options)
    # Among classes that are words, NA may be one of them.
    words = layout.type == CLASSES and not all(
        is_number(one) or one.lower() in _FLAGS for row in rows for one in row.labels
    )
    kept, missing = [], ("",) if words or layout.type == TRANSLATION else _MISSING
    for row in rows:
        if not all(row.texts):
            ledger.note("example", "without a text left out", row.place)
        elif all(label.lower() in missing for label in row.labels):
            ledger.note("example", "without a label left out", row.place)
        else:
            kept.append(row if layout.type == TRANSLATION else row._replace(labels=tuple(map(_plain, row.labels))))
    return labels, kept


def _plain(label: str) -> str:
    """A spreadsheet writes 1 as 1.0 or 1,0, and true as TRUE."""
    if found := re.fullmatch(r"([-+]?\d+)[.,]0+", label):
        return found[1]
    return label.lower() if label.lower() in _FLAGS else label


def _split(rows: list[TaskRow], layout: Layout, ledger: Ledger) -> tuple[list[TaskRow], list[TaskRow]]:
    if layout.split == "scaffold":
        cores = splits.scaffolds([row.texts[0] for row in rows])
        for row in (row for row, core in zip(rows, cores, strict=True) if core is None):
            ledger.note("molecule", "that RDKit cannot read left out", row.place)
        train, test = splits.scaffold_split(cores)
    else:
        train, test = splits.random_split([row.texts for row in rows])
    return [rows[at] for at in train], [rows[at] for at in test]


def _classes(train: Sequence[TaskRow], files: TaskFiles) -> tuple[str, ...]:
    names = sorted({row.labels[0] for row in train})
    if not 2 <= len(names) <= min(_MOST_CLASSES, max(len(train) // 2, 2)):
        raise VocabsmithError(
            f"{files.train[0]}: has {count_of(len(names), 'class', 'classes')} in {len(train):,} examples. "
            'Check `label`; for numbers on a scale, write type = "regression".'
        )
    return tuple(names)


def _examples(rows: Sequence[TaskRow], kind: str, outputs: Sequence[str], ledger: Ledger) -> Examples:
    examples, numbers = Examples([], []), {name: at for at, name in enumerate(outputs)}
    for row in rows:
        label = row.labels[0]
        try:
            if kind == CLASSES:
                problem = "a class that training has"
                examples.targets.append(numbers[label])
            elif kind == LABELS:
                problem, label = "0, 1 or empty", next((one for one in row.labels if one not in _FLAGS), label)
                examples.targets.append([_FLAGS[one] for one in row.labels])
            else:
                problem = "a number"
                examples.targets.append(_number(label) if kind == REGRESSION else label)
            examples.texts.append(row.texts)
        except (KeyError, ValueError):
            ledger.bad(row.place, f"the label {label[:40]!r} is not {problem}", "Mend it, check `label`")
    return examples


def _number(label: str) -> float:
    """A decimal comma is read, unless it may as well mark thousands."""
    value = float(label if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", label) else label.replace(",", "."))
    if not math.isfinite(value):
        raise ValueError(label)
    return value


def _warnings(train: Examples, test: Examples, layout: Layout, files: TaskFiles) -> Iterator[str]:
    """Also refuse, before any model is trained, a test that cannot be scored."""
    place = (files.test or files.train)[0]
    if not train.texts or not test.texts:
        raise VocabsmithError(f"{place}: no example is left. Check `text` and `label`.")
    if layout.type == LABELS:
        values = np.array(test.targets)
        if not (both := int(((values == 0).any(0) & (values == 1).any(0)).sum())):
            raise VocabsmithError(f"{place}: no label is both 0 and 1 among the test examples. Give more of them.")
        if both < values.shape[1]:
            yield f"{count_of(values.shape[1] - both, 'label')} with one value in the test set left out of the score."
    elif layout.type != TRANSLATION and len(set(test.targets)) < 2:
        raise VocabsmithError(f"{place}: every test example has the same label. Give a test set with its labels.")
    if layout.type == CLASSES and (lone := list(Counter(train.targets).values()).count(1)):
        yield f"{count_of(lone, 'class', 'classes')} with only one training example. Check the labels for slips."
    known = set(train.texts)
    if leaked := sum(one in known for one in test.texts):
        yield f"{leaked:,} of {len(test.texts):,} test texts are training texts too."

"""Turn the labels of a task's rows, which are text, into the targets that a model learns."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from vocabsmith.inputs.batch import Ledger
from vocabsmith.inputs.fields import is_number
from vocabsmith.studies.tasks.files import TaskRow
from vocabsmith.studies.tasks.task import CLASSES, LABELS, REGRESSION, TRANSLATION, Examples

_UNKNOWN = ("", "na", "n/a", "nan", "null")
_VALUE_OF_FLAG = {
    **dict.fromkeys(("0", "false", "no"), 0.0),
    **dict.fromkeys(("1", "true", "yes"), 1.0),
    **dict.fromkeys(_UNKNOWN, math.nan),
}
_LABEL_SHOWN = 40  # In characters.


class _BadLabel(Exception):
    def __init__(self, label: str, expected: str) -> None:
        super().__init__(f"the label {label[:_LABEL_SHOWN]!r} is not {expected}")


def complete_rows(rows: Sequence[TaskRow], task_type: str, ledger: Ledger) -> list[TaskRow]:
    """Return the rows that have their texts and a label, with each label in its plain spelling. Note the others."""
    gaps: Sequence[str] = _UNKNOWN
    if task_type == TRANSLATION or (task_type == CLASSES and _has_words_as_labels(rows)):
        gaps = ("",)  # Among words, NA may be one of them.
    complete = []
    for row in rows:
        if not all(row.texts):
            ledger.note("example", "without a text left out", row.place)
        elif all(label.lower() in gaps for label in row.labels):
            ledger.note("example", "without a label left out", row.place)
        elif task_type == TRANSLATION:
            complete.append(row)
        else:
            complete.append(row._replace(labels=tuple(_plain_spelling(label) for label in row.labels)))
    return complete


def examples_of(rows: Sequence[TaskRow], task_type: str, outputs: Sequence[str], ledger: Ledger) -> Examples:
    """Return the rows with their targets. One whose label does not suit the task goes to the ledger as a bad one."""
    number_of_class = {name: number for number, name in enumerate(outputs)}
    examples = Examples(texts=[], targets=[])
    for row in rows:
        try:
            target = _target(row.labels, task_type, number_of_class)
        except _BadLabel as problem:
            ledger.bad_record(row.place, str(problem), "Mend it, check `label`")
            continue
        examples.texts.append(row.texts)
        examples.targets.append(target)
    return examples


def _has_words_as_labels(rows: Sequence[TaskRow]) -> bool:
    labels = {label for row in rows for label in row.labels}
    return any(not is_number(label) and label.lower() not in _VALUE_OF_FLAG for label in labels)


def _plain_spelling(label: str) -> str:
    """Undo what a spreadsheet does to a label: it writes 1 as 1.0 or 1,0, and true as TRUE."""
    whole_number = re.fullmatch(r"([-+]?\d+)[.,]0+", label)
    if whole_number:
        return whole_number[1]
    return label.lower() if label.lower() in _VALUE_OF_FLAG else label


def _target(labels: Sequence[str], task_type: str, number_of_class: Mapping[str, int]) -> Any:
    """Return a row of 0, 1 and NaN, a class's number, a value, or a translation."""
    if task_type == LABELS:
        return [_flag_value(label) for label in labels]
    label = labels[0]
    if task_type == CLASSES:
        if label not in number_of_class:
            raise _BadLabel(label, "a class that training has")
        return number_of_class[label]
    if task_type == REGRESSION:
        return _number(label)
    return label


def _flag_value(label: str) -> float:
    if label not in _VALUE_OF_FLAG:
        raise _BadLabel(label, "0, 1 or empty")
    return _VALUE_OF_FLAG[label]


def _number(label: str) -> float:
    """Read a finite number. A decimal comma is read, as in "1,5", unless it may as well mark thousands: "1,500"."""
    try:
        value = float(label.replace(",", "."))
    except ValueError:
        raise _BadLabel(label, "a number") from None
    if not math.isfinite(value) or re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", label):
        raise _BadLabel(label, "a number")
    return value

"""The layouts of GLUE, GUE and MoleculeNet, each with the metric that He, Zeng and Jiang (2025) report."""

import re

from vocabsmith.studies.tasks.task import CLASSES, LABELS, REGRESSION, Columns, Layout

_PAIR = ("sentence1", "sentence2")
# GLUE keeps its test labels secret, so the dev set is scored.
_GLUE_TEST_NAMES = ("dev", "dev_matched", "validation", "validation_matched")


def _glue(*headers: tuple[str, ...], metrics: tuple[str, ...] = ("accuracy",), task_type: str = CLASSES) -> Layout:
    """Return the layout of a GLUE task under each of its headers. A header names the texts, then the label."""
    columns = tuple(Columns(texts=header[:-1], labels=header[-1:]) for header in headers)
    return Layout(type=task_type, metrics=metrics, columns=columns, test_names=_GLUE_TEST_NAMES)


def _molecules(text: str, *, labels: tuple[str, ...] = (), ignored: tuple[str, ...] = ()) -> Layout:
    """Return the layout of a MoleculeNet task. Without `labels`, every other column but `ignored` is one."""
    columns = Columns(texts=(text,), labels=labels, ignored=ignored)
    return Layout(type=LABELS, metrics=("roc_auc",), columns=(columns,), split="scaffold")


# A table without a header has columns "1", "2" and so on.
PUBLISHED = {
    "cola": _glue(("4", "2"), ("sentence", "label"), metrics=("matthews",)),
    "sst-2": _glue(("sentence", "label")),
    "mrpc": _glue(("#1 String", "#2 String", "Quality"), (*_PAIR, "label"), metrics=("accuracy", "f1")),
    "sts-b": _glue(
        (*_PAIR, "score"), (*_PAIR, "label"), ("1", "2", "3"), metrics=("pearson", "spearman"), task_type=REGRESSION
    ),
    "qqp": _glue(
        ("question1", "question2", "is_duplicate"), ("question1", "question2", "label"), metrics=("accuracy", "f1")
    ),
    "mnli": _glue((*_PAIR, "gold_label"), ("premise", "hypothesis", "label")),
    "qnli": _glue(("question", "sentence", "label")),
    "rte": _glue((*_PAIR, "label")),
    "gue": Layout(type=CLASSES, metrics=("accuracy",), columns=(Columns(texts=("sequence",), labels=("label",)),)),
    "bbbp": _molecules("smiles", labels=("p_np",)),
    "bace": _molecules("mol", labels=("Class",)),
    "clintox": _molecules("smiles", labels=("FDA_APPROVED", "CT_TOX")),
    "hiv": _molecules("smiles", labels=("HIV_active",)),
    "sider": _molecules("smiles"),
    "tox21": _molecules("smiles", ignored=("mol_id",)),
}


def find_published(name: str) -> Layout | None:
    """Return the layout of a published task, or None. `SST2` and `sst_2` are `sst-2`."""
    wanted = re.sub("[-_]", "", name.lower())
    for published_name, layout in PUBLISHED.items():
        if published_name.replace("-", "") == wanted:
            return layout
    return None

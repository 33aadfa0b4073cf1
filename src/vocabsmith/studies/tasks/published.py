"""The layouts of GLUE, GUE and MoleculeNet, each with the metric that He, Zeng and Jiang (2025) report."""

import re

from vocabsmith.studies.tasks.task import CLASSES, LABELS, REGRESSION, Columns, Layout

_PAIR = ("sentence1", "sentence2")


def _glue(metrics: str, *layouts: tuple[str, ...], type: str = CLASSES) -> Layout:
    """The last column of each layout is the label. GLUE keeps its test labels secret, so the dev set is scored."""
    columns = tuple(Columns(one[:-1], one[-1:]) for one in layouts)
    return Layout(
        type, tuple(metrics.split()), columns, None, ("dev", "dev_matched", "validation", "validation_matched")
    )


def _molecules(text: str, *labels: str, ignored: tuple[str, ...] = ()) -> Layout:
    return Layout(LABELS, ("roc_auc",), (Columns((text,), labels, ignored),), "scaffold")


# A table without a header has columns "1", "2" and so on.
PUBLISHED = {
    "cola": _glue("matthews", ("4", "2"), ("sentence", "label")),
    "sst-2": _glue("accuracy", ("sentence", "label")),
    "mrpc": _glue("accuracy f1", ("#1 String", "#2 String", "Quality"), (*_PAIR, "label")),
    "sts-b": _glue("pearson spearman", (*_PAIR, "score"), (*_PAIR, "label"), ("1", "2", "3"), type=REGRESSION),
    "qqp": _glue("accuracy f1", ("question1", "question2", "is_duplicate"), ("question1", "question2", "label")),
    "mnli": _glue("accuracy", (*_PAIR, "gold_label"), ("premise", "hypothesis", "label")),
    "qnli": _glue("accuracy", ("question", "sentence", "label")),
    "rte": _glue("accuracy", (*_PAIR, "label")),
    "gue": Layout(CLASSES, ("accuracy",), (Columns(("sequence",), ("label",)),)),
    "bbbp": _molecules("smiles", "p_np"),
    "bace": _molecules("mol", "Class"),
    "clintox": _molecules("smiles", "FDA_APPROVED", "CT_TOX"),
    "hiv": _molecules("smiles", "HIV_active"),
    "sider": _molecules("smiles"),
    "tox21": _molecules("smiles", ignored=("mol_id",)),
}


def find_published(name: str) -> Layout | None:
    """`SST2` and `sst_2` are `sst-2`."""
    wanted = re.sub("[-_]", "", name.lower())
    return next((layout for key, layout in PUBLISHED.items() if key.replace("-", "") == wanted), None)

"""The [tasks.NAME] tables of a study file."""

import os
from dataclasses import replace

from vocabsmith.common.errors import check_choice
from vocabsmith.studies.pretraining.recipe_file import read_finetuning, read_reading
from vocabsmith.studies.pretraining.settings import DENOISING, Finetuning
from vocabsmith.studies.study_file import StudyTable
from vocabsmith.studies.tasks.files import find_split
from vocabsmith.studies.tasks.published import PUBLISHED, find_published
from vocabsmith.studies.tasks.reading import TaskFiles
from vocabsmith.studies.tasks.task import CLASSES, LABELS, METRICS, SPLITS, TRANSLATION, Columns, Layout

_BLEU_TOKENIZERS = ("13a", "intl", "zh", "char", "none")  # The others need a download or another package.


def read_task_table(task: StudyTable, name: str, kind: str, usual: Finetuning) -> tuple[TaskFiles, Finetuning]:
    layout, finetuning = _layout(task, name), read_finetuning(task, usual)
    if (layout.type == TRANSLATION) != (kind == DENOISING):
        wanted = DENOISING if layout.type == TRANSLATION else 'masked" or "causal'
        raise task.error(f'a {kind} model cannot take a task of this type. Under [model], write kind = "{wanted}".')
    bleu_tokenizer = task.value("bleu_tokenizer", str, "13a") if layout.type == TRANSLATION else "13a"
    with task.checking():
        check_choice("--bleu-tokenizer", bleu_tokenizer, _BLEU_TOKENIZERS)
    train, test = _places(task, layout)
    if test and task.has("split"):
        raise task.error("has a test file, so `split` would do nothing. Leave it out, or give one file as `path`.")
    options = read_reading(task, corpus=False)
    return TaskFiles(name, layout, train, test, options, finetuning.max_examples, bleu_tokenizer), finetuning


def _layout(task: StudyTable, name: str) -> Layout:
    """A published task is known by `benchmark`, or by its own name. Any key overrides what is known."""
    benchmark = task.value("benchmark", str, None)
    known = find_published(benchmark or name)
    texts, labels = tuple(task.values("text", str, [])), tuple(task.values("label", str, []))
    kind = task.value("type", str, known.type if known else LABELS if len(labels) > 1 else CLASSES)
    metrics, split = task.values("metric", str, []), task.value("split", str, known.split if known else None)
    with task.checking():
        if benchmark is not None and not known:
            check_choice("--benchmark", benchmark, PUBLISHED)
        check_choice("--type", kind, METRICS)
        for metric in metrics:
            check_choice("--metric", metric, METRICS[kind])
        if split is not None:
            check_choice("--split", split, SPLITS)
    if len(texts) > 2 or (len(labels) > 1 and kind != LABELS):
        raise task.error('takes one or two columns as `text`, and one as `label` unless type = "labels".')
    plain = () if kind == TRANSLATION and not texts else (Columns(("text",), () if kind == LABELS else ("label",)),)
    columns = tuple(
        replace(one, texts=texts or one.texts, labels=labels or one.labels)
        for one in (known.columns if known else plain)
    )
    usual = known.metrics if known and known.type == kind else METRICS[kind][:1]
    layout = Layout(kind, tuple(dict.fromkeys(metrics)) or usual, columns, split)
    return replace(layout, test_names=known.test_names) if known else layout


def _places(task: StudyTable, layout: Layout) -> tuple[list[str], list[str]]:
    path = task.value("path", str, None)
    train, test = (list(map(task.path, task.values(key, str, []))) for key in ("train", "test"))
    if not layout.columns:
        if path or len(train) != 2 or len(test) != 2:
            raise task.error('needs `train` and `test`, each as a source file and a target file: ["a.de", "a.en"].')
    elif path and os.path.isdir(folder := task.path(path)):
        with task.checking():
            return train or find_split(folder, ["train"]), test or find_split(folder, layout.test_names)
    elif path and not train and not test:
        if layout.split is None:
            raise task.error('is one file. Write split = "random" or "scaffold", or give `train` and `test`.')
        return [task.path(path)], []
    elif path or not train or not test:
        raise task.error("needs `train` and `test`, or else a `path` to a folder of both or to one file.")
    return train, test

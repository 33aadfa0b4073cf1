"""Score predictions with scikit-learn, SciPy and sacreBLEU. Every score is out of 100, as in the papers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vocabsmith.native import Array
from vocabsmith.studies.tasks.task import CLASSES, LABELS, REGRESSION, TRANSLATION, Task

_YES_AND_NO = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))


def score(task: Task, predictions: Sequence[Any]) -> dict[str, Any]:
    """`score` is the mean of `metrics`. `constant` says that the model gave every example the same answer."""
    if task.type == TRANSLATION:
        from sacrebleu.metrics.bleu import BLEU

        bleu = BLEU(tokenize=task.bleu_tokenizer, force=True)
        value = bleu.corpus_score(predictions, [task.test.targets]).score
        about = {"constant": len(set(predictions)) == 1, "bleu_signature": str(bleu.get_signature())}
        return {"score": value, "metrics": {"bleu": value}, **about}
    truth, guessed = np.array(task.test.targets), np.array(predictions)
    measure = {CLASSES: _classes, LABELS: _labels, REGRESSION: _correlation}[task.type]
    metrics = {name: 100 * float(measure(name, truth, guessed, task.outputs)) for name in task.metrics}
    answers = guessed.argmax(1) if task.type == CLASSES and task.metrics != ("roc_auc",) else guessed
    return {
        "score": sum(metrics.values()) / len(metrics),
        "metrics": metrics,
        "constant": bool((answers == answers[0]).all()),
    }


def chance(task: Task) -> float | None:
    """The score of a model that ignores the text and answers with the training labels' frequencies."""
    if task.type == TRANSLATION:
        return None
    targets = np.array(task.train.targets)
    if task.type == CLASSES:
        answer = np.bincount(targets, minlength=len(task.outputs)) / len(targets)
    else:
        answer = np.nansum(targets, 0) / np.maximum((~np.isnan(targets)).sum(0), 1)
    return float(score(task, [answer] * len(task.test.targets))["score"])


def _classes(name: str, truth: Array, chances: Array, classes: Sequence[str]) -> Any:
    from sklearn import metrics

    if name == "roc_auc":  # Each class of the test set against the rest. For two classes both give the same.
        return np.mean([metrics.roc_auc_score(truth == one, chances[:, one]) for one in np.unique(truth)])
    if name == "f1":
        average = "binary" if tuple(classes) in _YES_AND_NO else "macro"
        return metrics.f1_score(truth, chances.argmax(1), average=average, zero_division=0)
    return (metrics.accuracy_score if name == "accuracy" else metrics.matthews_corrcoef)(truth, chances.argmax(1))


def _labels(name: str, truth: Array, chances: Array, _: Sequence[str]) -> Any:
    """The mean over the labels that take both values, each on the examples where it is known."""
    scores = []
    for column, chance_of_one in zip(truth.T, chances.T, strict=True):
        known = ~np.isnan(column)
        if len(set(column[known])) == 2:
            both = np.stack([1 - chance_of_one[known], chance_of_one[known]], 1)
            scores.append(_classes(name, column[known].astype(int), both, _YES_AND_NO[0]))
    return np.mean(scores)


def _correlation(name: str, truth: Array, values: Array, _: Sequence[str]) -> Any:
    from scipy import stats

    if (values == values[0]).all():  # Not defined. It tells nothing, which is what 0 says.
        return 0.0
    return (stats.pearsonr if name == "pearson" else stats.spearmanr)(truth, values).statistic

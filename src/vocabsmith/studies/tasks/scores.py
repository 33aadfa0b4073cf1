"""Score predictions with scikit-learn, SciPy and sacreBLEU. Every score is out of 100, as in the papers."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np

from vocabsmith.native import Array
from vocabsmith.studies.tasks.task import CLASSES, LABELS, TRANSLATION, Task

# Pairs of classes of which the second is the positive one, so that F1 is taken of it alone.
_NO_AND_YES = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))


class TaskScore(TypedDict):
    """How well a model did on a task's test examples."""

    score: float  # The mean of `metrics`.
    metrics: dict[str, float]
    constant: bool  # The model gave every example the same answer.
    bleu_signature: NotRequired[str]


def score(task: Task, predictions: Sequence[Any]) -> TaskScore:
    """Score one prediction for each test example: a probability for each class or label, a number, or a translation."""
    if task.type == TRANSLATION:
        return _score_translations(task, predictions)
    truth = np.array(task.test.targets)
    predicted = np.array(predictions)
    metrics = {name: 100 * _metric(name, task, truth, predicted) for name in task.metrics}
    answers = predicted
    if task.type == CLASSES and task.metrics != ("roc_auc",):  # The other metrics see only the likeliest class.
        answers = predicted.argmax(1)
    return TaskScore(
        score=sum(metrics.values()) / len(metrics), metrics=metrics, constant=bool((answers == answers[0]).all())
    )


def chance(task: Task) -> float | None:
    """Return the score of a model that ignores the text and answers with the training labels' frequencies, or mean."""
    if task.type == TRANSLATION:
        return None
    targets = np.array(task.train.targets)
    if task.type == CLASSES:
        answer = np.bincount(targets, minlength=len(task.outputs)) / len(targets)
    else:
        known_counts = (~np.isnan(targets)).sum(0)
        answer = np.nansum(targets, 0) / np.maximum(known_counts, 1)
    return score(task, [answer] * len(task.test.targets))["score"]


def _score_translations(task: Task, translations: Sequence[str]) -> TaskScore:
    from sacrebleu.metrics.bleu import BLEU

    bleu = BLEU(tokenize=task.bleu_tokenizer, force=True)  # `force` only silences a warning about tokenized text.
    value = bleu.corpus_score(translations, [task.test.targets]).score
    return TaskScore(
        score=value,
        metrics={"bleu": value},
        constant=len(set(translations)) == 1,
        bleu_signature=str(bleu.get_signature()),
    )


def _metric(name: str, task: Task, truth: Array, predicted: Array) -> float:
    """Return one metric, out of 1."""
    if task.type == CLASSES:
        return _class_metric(name, truth, predicted, is_yes_or_no=tuple(task.outputs) in _NO_AND_YES)
    if task.type == LABELS:
        return _label_metric(name, truth, predicted)
    return _correlation(name, truth, predicted)


def _class_metric(name: str, truth: Array, probabilities: Array, *, is_yes_or_no: bool) -> float:
    """Return a metric of class numbers against a row of probabilities for each example."""
    from sklearn import metrics

    if name == "roc_auc":  # Each class of the test set against the rest. For two classes both give the same.
        areas = [metrics.roc_auc_score(truth == number, probabilities[:, number]) for number in np.unique(truth)]
        return float(np.mean(areas))
    answers = probabilities.argmax(1)
    if name == "f1":
        return float(metrics.f1_score(truth, answers, average="binary" if is_yes_or_no else "macro", zero_division=0))
    if name == "accuracy":
        return float(metrics.accuracy_score(truth, answers))
    return float(metrics.matthews_corrcoef(truth, answers))


def _label_metric(name: str, truth: Array, probabilities: Array) -> float:
    """Return a metric's mean over the labels that take both values, each on the examples where it is known."""
    scores = []
    for values, probability_of_yes in zip(truth.T, probabilities.T, strict=True):
        known = ~np.isnan(values)
        if len(set(values[known])) == 2:
            no_and_yes = np.stack([1 - probability_of_yes[known], probability_of_yes[known]], axis=1)
            scores.append(_class_metric(name, values[known].astype(int), no_and_yes, is_yes_or_no=True))
    return float(np.mean(scores))


def _correlation(name: str, truth: Array, predicted: Array) -> float:
    """Return Pearson's or Spearman's correlation."""
    from scipy import stats

    if (predicted == predicted[0]).all():  # Not defined. It tells nothing, which is what 0 says.
        return 0.0
    if name == "pearson":
        return float(stats.pearsonr(truth, predicted).statistic)
    return float(stats.spearmanr(truth, predicted).statistic)

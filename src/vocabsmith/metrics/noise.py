"""Whether arms that were each run with a few seeds differ by more than their seeds do."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.native import Array


def least_difference(scores: Array) -> float | None:
    """Tukey's (1949) least significant difference of two rows' means, at 95%. A row is an arm, a column a seed.

    It holds for all pairs at once, so the best arm may be chosen after the fact.
    """
    from scipy.stats import studentized_range

    arms, seeds = scores.shape
    if seeds < 2:
        return None
    error = np.sqrt(scores.var(axis=1, ddof=1).mean() / seeds)
    return float(studentized_range.ppf(0.95, arms, arms * (seeds - 1)) * error)


def rank_correlation(pairs: Sequence[tuple[float, float]]) -> tuple[float | None, float | None]:
    """Spearman's, and its two-sided p-value by permutation, which is exact for up to eight pairs."""
    from scipy import stats

    ranks = [stats.rankdata(column) for column in zip(*pairs, strict=True)]
    if len(pairs) < 3 or not all(column.std() for column in ranks):
        return None, None
    one, other = ((column - column.mean()) / np.linalg.norm(column - column.mean()) for column in ranks)
    test = stats.permutation_test(
        [one],
        lambda shuffled, axis: (shuffled * other).sum(axis),
        permutation_type="pairings",
        n_resamples=50_000,
        random_state=0,
    )
    return float(np.clip(test.statistic, -1, 1)), float(test.pvalue)

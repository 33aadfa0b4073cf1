"""Whether arms that were each run with a few seeds differ by more than their seeds do."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.native import Array


def least_difference(scores: Array) -> float | None:
    """Return Tukey's (1949) least significant difference of two rows' means, at 95%, or None for a single seed.

    A row is an arm, and a column a seed. It holds for all pairs at once, so the best arm may be chosen after the fact.
    """
    from scipy.stats import studentized_range

    arms, seeds = scores.shape
    if seeds < 2:
        return None
    standard_error = np.sqrt(scores.var(axis=1, ddof=1).mean() / seeds)
    return float(studentized_range.ppf(0.95, arms, arms * (seeds - 1)) * standard_error)


def rank_correlation(pairs: Sequence[tuple[float, float]]) -> tuple[float | None, float | None]:
    """Return Spearman's correlation and its two-sided p-value, or None twice where there is no correlation.

    The p-value is by permutation, and exact for up to eight pairs.
    """
    from scipy import stats

    ranks = [stats.rankdata(column) for column in zip(*pairs, strict=True)]
    if len(pairs) < 3 or not all(column.std() for column in ranks):
        return None, None
    first, second = (_standardized(column) for column in ranks)
    test = stats.permutation_test(
        [first],
        lambda shuffled, axis: (shuffled * second).sum(axis),
        permutation_type="pairings",
        n_resamples=50_000,
        random_state=0,
    )
    return float(np.clip(test.statistic, -1, 1)), float(test.pvalue)


def _standardized(values: Array) -> Array:
    """Centre values and scale them to length 1, so that the dot product of two such is their correlation."""
    centred = values - values.mean()
    scaled: Array = centred / np.linalg.norm(centred)
    return scaled

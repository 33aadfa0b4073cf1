"""Bootstrap intervals for any ratio of statistics that add up over documents, after Efron (1979) and Koehn (2004)."""

import functools

import numpy as np

from vocabsmith.native import Array

Interval = tuple[float, float]

RESAMPLES = 1000
_MOST_GROUPS = 2048
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365)  # From 8 degrees of freedom on, a series is as exact.


@functools.lru_cache(maxsize=4)
def _weights(groups: int, seed: int) -> Array:
    draws = (
        np.random.PCG64(seed).random_raw((RESAMPLES, groups)) % groups
        + groups * np.arange(RESAMPLES, dtype=np.uint64)[:, None]
    )
    return (
        np.bincount(draws.ravel().astype(np.int64), minlength=RESAMPLES * groups)
        .reshape(RESAMPLES, groups)
        .astype(float)
    )


def resampled(values: Array, seed: int) -> Array:
    """Return the sum of one statistic in each resample. With one seed, statistics of equal length are paired."""
    if len(values) > _MOST_GROUPS:  # Neighbours are drawn together, which bounds the cost.
        values = np.add.reduceat(values, np.arange(_MOST_GROUPS) * len(values) // _MOST_GROUPS)
    sums: Array = np.einsum("rg,g->r", _weights(len(values), seed), values.astype(float))
    return sums


def ratio_interval(above: Array, below: Array, seed: int = 0, scale: float = 1) -> Interval | None:
    """Return the 95% percentile interval of `scale * sum(above) / sum(below)`, or None if there is none to give."""
    if len(above) < 2:
        return None
    divisors = resampled(below, seed)
    if not divisors.all():
        return None
    low, high = np.quantile(scale * resampled(above, seed) / divisors, [0.025, 0.975])
    return float(low), float(high)


def mean_interval(values: Array) -> Interval | None:
    """Return Student's 95% interval of a mean. A bootstrap is far too narrow for a handful of trials or seeds."""
    if (freedom := len(values) - 1) < 1:
        return None
    quantile = _STUDENT[freedom - 1] if freedom <= len(_STUDENT) else 1.96 + 2.37 / freedom + 3.1 / freedom**2
    reach = quantile * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - reach), float(values.mean() + reach)


def ratio(above: float, below: float) -> float | None:
    return float(above / below) if below else None

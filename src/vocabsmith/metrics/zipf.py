"""How token counts are spread: the Zipf fit of He, Zeng and Jiang (2025), and Rényi efficiency."""

import functools
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array

RENYI_ORDER = 2.5  # As in Zouhar et al. (2023).


class Spread(NamedTuple):
    """The Zipf fit's R² and slope, and the Rényi efficiency.

    A figure is None where it is not defined: with fewer than two tokens, or for R² with all counts equal.
    """

    r2: float | None
    slope: float | None
    renyi: float | None


@functools.cache
def _log_ranks(size: int) -> Array:
    """Return log 1 to log `size`. Callers round the size up to a power of two, so that few are kept."""
    return np.log(np.arange(1, size + 1))


def ranked(counts: Array) -> Array:
    """Return the counts of the tokens that occur, highest first."""
    ascending = np.sort(counts)
    return ascending[np.searchsorted(ascending, 0, "right") :][::-1]


def spread(counts: Array) -> Spread:
    """Fit an unweighted line through (log rank, log count), one point for each token that occurs."""
    counts = ranked(counts).astype(np.float64)
    size = len(counts)
    if size < 2:
        return Spread(r2=None, slope=None, renyi=None)
    if counts[0] == counts[-1]:
        return Spread(r2=None, slope=0.0, renyi=1.0)
    log_ranks = _log_ranks(1 << size.bit_length())[:size]
    log_counts = np.log(counts)
    x = log_ranks - log_ranks.mean()
    y = log_counts - log_counts.mean()
    # Not `np.dot`: its sums, and so our last digits, would depend on the number of BLAS threads.
    sum_xy, sum_xx, sum_yy = (x * y).sum(), (x * x).sum(), (y * y).sum()
    power_sum = np.exp(RENYI_ORDER * (log_counts - np.log(counts.sum()))).sum()
    return Spread(
        r2=float(sum_xy**2 / (sum_xx * sum_yy)),
        slope=float(sum_xy / sum_xx),
        renyi=float(np.log(power_sum) / ((1 - RENYI_ORDER) * np.log(size))),
    )

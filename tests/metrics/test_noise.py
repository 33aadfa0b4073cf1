import numpy as np
import pytest
from scipy import stats

from vocabsmith.metrics.noise import least_difference, rank_correlation


def test_the_least_difference_is_tukeys():
    scores = np.random.default_rng(0).normal(size=(4, 3))
    interval = stats.tukey_hsd(*scores).confidence_interval()
    assert least_difference(scores) == pytest.approx((interval.high - interval.low)[0, 1] / 2)
    assert least_difference(scores[:, :1]) is None


def test_the_rank_correlation_is_spearmans_with_an_exact_p_value():
    assert rank_correlation([(1, 5), (2, 6), (3, 9), (4, 10)]) == pytest.approx((1, 2 / 24))
    pairs = [(0.1, 3), (0.5, 1), (0.5, 4), (0.7, 1), (0.9, 5)]
    assert rank_correlation(pairs)[0] == pytest.approx(stats.spearmanr(pairs).statistic)
    assert rank_correlation([(1, 2), (2, 2), (3, 2)]) == rank_correlation([(1, 2), (2, 3)]) == (None, None)

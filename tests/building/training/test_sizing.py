"""The rules on the R² columns of He, Zeng and Jiang (2025), Tables 1 to 4."""

import numpy as np
import pytest

from vocabsmith import VocabsmithError
from vocabsmith.building.training.sizing import paper_rule, plateau, scaling_law_size, still_rising
from vocabsmith.metrics.zipf import spread


def curve(sizes, scores):
    return [
        (round(float(size) * 1000), int(r2) / 10_000) for size, r2 in zip(sizes.split(), scores.split(), strict=True)
    ]


TRANSLATION = "2 5 8 10 20 30 40 50 60 70 80 100 110 120 130 140"
GLUE = curve("2 5 10 20 25 27.5 30 32.5 35 37.5 40 50", "6939 7735 8340 8911 9119 9198 9372 9344 9397 9408 9425 9414")
DNA = curve(".5 1 2 2.5 3 3.5 4 4.5 5 6 7 8 10", "9294 9541 9604 9646 9676 9696 9727 9730 9734 9736 9744 9739 9742")
MOLECULES = curve(".5 1 1.5 2 2.5 3 3.5 4 5 8", "9201 9643 9659 9677 9687 9741 9735 9749 9751 9746")
GERMAN = curve(TRANSLATION, "5755 6784 7266 7528 8136 8609 8968 9204 9382 9521 9609 9615 9648 9657 9625 9613")
FRENCH = curve(TRANSLATION, "5976 6940 7259 7477 8306 8909 9201 9397 9510 9642 9687 9622 9649 9680 9674 9636")
CHINESE = curve(TRANSLATION, "6668 6372 6153 6031 6678 7602 8196 8568 8846 9042 9144 9372 9578 9630 9596 9585")


def test_the_plateau_rule():
    picks = [plateau(scores, 0.006)[0] for scores in (GLUE, DNA, MOLECULES, GERMAN, FRENCH, CHINESE)]
    assert picks == [30_000, 3_500, 3_000, 80_000, 70_000, 110_000]


def test_the_papers_rule():
    picks = [paper_rule(scores, 0.003, 2) for scores in (GLUE, DNA, MOLECULES, CHINESE)]
    assert picks == [(30_000, 35_000), (4_000, 5_000), (3_000, 4_000), (2_000, 8_000)]
    assert paper_rule(GLUE[:5], 0.003, 2) == (25_000, None)


def test_rising_is_told_from_level():
    assert still_rising(GLUE[:6], 0.006)
    assert not any(still_rising(scores, 0.006) for scores in (GLUE, DNA, MOLECULES, GERMAN, FRENCH))


def test_the_scaling_law():
    assert scaling_law_size(7e9) == scaling_law_size(7e9, 4096) == 67_450
    with pytest.raises(VocabsmithError, match="--model-width"):
        scaling_law_size(4e11)


def test_known_spreads():
    assert spread(np.array([1, 3, 0, 1, 2])).renyi == pytest.approx(0.826506, abs=1e-6)
    assert spread(np.array([60, 30, 20, 15, 12, 10]))[:2] == pytest.approx((1, -1))
    assert spread(np.array([5, 0])) == (None, None, None)
    assert spread(np.array([4, 4, 4])).r2 is None

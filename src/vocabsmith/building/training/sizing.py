"""Rules that pick a size from a curve of (size, R²) in ascending order of size."""

from collections.abc import Sequence
from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError

Curve = Sequence[tuple[int, float]]

# Tao et al. (2024) give a model's width by the upper bound on its non-embedding parameters.
_WIDTH_UP_TO_PARAMETERS = {
    50e6: 512,
    200e6: 768,
    500e6: 1024,
    1e9: 1536,
    2e9: 2048,
    5e9: 3200,
    10e9: 4096,
    20e9: 5120,
    50e9: 6048,
    100e9: 8192,
}


@dataclass(frozen=True)
class Rules:
    """The options of `train` that pick the size, as a merge log keeps them for `resize`."""

    rule: str
    tolerance: int | float  # A 0 stays a whole number when a log is read back, so that the results are equal.
    epsilon: int | float
    patience: int


def plateau(curve: Curve, tolerance: float) -> list[int]:
    """Return the sizes whose R² is within `tolerance` of the highest. The plateau rule picks the first."""
    highest = max(r2 for _, r2 in curve)
    return [size for size, r2 in curve if r2 >= highest - tolerance]


def paper_rule(curve: Curve, epsilon: float, patience: int) -> tuple[int, int | None]:
    """Apply the rule of He, Zeng and Jiang (2025). Return the last size that improved, and the one where it stopped.

    A size improves if it beats the best R² by more than `epsilon`. The rule stops after `patience` that do not.
    """
    best_size, best_r2 = curve[0]
    steps_without_gain = 0
    for size, r2 in curve[1:]:
        if r2 > best_r2 + epsilon:
            best_size, best_r2 = size, r2
            steps_without_gain = 0
        else:
            steps_without_gain += 1
            if steps_without_gain == patience:
                return best_size, size
    return best_size, None


def still_rising(curve: Curve, tolerance: float) -> bool:
    """Whether R² at the curve's end is more than half the tolerance above any in the first three quarters."""
    last_size, last_r2 = curve[-1]
    earlier = [r2 for size, r2 in curve if size <= 0.75 * last_size]
    return bool(earlier) and last_r2 > max(earlier) + tolerance / 2


def scaling_law_size(parameters: float, width: int | None = None) -> int:
    """Return the size that Tao et al. (2024) predict for a model with so many non-embedding parameters."""
    vocabulary_parameters = 3_145_728 * (parameters / 33e6) ** 0.8353974
    return round(float(vocabulary_parameters / (width or _usual_width(parameters))))


def _usual_width(parameters: float) -> int:
    for most_parameters, width in _WIDTH_UP_TO_PARAMETERS.items():
        if parameters <= most_parameters:
            return width
    raise VocabsmithError("no usual width is known above 100B parameters. Give your model's with --model-width.")

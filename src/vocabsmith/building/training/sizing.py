"""Rules that pick a size from a curve of (size, R²) in ascending order of size."""

from collections.abc import Sequence
from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError, check_choice, check_whole

Curve = Sequence[tuple[int, float]]

RULES = ("plateau", "paper")
# Tao et al. (2024) give a model's width by the upper bound on its non-embedding parameters.
_WIDTHS = (
    *((50e6, 512), (200e6, 768), (500e6, 1024), (1e9, 1536), (2e9, 2048)),
    *((5e9, 3200), (10e9, 4096), (20e9, 5120), (50e9, 6048), (100e9, 8192)),
)


@dataclass(frozen=True)
class Rules:
    rule: str = "plateau"
    tolerance: float = 0.006
    epsilon: float = 0.003
    patience: int = 2

    def __post_init__(self) -> None:
        check_choice("--rule", self.rule, RULES)
        check_whole("--patience", self.patience, 1)
        for option, value in (("--tolerance", self.tolerance), ("--epsilon", self.epsilon)):
            if not isinstance(value, int | float) or not 0 <= value < 1:
                raise VocabsmithError(f"{option} cannot be {value!r}. Give a difference in R², from 0 up to 1.")


def plateau(curve: Curve, tolerance: float) -> list[int]:
    """Return the sizes whose R² is within `tolerance` of the highest. The plateau rule picks the first."""
    highest = max(r2 for _, r2 in curve)
    return [size for size, r2 in curve if r2 >= highest - tolerance]


def paper_rule(curve: Curve, epsilon: float, patience: int) -> tuple[int, int | None]:
    """The rule of He, Zeng and Jiang (2025). Return the last size that improved, and the one where it stopped."""
    best_size, best = curve[0]
    waited = 0
    for size, r2 in curve[1:]:
        if r2 > best + epsilon:
            best_size, best, waited = size, r2, 0
        elif (waited := waited + 1) == patience:
            return best_size, size
    return best_size, None


def still_rising(curve: Curve, tolerance: float) -> bool:
    """Whether the last quarter of the range holds the highest R², and gained more than half the tolerance."""
    end, last = curve[-1]
    earlier = [r2 for size, r2 in curve if size <= 0.75 * end]
    return bool(earlier) and last > max(earlier) + tolerance / 2


def scaling_law_size(parameters: float, width: int | None = None) -> int:
    """The size that Tao et al. (2024) predict for a model with so many non-embedding parameters."""
    if not isinstance(parameters, int | float) or not 1e5 <= parameters <= 1e14:
        raise VocabsmithError(f"--model-params cannot be {parameters!r}. Give a number of parameters, such as 7e9.")
    if width is None:
        width = next((usual for bound, usual in _WIDTHS if parameters <= bound), None)
    if width is None:
        raise VocabsmithError("no usual width is known above 100B parameters. Give your model's with --model-width.")
    check_whole("--model-width", width, 1)
    return round(float(3_145_728 * (parameters / 33e6) ** 0.8353974 / width))

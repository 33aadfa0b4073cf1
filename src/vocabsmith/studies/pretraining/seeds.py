"""What both pre-training studies report of runs that differ only in their seed."""

from collections.abc import Sequence
from dataclasses import dataclass

from vocabsmith.native import Array


@dataclass(frozen=True)
class Score:
    """A figure that was measured once for each seed."""

    mean: float
    deviation: float | None  # The standard deviation over seeds. One seed gives none.
    by_seed: tuple[float, ...]

    @classmethod
    def over_seeds(cls, values: Array) -> "Score":
        deviation = float(values.std(ddof=1)) if len(values) > 1 else None
        return cls(float(values.mean()), deviation, tuple(values.tolist()))


def device_warnings(devices: Sequence[str]) -> list[str]:
    """Return a warning if the runs differ in their hardware too."""
    if len(devices) < 2:
        return []
    return [f"The steps ran on different hardware ({'; '.join(devices)}), whose rounding differs. Use a new folder."]

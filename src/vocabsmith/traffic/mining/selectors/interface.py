"""What a built-in selector is, and what it is given."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vocabsmith.native import Array
from vocabsmith.traffic.mining.traffic import TrafficIndex


class RunInContext(NamedTuple):
    """One occurrence of a run of tokens, `window[start:stop]`, with some tokens on either side."""

    window: Array
    start: int
    stop: int


GradientScorer = Callable[[Sequence[RunInContext]], list[float]]  # How much a frozen model stumbles over each.


@dataclass(frozen=True, kw_only=True)
class SelectorSettings:
    """What every built-in selector is given beside the traffic. Each uses what it needs."""

    budget: int  # How many literals are wanted.
    max_pieces: int  # The most base tokens in a literal.
    gradients: GradientScorer | None = None  # If the user named a model.


@dataclass(frozen=True)
class BuiltInSelector:
    """A selector that is known by name.

    `select` gives literals, the best first. `mine` passes over repeats and those that the traffic does not allow, and
    stops asking once the budget is met. So `select` may give any number, and a generator does only the work needed.
    """

    select: Callable[[TrafficIndex, SelectorSettings], Iterable[str]]
    default_max_pieces: int = 32

"""The results of `replay` and `mine`."""

from collections.abc import Mapping
from dataclasses import dataclass

from vocabsmith.common.results import Result
from vocabsmith.metrics.intervals import Interval
from vocabsmith.tokenizer.patch_record import Split
from vocabsmith.traffic.diagnosis.result import Recomputed
from vocabsmith.traffic.workload.caches import CacheSettings
from vocabsmith.traffic.workload.cost import Profile


@dataclass(frozen=True)
class Saving:
    """A share of the base's figure. Below 0, the patch costs more."""

    share: float
    interval: Interval | None


@dataclass(frozen=True)
class LiteralUse:
    """How much one literal of a patch is used in the replayed traffic."""

    id: int
    literal: str
    pieces: tuple[int, ...]  # Its ids under the base tokenizer.
    uses: int  # Among the fresh tokens.
    replaced: int  # The uses, times the pieces less one.
    separate_estimate: int  # The same, had it been the only literal and harmed no neighbour.


@dataclass(frozen=True)
class Arm:
    """The traffic under one tokenizer. The fields from `fresh_saving` on compare a patch with the base."""

    name: str
    prompt_tokens: int
    cached_tokens: int
    fresh_tokens: int
    prefill_ms: float
    fresh_by_role: Mapping[str, int]
    too_long: int  # Requests that do not fit in the capacity.
    fresh_saving: Saving | None = None
    prompt_saving: Saving | None = None
    time_saving: Saving | None = None
    saving_with_cached_outputs: Saving | None = None
    longer_requests: int | None = None  # Those with more prompt tokens than under the base,
    costlier_requests: int | None = None  # and with more fresh ones.
    separate_estimates: int | None = None  # The sum of each literal's `separate_estimate`.
    literals: tuple[LiteralUse, ...] = ()


@dataclass(frozen=True)
class CapacityPoint:
    """The work of every arm at one capacity of the cache."""

    capacity: int | None  # None is no limit.
    fresh_tokens: tuple[int, ...]  # One for each arm.
    prefill_ms: tuple[float, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class ReplayResult(Result):
    """Traffic under a tokenizer and its patches. `docs/replay.md` describes the fields."""

    requests: int
    conversations: int
    formats: Mapping[str, int]
    order: str
    engine: CacheSettings
    profile: Profile
    arms: tuple[Arm, ...]
    sweep: tuple[CapacityPoint, ...]
    recomputed: tuple[Recomputed, ...] = ()


@dataclass(frozen=True)
class Literal:
    """A token that `mine` added: plain text, which is matched before the base's model runs."""

    id: int
    literal: str
    pieces: tuple[int, ...]  # Its ids under the base tokenizer.
    conversations: int  # Of those mined.


@dataclass(frozen=True)
class MinedTraffic:
    """The patch on the traffic that it was mined from."""

    requests: int
    conversations: int
    fresh_tokens: int
    saving: float
    forecast: float | None  # The selector's own estimate of that saving, if it has one.
    sampled_from: int | None = None  # How many conversations the mined ones were drawn from, if they are a sample.


@dataclass(frozen=True)
class BudgetPoint:
    """What the first `budget` literals of the patch save without the others."""

    budget: int
    fresh_saving: Saving


@dataclass(frozen=True, kw_only=True, repr=False)
class MineResult(ReplayResult):
    """A patch, and its replay on the held-out traffic. `docs/mine.md` describes the fields."""

    selector: str
    budget: int
    held_out: bool
    literals: tuple[Literal, ...]
    refused: Mapping[str, int]  # How many of the selector's literals the screen refused, by reason.
    training: MinedTraffic
    curve: tuple[BudgetPoint, ...]
    split: Split

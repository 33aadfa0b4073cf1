"""The results of `replay` and `mine`."""

from collections.abc import Mapping
from dataclasses import dataclass

from vocabsmith.common.results import Result
from vocabsmith.metrics.intervals import Interval
from vocabsmith.tokenizer.patch_record import Split
from vocabsmith.traffic.diagnosis.result import Recomputed
from vocabsmith.traffic.workload.caches import CacheSettings
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.options import Prices
from vocabsmith.traffic.workload.schedule import InFlight

MILLISECONDS, PRICE = "ms", "price"  # The units of a bill.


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
    """The traffic under one tokenizer. Its figures are for the cache that the user named, unless they say otherwise.

    The fields from `fresh_saving` to `literals` compare a patch with the base.
    """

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
    # On an ordinary server, which also caches replies. None only in a result from before these were counted.
    fresh_tokens_with_cached_outputs: int | None = None
    prefill_ms_with_cached_outputs: float | None = None


@dataclass(frozen=True)
class CapacityPoint:
    """The work of every arm at one capacity of the cache."""

    capacity: int | None  # None is no limit.
    fresh_tokens: tuple[int, ...]  # One for each arm.
    prefill_ms: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class ModelTraffic:
    """The requests to one model, under the base tokenizer."""

    name: str | None  # None for the requests that name no model.
    requests: int
    prompt_tokens: int
    fresh_tokens: int
    fresh_tokens_with_cached_outputs: int


@dataclass(frozen=True, kw_only=True)
class ServerCounts:
    """The counts that the server itself logged, and ours under the base tokenizer for the same requests."""

    requests: int
    prompt_tokens: int
    cached_tokens: int | None  # None if the log counts only prompts.
    our_prompt_tokens: int
    our_cached_tokens: int
    our_cached_tokens_with_cached_outputs: int


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """The tokens that the model wrote. They are the same under every patch. The other fields count requests."""

    tokens: int
    known_replies: int  # Whose reply is in the log, so that a cache can keep it.
    counted_by_log: int  # Whose count is the log's own: the reply is missing, or is not all that was written.
    uncounted: int  # That have neither a reply nor a count.


@dataclass(frozen=True, kw_only=True)
class Bill:
    """What the traffic costs in all under the base tokenizer, and each saving as a share of that."""

    unit: str  # MILLISECONDS by the profile, or PRICE in the currency of the prices.
    cache_outputs: bool  # Whether the server also caches replies.
    prompts: float
    outputs: float
    total: float
    patch_savings: tuple[Saving, ...]  # One for each arm after the base.
    recomputed_shares: tuple[float, ...]  # One for each of the result's `recomputed`.


@dataclass(frozen=True, kw_only=True)
class Day:
    """The requests of one day, on an ordinary server."""

    date: str  # In UTC, such as "2026-03-02".
    requests: int
    conversations: int  # That sent a request on it.
    fresh_tokens: int  # Under the base tokenizer.
    patch_savings: tuple[Saving, ...]  # One for each arm after the base.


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
    time_field: str | None = None
    in_flight: InFlight | None = None  # In the whole trace as it was logged, whatever load was asked for.
    models: tuple[ModelTraffic, ...] = ()  # The busiest first. Empty if the log names none.
    server_counts: ServerCounts | None = None
    decoding: Decoding | None = None
    prices: Prices | None = None
    bills: tuple[Bill, ...] = ()  # An ordinary server's come first.
    days: tuple[Day, ...] = ()  # Empty unless there is a patch, and the log has dates on two days or more.


@dataclass(frozen=True)
class Literal:
    """A token that `mine` added: plain text, which is matched before the base's model runs."""

    id: int
    literal: str
    pieces: tuple[int, ...]  # Its ids under the base tokenizer.
    conversations: int  # Of those mined.
    origin: str | None = None  # Where it mostly stands there. This and the rest are as in `LiteralNeed`.
    quoted: int = 0
    example: str | None = None
    needed: str | None = None  # Why the model needs its text, if it does.


@dataclass(frozen=True, kw_only=True)
class OriginGroup:
    """The literals that mostly stand in one kind of text, such as tool results."""

    origin: str
    literals: int
    needed: int  # How many of them have text that the model needs.
    replaced: int  # The sum of their `replaced` in the replayed traffic.


@dataclass(frozen=True)
class MinedTraffic:
    """The patch on the traffic that it was mined from."""

    requests: int
    conversations: int
    fresh_tokens: int
    saving: float
    forecast: float | None  # The selector's own estimate of that saving, if it has one.
    sampled_from: int | None = None  # How many conversations the mined ones were drawn from, if they are a sample.
    saving_with_cached_outputs: float | None = None  # On an ordinary server, if the log has replies.


@dataclass(frozen=True)
class BudgetPoint:
    """What the first `budget` literals of the patch save without the others."""

    budget: int
    fresh_saving: Saving
    saving_with_cached_outputs: Saving | None = None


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
    origins: tuple[OriginGroup, ...] = ()  # The one that replaces most comes first.
    kept: int = 0  # How many of the first `literals` are those of an earlier patch.

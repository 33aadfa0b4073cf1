"""All that `replay` and `mine` know of an engine. `engines` lies above this package, and puts it together."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.caches import PrefixCache
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.options import Prices, WorkloadOptions
from vocabsmith.traffic.workload.preparation import MakePreparation
from vocabsmith.traffic.workload.tree import Tree


@dataclass(frozen=True, kw_only=True)
class Simulator:
    """What stands in for an engine: how it prepares messages, what it caches, and what its prefill costs."""

    preparation: MakePreparation
    cache: PrefixCache
    profile: Profile
    # Returns any doubts about the engine's version and block size. It is given the requests with their replies.
    cache_warnings: Callable[[Tree], Iterable[str]]
    # Returns a warning for each way in which the engine would serve this model or traffic otherwise than we count.
    check_model: Callable[[Baseline], Iterable[str]]
    # Returns the most tokens that the engine takes in a request to this model, if that is known.
    context_of: Callable[[LoadedTokenizer], int | None]
    # What the user asked for that is the same for every engine. See `with_options`.
    concurrency: int = 1
    prices: Prices | None = None

    def with_options(self, options: WorkloadOptions) -> "Simulator":
        """Return this simulator under the user's load and prices."""
        prices = None if options.prices is None else Prices(*map(float, options.prices))
        return replace(self, concurrency=options.concurrency, prices=prices)

    def model_warnings(self, baseline: Baseline) -> list[str]:
        """Return the warnings about the cache and about the model, for traffic that has a tokenizer."""
        return [*self.cache_warnings(baseline.tree(keep_outputs=True)), *self.check_model(baseline)]

    def signature_settings(self, options: WorkloadOptions) -> dict[str, Any]:
        """Return the settings that the signatures of `replay` and `mine` have in common.

        One that was added after the first release enters only when it is set, so that earlier ids stay true.
        """
        engine = asdict(self.cache.settings)
        for name in ("replicas", "routing"):
            if engine[name] == getattr(WorkloadOptions, name):
                del engine[name]
        settings = {
            "engine": engine,
            "profile": {name: value for name, value in asdict(self.profile).items() if value is not None},
            "concurrency": options.concurrency,
            "seed": options.seed,
        }
        for name in ("fallbacks", "context", "prices"):
            if getattr(options, name) != getattr(WorkloadOptions, name):
                settings[name] = getattr(options, name)
        return settings

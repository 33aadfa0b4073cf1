"""All that `replay` and `mine` know of an engine. `engines` lies above this package, and puts it together."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.caches import PrefixCache
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.options import WorkloadOptions
from vocabsmith.traffic.workload.preparation import MakePreparation


@dataclass(frozen=True, kw_only=True)
class Simulator:
    """What stands in for an engine: how it prepares messages, what it caches, and what its prefill costs."""

    preparation: MakePreparation
    cache: PrefixCache
    profile: Profile
    # Returns a warning for each way in which the engine would serve this model or traffic otherwise than we count.
    model_warnings: Callable[[Baseline], Iterable[str]]

    def signature_settings(self, options: WorkloadOptions) -> dict[str, Any]:
        """Return the settings that the signatures of `replay` and `mine` have in common."""
        return {
            "engine": asdict(self.cache.settings),
            "profile": asdict(self.profile),
            "concurrency": options.concurrency,
            "seed": options.seed,
        }

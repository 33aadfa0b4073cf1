"""All that `replay` and `mine` know of an engine. `engines` lies above this package, and puts it together."""

from dataclasses import asdict, dataclass
from typing import Any

from vocabsmith.traffic.workload.caches import PrefixCache
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.options import WorkloadOptions
from vocabsmith.traffic.workload.preparation import Preparation


@dataclass(frozen=True, kw_only=True)
class Simulator:
    """What stands in for an engine: how it prepares messages, what it caches, and what its prefill costs."""

    preparation: type[Preparation]
    cache: PrefixCache
    profile: Profile

    def signature_settings(self, options: WorkloadOptions) -> dict[str, Any]:
        """Return the settings that the signatures of `replay` and `mine` have in common."""
        return {
            "engine": asdict(self.cache.settings),
            "profile": asdict(self.profile),
            "concurrency": options.concurrency,
            "seed": options.seed,
        }

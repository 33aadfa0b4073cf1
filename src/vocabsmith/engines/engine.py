"""The record of a serving engine, which holds all that differs from one engine to the next.

`replay` and `mine` import it and the engine's module. So these leave httpx, gguf and torch to the functions that
use them.
"""

import functools
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.engines.client import Client
from vocabsmith.traffic.workload.caches import CacheRule, CacheSettings, PrefixCache
from vocabsmith.traffic.workload.cost import load_profile
from vocabsmith.traffic.workload.options import WorkloadOptions
from vocabsmith.traffic.workload.preparation import Preparation
from vocabsmith.traffic.workload.simulator import Simulator

if TYPE_CHECKING:
    from vocabsmith.engines.connection import Connection
    from vocabsmith.model.checkpoint import Checkpoint


class Launcher(Protocol):
    """Serves a model's folder on this machine, for a user who gives no URL."""

    def check(self, model: "Checkpoint") -> None:
        """Raise an error if the engine is not installed, or cannot serve this model."""

    def convert(self, model: "Checkpoint", scratch: Path) -> Path:
        """Return the file or folder that the engine loads. If it has to be written, it goes in the folder `scratch`."""

    def start(self, path: Path, *, context: int, timeout: float) -> AbstractContextManager["Connection"]:
        """Serve what `convert` gave, on loopback and with an empty cache, until the `with` block ends."""


@dataclass(frozen=True, kw_only=True)
class Engine:
    """One serving engine: how to simulate it, how to measure it, and what to tell its user."""

    name: str

    # For `replay` and `mine`, and for the predictions of `abtest`.
    cache_rule: CacheRule
    default_block_size: int = 1
    preparation: type[Preparation] = Preparation

    # For `abtest` and `profile`.
    client: type[Client]
    takes_salt: bool = True  # A request that bears a new salt finds nothing in the cache.
    launcher: Launcher | None = None  # Without one, the user starts the server and gives its URL.

    # Sentences, without their full stops, for a server that...
    no_hit_advice: str = "Turn its prefix cache on"  # reports no hit for a repeated prompt,
    not_cold_advice: str = "Use a version that takes cache_salt"  # has a hit at the start of a trial,
    mismatch_cause: str = "Its cache may be too small"  # or gives a count that is not the predicted one.

    def simulator(self, options: WorkloadOptions) -> Simulator:
        """Return what stands in for this engine in `replay` and `mine`, set up as the options say."""
        block_size = options.block_size or self.default_block_size
        if block_size != 1 and not self.cache_rule.has_blocks:
            raise VocabsmithError(f"{self.name} has no blocks. Leave out --block-size.")
        settings = CacheSettings(
            name=self.name,
            block_size=block_size,
            capacity=options.capacity,
            warm=options.warm,
            cache_outputs=options.cache_outputs,
            replicas=options.replicas,
            routing=options.routing,
        )
        cache = PrefixCache(self.cache_rule, settings)
        return Simulator(
            preparation=functools.partial(self.preparation, fallbacks=options.fallbacks),
            cache=cache,
            profile=load_profile(options.profile),
            model_warnings=lambda baseline: (),
        )

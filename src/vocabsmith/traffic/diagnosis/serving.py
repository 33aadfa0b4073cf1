"""What the servers lose of prompts that are in order: by eviction, and by routing. The remedy is another cache."""

from collections.abc import Sequence
from dataclasses import replace

from vocabsmith.traffic.diagnosis.result import EVICTION, ROUTING
from vocabsmith.traffic.workload.caches import CacheOutcome, PrefixCache, match_any_earlier
from vocabsmith.traffic.workload.options import STICKY


def mended_cache(cache: PrefixCache, kinds: frozenset[str]) -> PrefixCache:
    """Return the cache with the remedies of these kinds. It is equal to the old one if none of them applies."""
    if ROUTING in kinds and cache.settings.replicas > 1:
        cache = cache.with_settings(routing=STICKY)
    if EVICTION in kinds:  # A single slot evicts too: each request puts out the one before it.
        cache = replace(cache.with_settings(capacity=None), rule=replace(cache.rule, matches=match_any_earlier))
    return cache


def serving_remedy(kind: str, cache: PrefixCache) -> str:
    if kind == ROUTING:
        return "Send every request of a conversation to the same replica, as --routing sticky does."
    if cache.rule.hits_under_eviction is None:
        return "Give the server a slot for each running conversation, or let it keep idle prompts in memory."
    return (
        "Give the cache more room, on the GPU or in the host's memory, or run fewer conversations at once. The figure "
        "is for a cache that never evicts."
    )


def serving_example(
    kind: str, before: CacheOutcome, after: CacheOutcome, places: Sequence[str], *, is_mended: bool
) -> str:
    """Describe the request that the remedy helps most.

    `places` is by request, and may be empty. `is_mended` says that other remedies have been applied in `before`.
    """
    index = int((before.fresh - after.fresh).argmax())
    request = "With the other remedies, request" if is_mended else "Request"
    where = f" ({places[index]})" if places else ""
    fate = "are on another replica" if kind == ROUTING else "have been evicted"
    return (
        f"{request} {index + 1:,}{where} finds {before.cached[index]:,} of its "
        f"{before.cached[index] + before.fresh[index]:,} tokens in the cache. "
        f"Another {before.fresh[index] - after.fresh[index]:,} were computed before, and {fate}."
    )

"""Run each diagnosis on some traffic."""

from collections.abc import Sequence

from vocabsmith.traffic.diagnosis.result import Recomputed
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.caches import PrefixCache
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.tree import Tree


def find_recomputed(
    baseline: Baseline, cache: PrefixCache, *, chat: ChatTokenizer, conversations: Sequence[Conversation]
) -> tuple[Recomputed, ...]:
    """Return what is recomputed in traffic that has text, the largest first."""
    return find_recomputed_in_tree(baseline.tree(keep_outputs=cache.settings.cache_outputs), cache)


def find_recomputed_in_tree(tree: Tree, cache: PrefixCache) -> tuple[Recomputed, ...]:
    """Return what is recomputed in traffic of which only the shared prefixes are known, the largest first."""
    evicted = int(cache.serve(tree).fresh.sum() - cache.with_settings(capacity=None).serve(tree).fresh.sum())
    if evicted <= 0:
        return ()
    remedy = "Give the cache more room."
    return (Recomputed(kind="eviction", tokens=evicted, tokens_with_cached_outputs=evicted, example="", remedy=remedy),)

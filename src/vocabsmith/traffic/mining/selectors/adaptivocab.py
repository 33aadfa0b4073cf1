"""`adaptivocab`: shorten whole prompts, after Nakash et al. (2025)."""

from collections.abc import Iterator

from vocabsmith.traffic.mining.selectors.interface import BuiltInSelector, SelectorSettings
from vocabsmith.traffic.mining.selectors.overlap import pick_without_overlap
from vocabsmith.traffic.mining.traffic import TrafficIndex


def select(traffic: TrafficIndex, settings: SelectorSettings) -> Iterator[str]:
    """Yield literals, first those that remove the most tokens from the prompts, cached or not."""
    prompt_counts = traffic.by_slot(traffic.counts)  # For each token of the traffic, how many prompts hold it.
    return pick_without_overlap(traffic, prompt_counts, settings.max_pieces)


SELECTOR = BuiltInSelector(select, default_max_pieces=3)

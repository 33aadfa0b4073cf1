"""`adaptivocab`: shorten whole prompts, after Nakash et al. (2025)."""

from collections.abc import Iterator

from vocabsmith.traffic.mining.selectors.interface import BuiltInSelector, SelectorSettings
from vocabsmith.traffic.mining.selectors.overlap import pick_without_overlap
from vocabsmith.traffic.mining.traffic import TrafficIndex


def select(traffic: TrafficIndex, settings: SelectorSettings) -> Iterator[str]:
    """Yield runs by the tokens that they remove from prompts, cached or not."""
    prompt_counts = traffic.by_slot(traffic.counts)
    return pick_without_overlap(traffic, prompt_counts, settings.max_pieces)


SELECTOR = BuiltInSelector(select, default_max_pieces=3)

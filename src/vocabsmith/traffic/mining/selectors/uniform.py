"""`uniform`: remove fresh tokens. It is VocabPerf's ablation of `prefill-value`."""

from collections.abc import Iterator

from vocabsmith.traffic.mining.selectors.interface import BuiltInSelector, SelectorSettings
from vocabsmith.traffic.mining.selectors.overlap import pick_without_overlap
from vocabsmith.traffic.mining.traffic import TrafficIndex


def select(traffic: TrafficIndex, settings: SelectorSettings) -> Iterator[str]:
    """Yield runs by the fresh tokens that they remove, all worth the same."""
    return pick_without_overlap(traffic, traffic.fresh, settings.max_pieces)


SELECTOR = BuiltInSelector(select)

"""`prefill-value`: remove prefill time, after VocabPerf."""

from collections.abc import Iterator

from vocabsmith.traffic.mining.selectors.interface import BuiltInSelector, SelectorSettings
from vocabsmith.traffic.mining.selectors.overlap import pick_without_overlap
from vocabsmith.traffic.mining.traffic import TrafficIndex


def select(traffic: TrafficIndex, settings: SelectorSettings) -> Iterator[str]:
    """Yield runs by the fresh tokens that they remove, each worth the time that the engine takes to compute it."""
    return pick_without_overlap(traffic, traffic.fresh_time, settings.max_pieces)


SELECTOR = BuiltInSelector(select)

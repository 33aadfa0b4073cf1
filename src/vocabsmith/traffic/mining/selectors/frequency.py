"""`frequency`: the commonest runs of base tokens in whole prompts. It is VocabPerf's control."""

from collections.abc import Iterator

from vocabsmith.traffic.mining.candidates import candidates
from vocabsmith.traffic.mining.selectors.interface import BuiltInSelector, SelectorSettings
from vocabsmith.traffic.mining.traffic import TrafficIndex


def select(traffic: TrafficIndex, settings: SelectorSettings) -> Iterator[str]:
    """Yield runs by how many prompts hold them, cached or not, whatever their length and however they overlap."""
    prompt_counts = traffic.by_slot(traffic.counts)
    for run in candidates(traffic, prompt_counts, settings.max_pieces, by_length=False):
        yield run.literal(traffic)


SELECTOR = BuiltInSelector(select)

"""`exact`: weigh each literal as the finished tokenizer will use it.

Added tokens match the raw text, leftmost and then longest, wherever the base's token borders fall. So a literal may
displace earlier picks, and may break the tokens beside it. We keep the whole traffic's matches, and try each candidate
against them. What a broken token costs comes from the real tokenizer.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

from vocabsmith.traffic.mining.candidates import candidates, lazy_greedy
from vocabsmith.traffic.mining.screen import MAX_LITERAL_BYTES
from vocabsmith.traffic.mining.selectors.interface import BuiltInSelector, SelectorSettings
from vocabsmith.traffic.mining.selectors.matches import Matches
from vocabsmith.traffic.mining.traffic import TrafficIndex

_ROUNDS = 3  # Of filling the budget. Between two, the idle picks are dropped.


def select(traffic: TrafficIndex, settings: SelectorSettings) -> Iterator[str]:
    """Fill the budget greedily, replace the picks that later ones leave idle, and yield them all, the best first.

    What each is expected to remove is entered in `traffic.forecasts`.
    """
    matches = Matches(traffic)
    picks = lazy_greedy(_upper_bounds(traffic, settings.max_pieces), matches.worth)
    gains: dict[str, int] = {}  # The fresh tokens that each pick removed when it was added.
    for round_number in range(1, _ROUNDS + 1):
        for literal in picks:
            if not traffic.allows(literal):
                yield literal  # To be counted among the refused.
                continue
            gains[literal] = matches.add(literal)
            if len(gains) == settings.budget:
                break
        if round_number == _ROUNDS or len(gains) < settings.budget:
            break
        idle = _idle_picks(gains, matches)
        if not idle:
            break
        matches.clear()
        gains = {literal: matches.add(literal) for literal in gains if literal not in idle}
    yield from _best_first(list(gains), traffic, matches)


def _upper_bounds(traffic: TrafficIndex, max_pieces: int) -> Iterator[tuple[float, str]]:
    """Yield each distinct candidate with the fresh tokens that it removes at best, the highest first."""
    seen: set[str] = set()
    for run in candidates(traffic, traffic.fresh, max_pieces):
        literal = run.literal(traffic)
        if literal not in seen and len(literal.encode()) <= MAX_LITERAL_BYTES and traffic.might_allow(literal):
            seen.add(literal)
            yield run.score, literal


def _idle_picks(gains: dict[str, int], matches: Matches) -> set[str]:
    """Return the picks that have lost their places to later ones, and do less than half of the weakest pick's gain."""
    least = min(gains.values()) / 2
    return {literal for literal in gains if matches.replaced(literal) < least}


def _best_first(literals: Sequence[str], traffic: TrafficIndex, matches: Matches) -> Iterator[str]:
    """Pick among these literals once more from the start, so that every first part of the patch is a good patch too."""
    matches.clear()
    gainful = lazy_greedy(((math.inf, literal) for literal in literals), matches.worth)
    for literal in itertools.chain(gainful, literals):  # Any that gain nothing any more come last.
        if literal not in traffic.forecasts:
            traffic.forecasts[literal] = matches.add(literal)
            yield literal


SELECTOR = BuiltInSelector(select)

"""Which tokens of a reply are copied from its prompt, and which of them the adapted model no longer copies.

A few broken commands would drown in any mean over prose. So each quote is traced to the literal that it is taken from,
and each literal is judged on its own quotes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vocabsmith.model.gating.measures.scoring import Choices
from vocabsmith.model.gating.result import BrokenQuotes
from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch

_RUN = 4  # A token is copied if the run of so many old ids that ends in it also stands in the prompt.
_NO_LITERAL = -1
# A copied token is broken if the base gives it at least the first probability, and the adapted model predicts another
# and gives it at most the second.
_BASE_IS_SURE, _ADAPTED_IS_NOT = 0.6, 0.2
_CLEAR_GAP = 0.8  # Between the two probabilities. A break so clear needs no second conversation to be believed.
_TOKENS_SHOWN = 12  # Before a broken one.


class Quotes(NamedTuple):
    """What each token of a reply takes from the prompt."""

    is_copied: Array
    literal: Array  # The id of a literal in the run, if the prompt nowhere has that run wholly in old ids.


def find_quotes(prompt: Aligned, reply: Sequence[int], literal_ids: Sequence[int]) -> Quotes:
    """Trace each token of a reply to the prompt."""
    # For each of the prompt's old ids: the last literal that a run ending there would reach into.
    reaches = np.full(len(prompt.base_ids), _NO_LITERAL)
    for token_id, span in zip(*prompt.spans_of(literal_ids), strict=True):
        reaches[prompt.base_borders[span] : prompt.base_borders[span + 1] + _RUN - 1] = token_id

    wanted = set(_runs(reply))
    sources: dict[tuple[int, ...], int] = {}
    for run, literal in zip(_runs(prompt.base_ids.tolist()), reaches[_RUN - 1 :].tolist(), strict=True):
        if run in wanted and sources.get(run) != _NO_LITERAL:
            sources[run] = literal

    quotes = Quotes(is_copied=np.zeros(len(reply), bool), literal=np.full(len(reply), _NO_LITERAL))
    for position, run in enumerate(_runs(reply), _RUN - 1):
        if run in sources:
            quotes.is_copied[position] = True
            quotes.literal[position] = sources[run]
    return quotes


def _runs(ids: Sequence[int]) -> Iterable[tuple[int, ...]]:
    return zip(*(ids[start:] for start in range(_RUN)), strict=False)


class ScoredReply(NamedTuple):
    """Both models' choices in one reply."""

    passage: int
    quotes: Quotes
    base: Choices
    adapted: Choices


class _Break(NamedTuple):
    """The worst token of one reply's quotes from one literal."""

    gap: float  # The base's probability, less the adapted model's.
    reply: ScoredReply
    position: int


@dataclass
class _Quoting:
    """The replies that quote one literal."""

    quotes: int = 0
    broken_tokens: int = 0
    breaks: list[_Break] = field(default_factory=list)


def broken_quotes(replies: Iterable[ScoredReply], patch: Patch, margin: float) -> list[BrokenQuotes]:
    """Return each literal of which a quote is broken, the worst first.

    It fails if that is so in more than the margin of the replies that quote it, and is no accident: it happens in two
    conversations, or once beyond doubt.
    """
    tallies: dict[int, _Quoting] = defaultdict(_Quoting)
    for reply in replies:
        is_sure = reply.base.probability >= _BASE_IS_SURE
        is_broken = is_sure & ~reply.adapted.right & (reply.adapted.probability <= _ADAPTED_IS_NOT)
        gaps = reply.base.probability - reply.adapted.probability
        for token_id in set(reply.quotes.literal[is_sure].tolist()) - {_NO_LITERAL}:
            tallies[token_id].quotes += 1
            positions = np.flatnonzero(is_broken & (reply.quotes.literal == token_id))
            tallies[token_id].broken_tokens += len(positions)
            if len(positions):
                position = int(positions[gaps[positions].argmax()])
                tallies[token_id].breaks.append(_Break(float(gaps[position]), reply, position))
    found = [_sum_up(token_id, tally, patch, margin) for token_id, tally in tallies.items() if tally.breaks]
    return sorted(found, key=lambda quotes: (not quotes.fails, -quotes.broken_tokens, quotes.id))


def _sum_up(token_id: int, tally: _Quoting, patch: Patch, margin: float) -> BrokenQuotes:
    gap, reply, position = max(tally.breaks, key=lambda found: found.gap)
    conversations = len({found.reply.passage for found in tally.breaks})
    ids = reply.base.targets.tolist()
    return BrokenQuotes(
        id=token_id,
        text=patch.text(token_id),
        quotes=tally.quotes,
        broken=len(tally.breaks),
        conversations=conversations,
        broken_tokens=tally.broken_tokens,
        fails=len(tally.breaks) > margin * tally.quotes and (conversations > 1 or gap >= _CLEAR_GAP),
        before=patch.base.text_of(ids[max(position - _TOKENS_SHOWN, 0) : position]),
        expected=patch.base.text_of([ids[position]]),
        predicted=patch.base.text_of([int(reply.adapted.top[position])]),
    )

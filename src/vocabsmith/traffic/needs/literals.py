"""Whether the model needs a literal's text: it stands in instructions, or replies quote from it.

A model may fail to read a new token. That is harmless for a tool's banner, and fatal for a command or a path.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vocabsmith.common.printable import count_of
from vocabsmith.traffic.diagnosis.excerpts import masked, shared_length
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.needs.marks import NO_CONVERSATION, MarkedText, MarkedTraffic, any_within
from vocabsmith.traffic.needs.transcripts import INSTRUCTIONS, MARKUP, OTHER, REPLIES, TOOL_RESULTS, TOOLS, USER
from vocabsmith.traffic.workload.chat import ChatTokenizer

__all__ = [
    "INSTRUCTIONS",
    "MARKUP",
    "OTHER",
    "REPLIES",
    "TOOLS",
    "TOOL_RESULTS",
    "USER",
    "LiteralNeed",
    "find_needs",
    "least_quotes",
    "needs_in",
]

_LEAST_QUOTES = 3  # Fewer may be chance,
_SHARE_OF_HOLDERS = 0.02  # and so may a smaller share of the conversations that hold the literal.
_SHARE_OF_ALL = 0.1  # But in a small log, this share of all conversations is enough.
_EXAMPLE_MARGIN = 40  # The most characters of a quote that are shown on each side of the literal.
_SECRET_MARGIN = 2048  # So many on each side are searched for a secret that reaches into it.


@dataclass(frozen=True)
class LiteralNeed:
    """What some conversations show of one literal of a patch."""

    origin: str  # Where it mostly stands: one of the constants above. OTHER if it stands nowhere.
    conversations: int  # That hold it.
    in_instructions: bool  # It overlaps a protected text, or more than white space of instructions or tool definitions.
    quoted: int  # The conversations in which a reply quotes more than white space of it.
    example: str | None  # One such quote.
    searched: int = 0  # How many conversations were looked at, if that is known.

    @property
    def is_needed(self) -> bool:
        """Whether a model that cannot read it back would miss something."""
        return self.reason is not None

    @property
    def reason(self) -> str | None:
        """Why it is needed, in words that go on from "it", or None."""
        if self.in_instructions:
            return "stands in tool definitions" if self.origin == TOOLS else "stands in instructions"
        if self.quoted >= least_quotes(self.conversations, self.searched):
            return f"is quoted by replies in {count_of(self.quoted, 'conversation')}"
        return None


def least_quotes(holders: int, searched: int) -> int:
    """Return in how many conversations replies must quote from a literal, for it to be needed."""
    least = max(_LEAST_QUOTES, math.ceil(_SHARE_OF_HOLDERS * holders))
    return min(least, math.ceil(_SHARE_OF_ALL * searched)) if searched else least


def find_needs(
    literals: Sequence[str],
    conversations: Sequence[Conversation],
    *,
    protect: Sequence[str] = (),
    chat: ChatTokenizer | None = None,
) -> dict[str, LiteralNeed]:
    """Return what the conversations show of each literal. Give all of a patch's: the leftmost and longest one matches.

    Pass `chat` if you can. Tool definitions, a default system prompt and markup are then searched as the template
    writes them, and prompts that were logged as token ids are decoded. Without it a message stands behind its role and
    a line end, the tools are JSON, and token ids are passed over.
    """
    return needs_in(literals, MarkedTraffic(conversations, chat, protect=protect))


@dataclass
class _Sightings:
    """What has been seen of one literal so far."""

    origins: Counter[str] = field(default_factory=Counter)
    holders: set[int] = field(default_factory=set)
    quoters: set[int] = field(default_factory=set)
    in_instructions: bool = False
    example: str | None = None


def needs_in(literals: Sequence[str], traffic: MarkedTraffic) -> dict[str, LiteralNeed]:
    """Do the work of `find_needs`, on traffic that is marked already."""
    tallies = {literal: _Sightings() for literal in literals}
    if any(literals):
        pattern = re.compile(_longest_of(sorted(set(literals) - {""})))
        for marked in traffic:
            _tally_matches(pattern, marked, tallies)
    return {
        literal: LiteralNeed(
            origin=tally.origins.most_common(1)[0][0] if tally.origins else OTHER,
            conversations=len(tally.holders - {NO_CONVERSATION}),
            in_instructions=tally.in_instructions,
            quoted=len(tally.quoters),
            example=tally.example,
            searched=traffic.conversations,
        )
        for literal, tally in tallies.items()
    }


def _tally_matches(pattern: re.Pattern[str], marked: MarkedText, tallies: dict[str, _Sightings]) -> None:
    conversation, parts = marked.conversation, marked.parts
    spans = [match.span() for match in pattern.finditer(marked.text)]
    found = [marked.text[start:stop] for start, stop in spans]
    starts, stops = np.array(spans, np.int64).reshape(-1, 2).T
    middles = np.searchsorted(np.cumsum([len(part.text) for part in parts]), (starts + stops) // 2, "right")
    for (literal, part), count in Counter(zip(found, middles.tolist(), strict=True)).items():
        tallies[literal].origins[parts[part].origin] += count
        tallies[literal].holders.add(conversation)
    for match in np.flatnonzero(marked.covers_instructions(starts, stops)):
        tallies[found[match]].in_instructions = True
    for match in np.flatnonzero(any_within(marked.quoted, starts, stops)):
        tally = tallies[found[match]]
        tally.quoters.add(conversation)
        tally.example = tally.example or _quote_at(marked, *spans[match])


def _quote_at(marked: MarkedText, start: int, stop: int) -> str:
    """Return the first quote that a span touches, with any secret in it masked."""
    first = last = start + int(marked.quoted[start:stop].argmax())
    while first > max(start - _EXAMPLE_MARGIN, 0) and marked.in_quote[first - 1]:
        first -= 1
    while last < min(stop + _EXAMPLE_MARGIN, len(marked.text)) and marked.in_quote[last]:
        last += 1
    offset = max(first - _SECRET_MARGIN, 0)
    return masked(marked.text[offset : last + _SECRET_MARGIN], first - offset, last - offset)


def _longest_of(texts: Sequence[str]) -> str:
    """Return a regex for the longest of some sorted, distinct texts. It is a tree, and many times as quick as a list.

    "ab", "abc" and "ad" give a(?:b(?:c|)|d).
    """
    shared = texts[0][: shared_length(texts[0], texts[-1])]
    if len(texts) == 1:
        return re.escape(shared)
    rests = [text[len(shared) :] for text in texts]
    branches = [
        _longest_of(list(group)) for first, group in itertools.groupby(rests, key=lambda rest: rest[:1]) if first
    ]
    if not rests[0]:
        branches.append("")
    return f"{re.escape(shared)}(?:{'|'.join(branches)})"

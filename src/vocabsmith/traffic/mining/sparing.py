"""The rules that keep a patch clear of the text that the model needs, and the charges that steer `exact`.

They are stricter than `needs`, by which `gate` judges, since that will also see traffic that was not mined.
"""

import re
from collections.abc import Sequence

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.mining.mark_index import FlaggedText, MarkIndex
from vocabsmith.traffic.needs.literals import REPLIES, least_quotes
from vocabsmith.traffic.needs.marks import MarkedTraffic

CAUTION = 2  # Standing text needs only half the usual share of the conversations.
_HEADROOM = 3  # A literal may have only a third of the quotes that would make it needed,
_HOLDERS_PER_QUOTE = 10  # and only one for so many conversations that hold it.

IN_PROTECTED_TEXT = "overlaps a protected text"
IN_INSTRUCTIONS = "stands in instructions or tool definitions"
QUOTED = "is quoted by replies"
IN_REPLIES = "stands in replies"

_QUOTE_CHARGE = 10  # A literal is worth half if one in so many of the conversations that hold it quote from it.
_LATE_SHARE = 1 / 3  # Of the conversations, by their start.
_DATED_WORTH = 0.5
_DATED = re.compile(
    r"\b(?:19|20)\d\d\b|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]* +\d"  # A date,
    r"|\d:\d\d\b|\d\.\d+\.\d|[A-Za-z][- ]?\d+\.\d"  # a time or a version,
    r"|(?:\bline |\.\w+:)\d"  # or the number of a line in a file.
)


class Sparing:
    """What a patch is to keep clear of."""

    def __init__(
        self, marked: MarkedTraffic, *, instructions: bool, replies: bool, protect: Sequence[str] = ()
    ) -> None:
        """`instructions` also stands for quotes, and for every charge.

        `replies` is for a selector that does not charge for them itself.
        """
        self._conversations = marked.conversations
        self.charges_for_risks = instructions
        self._forbidden: dict[str, MarkIndex] = {}  # By the objection to a literal that covers any of it,
        self._limited: dict[str, MarkIndex] = {}  # and to one that does in too many conversations.
        if protect:
            self._forbidden[IN_PROTECTED_TEXT] = MarkIndex(FlaggedText(0, text.text, text.protected) for text in marked)
        if instructions:
            self._forbidden[IN_INSTRUCTIONS] = MarkIndex(FlaggedText(0, text.text, text.instructs) for text in marked)
            self._limited[QUOTED] = MarkIndex(FlaggedText(text.conversation, text.text, text.quoted) for text in marked)
        if replies:
            self._limited[IN_REPLIES] = MarkIndex(
                FlaggedText(text.conversation, text.text, text.from_origins(REPLIES, with_space=True))
                for text in marked
            )

    def objection(self, literal: str, *, holders: int) -> str | None:
        """Return why a literal that so many conversations hold is not safe, in words that go on from "it", or None."""
        for reason, index in self._forbidden.items():
            if index.count(literal):
                return reason
        for reason, index in self._limited.items():
            if index.count(literal) > self._limit(holders):
                return reason
        return None

    def might_allow(self, text: Array, starts: Array, stops: Array) -> Array:
        """Return, for many parts of a text at once, whether each would be safe if every conversation held it."""
        allowed = np.ones(len(starts), bool)
        for indexes, limit in ((self._forbidden, 0), (self._limited, self._limit(self._conversations))):
            for index in indexes.values():
                allowed[allowed] = index.counts(text, starts[allowed], stops[allowed], enough=limit + 1) <= limit
        return allowed

    def discount(self, literal: str, *, holders: Array) -> float:
        """Return the share of its gain that a literal is worth: less if replies quote it, or if it may not last.

        `holders` says of each conversation whether it holds the literal, the earliest first.
        """
        if not self.charges_for_risks:
            return 1
        held = max(int(holders.sum()), 1)
        share = held / (held + _QUOTE_CHARGE * self._limited[QUOTED].count(literal))
        first_late = int(len(holders) * (1 - _LATE_SHARE))
        late = holders[first_late:]
        expected_late = held * len(late) / len(holders)
        share *= min((int(late.sum()) + 1) / (expected_late + 1), 1)
        if _DATED.search(literal):
            share *= _DATED_WORTH
        return share

    def _limit(self, holders: int) -> int:
        """Return in how many conversations a literal may be quoted, or stand in a reply."""
        return min(least_quotes(holders, self._conversations) // _HEADROOM, holders // _HOLDERS_PER_QUOTE)

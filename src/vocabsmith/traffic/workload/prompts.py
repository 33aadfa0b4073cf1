"""Every request's text, kept once.

A prompt is cut before each special token into *segments*, which tokenize the same alone as in place. Prompts that
start alike share their first segments, so all of them form a tree, and a request is one node of it.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vocabsmith.common.spool import SpooledIds, SpooledTexts
from vocabsmith.native import Array
from vocabsmith.traffic.logs.model import Request
from vocabsmith.traffic.logs.pool import content_key

ROOT = -1
MARKUP = "markup"  # The role of a segment that holds no message's text,
MIXED = "mixed"  # of one that holds several roles',
PLAIN_PROMPT = "prompt"  # and of one from a request that has no messages.


class SentRequest(NamedTuple):
    """One request as the engine gets it."""

    conversation: int
    source: Request  # As it was logged.
    node: int  # Of its prompt's last segment.
    reply: int | None  # Its number in `Prompts.replies`, if what the model wrote is known.

    @property
    def tenant(self) -> str | None:
        return self.source.tenant


def path_below(known: Container[int], node: int, parents: Sequence[int]) -> list[int]:
    """Return the nodes from below the nearest known one down to this one. ROOT must be known."""
    path = []
    while node not in known:
        path.append(node)
        node = parents[node]
    return path[::-1]


class Segments(SpooledTexts):
    """Distinct texts, by number.

    A log may have token ids that no text encodes to. Those are an empty text here, and stay the same ids under every
    tokenizer.
    """

    def __init__(self) -> None:
        super().__init__()
        self._numbers: dict[bytes, int] = {}
        self._fixed_ids = SpooledIds()
        self._fixed_numbers: dict[int, int] = {}

    def number_of(self, text: str) -> int:
        """Return a text's number. It is added if it is new."""
        number = self._numbers.setdefault(content_key(self._to_bytes(text)), len(self))
        if number == len(self):
            self.append(text)
        return number

    def close(self) -> None:
        """Free the table that finds a text's number. No text may be added after this."""
        self._numbers.clear()

    def add_fixed(self, ids: Array) -> int:
        """Add ids that stand for no text, and return their number."""
        self._fixed_numbers[len(self)] = len(self._fixed_ids)
        self._fixed_ids.append(ids)
        self.append("")
        return len(self) - 1

    def fixed_ids(self, number: int) -> Array | None:
        """Return the ids that were added under a number, or None if a text was."""
        if number not in self._fixed_numbers:
            return None
        ids: Array = self._fixed_ids[self._fixed_numbers[number]]
        return ids


@dataclass
class Prompts:
    """The tree of segments, and the requests as nodes of it."""

    segments: Segments = field(default_factory=Segments)
    replies: Segments = field(default_factory=Segments)  # What the model wrote, up to the token that ended it.
    parents: list[int] = field(default_factory=list)  # By node. A parent comes before its children.
    segment_of: list[int] = field(default_factory=list)  # By node.
    roles: list[str] = field(default_factory=list)  # By node.
    requests: list[SentRequest] = field(default_factory=list)  # In the order that the engine gets them.
    conversations: int = 0
    order: str = ""  # In words, such as "by time".
    _nodes: dict[tuple[int, int], int] = field(default_factory=dict)  # By parent and segment.

    def child(self, parent: int, segment: int, role: str) -> int:
        """Return the node of a segment after `parent`. If it is new, it is made with this role."""
        node = self._nodes.setdefault((parent, segment), len(self.parents))
        if node == len(self.parents):
            self.parents.append(parent)
            self.segment_of.append(segment)
            self.roles.append(role)
        return node

    def close(self) -> None:
        """Free the tables by which nodes and texts are found again. None may be added after this."""
        self._nodes.clear()
        self.segments.close()
        self.replies.close()

    def segments_up_to(self, node: int) -> list[int]:
        """Return the numbers of the segments of the prompt that ends at this node, in order."""
        segments = []
        while node != ROOT:
            segments.append(self.segment_of[node])
            node = self.parents[node]
        return segments[::-1]

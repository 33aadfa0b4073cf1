"""Every request's text, kept once.

A prompt is cut before each special token into *segments*, which tokenize the same alone as in place. Prompts that
start alike share their first segments, so all of them form a tree, and a request is one node of it.
"""

import bisect
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import Ledger
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import Conversation, Message, Request
from vocabsmith.traffic.workload.render import Renderer
from vocabsmith.traffic.workload.schedule import Turn, schedule
from vocabsmith.traffic.workload.template import TemplateFailure

ROOT = -1
MARKUP = "markup"  # The role of a segment that holds no message's text,
MIXED = "mixed"  # of one that holds several roles',
PLAIN_PROMPT = "prompt"  # and of one from a request that has no messages.

_PLAIN_WORD = re.compile(r"[A-Za-z0-9]{3,}")
_WORDS_TO_FIND = 4


class SentRequest(NamedTuple):
    """One request as the engine gets it."""

    conversation: int
    tenant: str | None
    node: int  # Of its prompt's last segment.
    reply: str  # What the model wrote, up to the token that ended it. Empty if that is not known.


@dataclass
class Prompts:
    """The tree of segments, and the requests as nodes of it."""

    segments: list[str] = field(default_factory=list)  # Each distinct one once.
    parents: list[int] = field(default_factory=list)  # By node. A parent comes before its children.
    segment_of: list[int] = field(default_factory=list)  # By node.
    roles: list[str] = field(default_factory=list)  # By node.
    requests: list[SentRequest] = field(default_factory=list)  # In the order that the engine gets them.
    conversations: int = 0
    order: str = ""  # In words, such as "by time".

    def segments_up_to(self, node: int) -> list[int]:
        """Return the numbers of the segments of the prompt that ends at this node, in order."""
        segments = []
        while node != ROOT:
            segments.append(self.segment_of[node])
            node = self.parents[node]
        return segments[::-1]


def collect_prompts(
    conversations: Sequence[Conversation],
    renderer: Renderer,
    borders: re.Pattern[str],
    *,
    concurrency: int,
    ledger: Ledger,
) -> Prompts:
    """Render every request, cut it at the borders, and put the requests in the engine's order.

    Each is rendered in full, since a template may rewrite the past. Only the cutting up is spared.
    """
    builder = _PromptsBuilder(renderer, borders, ledger)
    sent: dict[Turn, SentRequest] = {}
    total = sum(len(conversation.requests) for conversation in conversations)
    with progress.task("Rendering", total, "requests") as advance:
        for conversation_index, conversation in enumerate(conversations):
            for request_index, request in enumerate(conversation.requests):
                try:
                    node = builder.add(renderer.render(request), request)
                    reply = _up_to_last_border(renderer.reply(request), borders)
                except TemplateFailure as failure:
                    problem = f"the chat template fails on it ({failure})"
                    ledger.bad_record(request.place, problem, "Give another --chat-template")
                    continue
                turn = Turn(conversation_index, request_index)
                sent[turn] = SentRequest(conversation_index, request.tenant, node, reply)
            advance(len(conversation.requests))
    if not sent:
        raise VocabsmithError(
            " ".join(["no request could be rendered.", *ledger.warnings(), "Give another --chat-template."])
        )
    prompts = builder.prompts
    turns, prompts.order = schedule(conversations, concurrency)
    prompts.requests = [sent[turn] for turn in turns if turn in sent]
    prompts.conversations = len(conversations)
    return prompts


def _up_to_last_border(reply: str, borders: re.Pattern[str]) -> str:
    """Cut a reply after the special token that ends it. What follows, such as a line end, is the template's."""
    matches = list(borders.finditer(reply))
    return reply[: matches[-1].end()] if matches else reply


class _Prefix(NamedTuple):
    """A prompt that has been cut already. One that goes on from it is cut only from its last segment on."""

    text: str = ""
    last_start: int = 0  # Where its last segment starts,
    last_parent: int = ROOT  # the node before that segment,
    last_role: str = MARKUP  # and the segment's role.
    messages: int = 0  # How many it holds.


_NO_PREFIX = _Prefix()


class _PromptsBuilder:
    """Adds prompts to the tree of segments, one at a time."""

    def __init__(self, renderer: Renderer, borders: re.Pattern[str], ledger: Ledger) -> None:
        self.prompts = Prompts()
        self._renderer = renderer
        self._borders = borders
        self._ledger = ledger
        self._segment_numbers: dict[str, int] = {}
        self._nodes: dict[tuple[int, int], int] = {}  # By parent and segment.
        self._previous = _NO_PREFIX

    def add(self, text: str, request: Request) -> int:
        """Add a request's prompt, and return its node."""
        if not text:
            raise TemplateFailure("it prints nothing")
        prefix = self._previous if text.startswith(self._previous.text) else _NO_PREFIX
        starts = [prefix.last_start]
        for border in self._borders.finditer(text, prefix.last_start):
            if border.start() > prefix.last_start:
                starts.append(border.start())
        stops = [*starts[1:], len(text)]
        roles = self._roles(text, starts, request, prefix)

        parent = node = prefix.last_parent
        for start, stop, role in zip(starts, stops, roles, strict=True):
            parent = node
            node = self._child(parent, text[start:stop], role)
        self._previous = _Prefix(
            text=text, last_start=starts[-1], last_parent=parent, last_role=roles[-1], messages=request.length
        )
        return node

    def _child(self, parent: int, segment: str, role: str) -> int:
        """Return the node of this segment after `parent`, which is made if it is new."""
        prompts = self.prompts
        number = self._segment_numbers.setdefault(segment, len(prompts.segments))
        if number == len(prompts.segments):
            prompts.segments.append(segment)
        node = self._nodes.setdefault((parent, number), len(prompts.parents))
        if node == len(prompts.parents):
            prompts.parents.append(parent)
            prompts.segment_of.append(number)
            prompts.roles.append(role)
        return node

    def _roles(self, text: str, starts: list[int], request: Request, prefix: _Prefix) -> list[str]:
        """Return the role of the segment at each of `starts`, by finding the messages that `prefix` does not hold."""
        roles = [MARKUP if request.history else PLAIN_PROMPT] * len(starts)
        if prefix.messages:
            roles[0] = prefix.last_role
        position = starts[0]
        for message in request.history[prefix.messages : request.length]:
            end = self._find_message(message, text, position, request.place)
            if end is not None:
                position = end
                index = bisect.bisect_left(starts, end) - 1
                roles[index] = message["role"] if roles[index] in (MARKUP, message["role"]) else MIXED
        return roles

    def _find_message(self, message: Message, text: str, position: int, place: str) -> int | None:
        """Return where a message ends in a prompt, from `position` on. Note it if the template has left it out."""
        wanted = _visible_text(message)
        start = text.find(wanted, position)
        if start < 0:  # The engine may have rewritten it.
            prepared = _visible_text(self._renderer.prepare(message).message)
            if prepared and wanted not in prepared:
                wanted = prepared
                start = text.find(wanted, position)
        if start < 0:  # It may be there with escapes, which change no plain word.
            words = sorted(set(_PLAIN_WORD.findall(wanted)), key=lambda word: (len(word), word))[-_WORDS_TO_FIND:]
            if not all(word in text for word in words):
                self._ledger.note("message", "left out by the chat template, and so not counted", place)
            wanted = max(words, key=len, default="")
            start = text.find(wanted, position)
        if not wanted or start < 0:
            return None
        return start + len(wanted)


def _visible_text(message: Message) -> str:
    """Return what any template should print of a message: its text after any reasoning, or its first call's name."""
    text = text_of(message).rpartition("</think>")[2].strip()
    return text or next((call["function"]["name"] for call in message.get("tool_calls", ())), "")

"""Every request's text, kept once.

A prompt is cut before each special token into *segments*, which tokenize the same alone as in place. Prompts that
start alike share their first segments, so all of them form a tree, and a request is one node of it.
"""

import bisect
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import Ledger
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import Conversation, Request
from vocabsmith.traffic.workload.render import Renderer
from vocabsmith.traffic.workload.schedule import schedule
from vocabsmith.traffic.workload.template import TemplateFailure

ROOT = -1
MARKUP = "markup"  # The role of a segment that holds no message's text,
MIXED = "mixed"  # and of one that holds several roles'.

_WORD = re.compile(r"[A-Za-z0-9]{3,}")


class Sent(NamedTuple):
    conversation: int
    tenant: str | None
    node: int
    reply: str  # What the model wrote, up to the token that ended it. Empty if that is not known.


@dataclass
class Prompts:
    segments: list[str] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)  # By node. A parent comes before its children.
    segment_of: list[int] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    requests: list[Sent] = field(default_factory=list)  # In the order that the engine gets them.
    conversations: int = 0
    order: str = ""


def segment_borders(tokenizers: Iterable[LoadedTokenizer]) -> re.Pattern[str]:
    """Match the special tokens before which a cut changes nothing, under every one of these tokenizers."""
    safe: set[str] | None = None
    for tokenizer in tokenizers:
        added = tokenizer.spec.get("added_tokens") or [] if isinstance(tokenizer, JsonTokenizer) else []
        raw = [token for token in added if not token.get("normalized")]
        # The ends of tokens, by which one could start earlier and run into another.
        ends = {token["content"][at:] for token in raw for at in range(1, len(token["content"]))}
        starts = {end[:length] for end in ends for length in range(1, len(end) + 1)}
        loose = [token["content"] for token in raw if token.get("lstrip") or token.get("single_word")]
        mine = {
            text
            for text in (token["content"] for token in raw if token.get("special"))
            if text not in starts
            and not text[0].isspace()
            and not text[0].isalnum()
            and not any(text[:length] in ends for length in range(1, len(text)))
            and not any(other.startswith(text) for other in loose)
        }
        safe = mine if safe is None else safe & mine
    return re.compile("|".join(map(re.escape, sorted(safe or (), key=len, reverse=True))) or "(?!)")


def collect(
    conversations: Sequence[Conversation],
    renderer: Renderer,
    borders: re.Pattern[str],
    *,
    concurrency: int,
    ledger: Ledger,
) -> Prompts:
    """Render every request in full, since a template may rewrite the past. Only the cutting up is spared."""
    builder = _Builder(borders, ledger)
    sent = {}
    with progress.task("Rendering", sum(len(one.requests) for one in conversations), "requests") as advance:
        for index, conversation in enumerate(conversations):
            for at, request in enumerate(conversation.requests):
                try:
                    text = renderer.render(request)
                    node = builder.add(text, request)
                    sent[index, at] = Sent(index, request.tenant, node, builder.reply(renderer.reply(request)))
                except TemplateFailure as failure:
                    ledger.bad(
                        request.place, f"the chat template fails on it ({failure})", "Give another --chat-template"
                    )
            advance(len(conversation.requests))
    if not sent:
        raise VocabsmithError(
            " ".join(["no request could be rendered.", *ledger.warnings(), "Give another --chat-template."])
        )
    turns, builder.prompts.order = schedule(conversations, concurrency)
    builder.prompts.requests = [sent[turn] for turn in turns if turn in sent]
    builder.prompts.conversations = len(conversations)
    return builder.prompts


class _Builder:
    def __init__(self, borders: re.Pattern[str], ledger: Ledger) -> None:
        self.prompts = Prompts()
        self._borders, self._ledger = borders, ledger
        self._last_role = MARKUP
        self._segments: dict[str, int] = {}
        self._nodes: dict[tuple[int, int], int] = {}
        self._last = (
            "",
            0,
            ROOT,
            0,
        )  # The last prompt, where its last segment starts, the node before that, its messages.

    def add(self, text: str, request: Request) -> int:
        if not text:
            raise TemplateFailure("it prints nothing")
        last, start, node, seen = self._last
        if not text.startswith(last):
            start, node, seen = 0, ROOT, 0
        starts = [start, *(found.start() for found in self._borders.finditer(text, start) if found.start() > start)]
        roles = self._roles(text, starts, request, seen)
        for start, stop, role in zip(starts, [*starts[1:], len(text)], roles, strict=True):
            parent, key = node, (node, self._segment(text[start:stop]))
            node = self._nodes.setdefault(key, len(self._nodes))
            if node == len(self.prompts.parents):
                self.prompts.parents.append(parent)
                self.prompts.segment_of.append(key[1])
                self.prompts.roles.append(role)
        self._last = text, start, parent, request.length
        return node

    def reply(self, written: str) -> str:
        ends = list(self._borders.finditer(written))
        return written[: ends[-1].end()] if ends else written

    def _segment(self, text: str) -> int:
        index = self._segments.setdefault(text, len(self._segments))
        if index == len(self.prompts.segments):
            self.prompts.segments.append(text)
        return index

    def _roles(self, text: str, starts: list[int], request: Request, seen: int) -> list[str]:
        """Find each new message in the text, which also shows if the template has left it out."""
        roles = [MARKUP if request.history else "prompt"] * len(starts)
        roles[0] = self._last_role if seen else roles[0]
        at = starts[0]
        for message in request.history[seen : request.length]:
            said = text_of(message).rpartition("</think>")[2].strip()
            said = said or next((call["function"]["name"] for call in message.get("tool_calls", ())), "")
            if (found := text.find(said, at)) < 0:  # It may be there with escapes, which change no plain word.
                words = sorted(set(_WORD.findall(said)), key=lambda word: (len(word), word))[-4:]
                if not all(word in text for word in words):
                    self._ledger.note("message", "left out by the chat template, and so not counted", request.place)
                said = max(words, key=len, default="")
                found = text.find(said, at)
            if said and found >= 0:
                at = found + len(said)
                index = bisect.bisect_left(starts, at) - 1
                roles[index] = message["role"] if roles[index] in (MARKUP, message["role"]) else MIXED
        self._last_role = roles[-1]
        return roles

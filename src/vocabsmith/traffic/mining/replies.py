"""Find the text that the model wrote, where it comes back in later prompts. By default a patch keeps clear of it.

Most segments have one role, which settles it. The rest are searched: those that hold several messages, as under a
template without special tokens; those with no role, such as the arguments after a token that opens a tool call; and
prompts that were logged as plain text.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import Request
from vocabsmith.traffic.logs.pool import loaded
from vocabsmith.traffic.needs.locating import Span, find_last, written_texts
from vocabsmith.traffic.workload.borders import segment_borders
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.plain_replies import reply_pattern
from vocabsmith.traffic.workload.prompts import MARKUP, MIXED, ROOT, Prompts, SentRequest

_ASSISTANT = "assistant"
_WORD = re.compile(r"\w+")
_OPENING_SEGMENTS = 3  # What opens a reply may reach back over so many: Llama 3's has three special tokens.
_SHORTEST_OUTPUT = 16  # A shorter one may stand anywhere in a prompt by chance.


def find_replies(prompts: Prompts, base: LoadedTokenizer, chat: ChatTokenizer) -> dict[int, list[Span]]:
    """Return, for each node that has some, the parts of its segment that are replies, with the markup before them."""
    return _ReplyFinder(prompts, base, chat).find()


class _Reply(NamedTuple):
    """Where a reply stands in a text, from the end of the message before it on."""

    start: int
    stop: int
    texts: list[str]  # All that the model wrote in it.


class _ReplyFinder:
    """Looks at each node once, with the first request that holds it."""

    def __init__(self, prompts: Prompts, base: LoadedTokenizer, chat: ChatTokenizer) -> None:
        self._prompts = prompts
        self._base = base
        self._borders = segment_borders([base])
        self._reply_pattern = reply_pattern(chat.renderer, self._borders)
        self._spans: dict[int, list[Span]] = {}

    def find(self) -> dict[int, list[Span]]:
        prompts = self._prompts
        visited = {ROOT}
        outputs: dict[int, list[int]] = {}  # By conversation: the numbers of its replies so far.
        for request in prompts.requests:
            nodes = list(itertools.takewhile(lambda node: node not in visited, self._ancestry(request.node)))[::-1]
            visited.update(nodes)
            earlier_outputs = outputs.setdefault(request.conversation, [])
            if nodes and request.source.plain is None:
                self._mark_chat(nodes, request)
            elif nodes:
                self._mark_plain(nodes, earlier_outputs)
            if request.reply is not None:
                earlier_outputs.append(request.reply)
        return self._spans

    def _mark_chat(self, nodes: list[int], request: SentRequest) -> None:
        """Mark the replies in the new nodes of a request that has messages."""
        roles = self._prompts.roles
        for node in nodes:
            if roles[node] == _ASSISTANT:
                self._spans[node] = [(0, self._length(node))]
        # Markup after the last message is the generation prompt.
        last_with_role = max((index for index, node in enumerate(nodes) if roles[node] != MARKUP), default=0)
        if not any(map(self._needs_a_search, nodes[: last_with_role + 1])):
            return
        text = "".join(map(self._text, nodes))
        is_whole = self._prompts.parents[nodes[0]] == ROOT
        for reply in _replies_between_messages(text, request.source, is_whole=is_whole):
            for node, span in self._parts_by_node(nodes, reply.start, reply.stop):
                if roles[node] == MIXED:
                    self._spans.setdefault(node, []).append(span)
                elif roles[node] == MARKUP and self._shares_a_word(node, reply.texts):
                    self._spans[node] = [(0, self._length(node))]

    def _mark_plain(self, nodes: list[int], earlier_outputs: Sequence[int]) -> None:
        """Mark the replies in the new nodes of a plain prompt: by the template's markup, and by the logged outputs."""
        older = list(itertools.islice(self._ancestry(self._prompts.parents[nodes[0]]), _OPENING_SEGMENTS))
        window = [*older[::-1], *nodes]
        text = "".join(map(self._text, window))
        spans = []
        if self._reply_pattern is not None:
            spans = [(match.start(), match.end(1)) for match in self._reply_pattern.finditer(text) if match[1]]
        if not spans:
            spans = list(self._logged_outputs(text, earlier_outputs))
        for start, stop in spans:
            for node, span in self._parts_by_node(window, start, stop):
                if node not in older:
                    self._spans.setdefault(node, []).append(span)

    def _logged_outputs(self, text: str, numbers: Sequence[int]) -> Iterator[Span]:
        """Yield where a text has these outputs, from the last one back to the first that it lacks."""
        stop = len(text)
        for number in reversed(numbers):
            ids = self._prompts.replies.fixed_ids(number)
            output = self._prompts.replies[number] if ids is None else self._base.decode([ids.tolist()])[0]
            output = self._borders.split(output)[0].strip()
            if len(output) >= _SHORTEST_OUTPUT:
                stop = text.rfind(output, 0, stop)
                if stop < 0:
                    return
                yield stop, stop + len(output)

    def _needs_a_search(self, node: int) -> bool:
        role = self._prompts.roles[node]
        return role == MIXED or (role == MARKUP and bool(self._words(node)))

    def _shares_a_word(self, node: int, texts: Sequence[str]) -> bool:
        """Whether a segment has a word of these texts. One that the template wrote by itself seldom has."""
        words = self._words(node)
        return bool(words) and any(not words.isdisjoint(_WORD.findall(text)) for text in texts)

    def _words(self, node: int) -> set[str]:
        return set(_WORD.findall(self._borders.sub(" ", self._text(node))))

    def _parts_by_node(self, nodes: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, Span]]:
        """Cut a span of the nodes' joined text into a span of each node that it touches."""
        for node in nodes:
            length = self._length(node)
            if max(start, 0) < min(stop, length):
                yield node, (max(start, 0), min(stop, length))
            start -= length
            stop -= length

    def _ancestry(self, node: int) -> Iterator[int]:
        while node != ROOT:
            yield node
            node = self._prompts.parents[node]

    def _text(self, node: int) -> str:
        text: str = self._prompts.segments[self._prompts.segment_of[node]]
        return text

    def _length(self, node: int) -> int:
        return self._prompts.segments.lengths[self._prompts.segment_of[node]]


def _replies_between_messages(text: str, request: Request, *, is_whole: bool) -> Iterator[_Reply]:
    """Yield the replies in the end of a request's prompt, or in all of it, by finding its messages from the last back.

    A reply with tool calls is taken to reach up to the next message, since templates write calls in many ways.
    """
    position = len(text)  # Where the earliest message that has been found starts.
    open_reply: _Reply | None = None  # One whose start is not known yet.
    for index in reversed(range(request.length)):
        message = loaded(request.history[index])
        if message["role"] == _ASSISTANT:
            parts, arguments = written_texts(message)
            stop = position
            for part in reversed(parts):
                if span := find_last(part, text, position):
                    if position == stop and not message.get("tool_calls"):
                        stop = span[1]
                    position = span[0]
            open_reply = open_reply or _Reply(0, stop, [])
            open_reply.texts.extend([*parts, *arguments])
        elif content := text_of(message).strip():
            span = find_last(content, text, position)
            if span is None and not is_whole:
                break
            if span is not None:
                position = span[0]
                if open_reply:
                    yield open_reply._replace(start=span[1])
                open_reply = None
    if open_reply:
        yield open_reply

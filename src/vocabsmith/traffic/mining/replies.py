"""Find the text that the model wrote, where it comes back in later prompts. `--spare-replies` keeps clear of it.

Most segments have one role, which settles it. The rest are searched: those that hold several messages, as under a
template without special tokens; those with no role, such as the arguments after a token that opens a tool call; and
prompts that were logged as plain text.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.logs.model import Message, Request
from vocabsmith.traffic.logs.pool import loaded
from vocabsmith.traffic.workload.borders import segment_borders
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.prompts import MARKUP, MIXED, ROOT, Prompts, SentRequest
from vocabsmith.traffic.workload.template_traits import ANSWER, QUESTION

Span = tuple[int, int]  # A start and a stop, in characters.

_ASSISTANT = "assistant"
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_WORD = re.compile(r"\w+")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_MOST_ESCAPE_GROWTH = 12  # One character can become two escapes such as \ud83d.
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
        self._chat = chat
        self._borders = segment_borders([base])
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

    @functools.cached_property
    def _reply_pattern(self) -> re.Pattern[str] | None:
        """Matches a reply as the chat template writes it into a later prompt. The group is what the model wrote."""
        question, answer = QUESTION["content"], ANSWER["content"]
        for prompt in self._chat.renderer.prompt_endings(None):
            before, _, after = prompt.rpartition(answer)
            opening = before.rpartition(question)[2].rstrip(" ")
            closing = after.partition(question)[0]
            if border := self._borders.search(closing):
                closing = border[0]
            if question in before and opening.strip() and closing.strip():
                return re.compile(rf"{re.escape(opening)}(.*?)(?={re.escape(closing)}|\Z)", re.DOTALL)
        return None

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
            parts, arguments = _written_texts(message)
            stop = position
            for part in reversed(parts):
                if span := _find_last(part, text, position):
                    if position == stop and not message.get("tool_calls"):
                        stop = span[1]
                    position = span[0]
            open_reply = open_reply or _Reply(0, stop, [])
            open_reply.texts.extend([*parts, *arguments])
        elif content := text_of(message).strip():
            span = _find_last(content, text, position)
            if span is None and not is_whole:
                break
            if span is not None:
                position = span[0]
                if open_reply:
                    yield open_reply._replace(start=span[1])
                open_reply = None
    if open_reply:
        yield open_reply


def _written_texts(message: Message) -> tuple[list[str], list[str]]:
    """Return a reply's reasoning, text and names of calls, in the order of writing; and then its arguments."""
    reasoning = next((message[key] for key in _REASONING_KEYS if message.get(key)), "")
    thought, _, answer = text_of(message).rpartition("</think>")
    functions = [call["function"] for call in message.get("tool_calls", ())]
    parts = [reasoning, thought.replace("<think>", ""), answer, *(function["name"] for function in functions)]
    arguments = [str(function.get("arguments", "")) for function in functions]
    return [part.strip() for part in parts if part.strip()], arguments


def _find_last(wanted: str, text: str, stop: int) -> Span | None:
    """Return where a text last has `wanted` before `stop`, as it is or with escapes, which change no plain word."""
    start = text.rfind(wanted, 0, stop)
    if start >= 0:
        return start, start + len(wanted)
    words = _ASCII_WORD.findall(wanted)
    if not words or (start := text.rfind(words[-1], 0, stop)) < 0:
        return None
    stop = start + len(words[-1])
    earliest = max(stop - _MOST_ESCAPE_GROWTH * len(wanted), 0)
    for word in reversed(words[:-1]):
        start = text.rfind(word, earliest, start)
        if start < 0:
            return None
    return start, stop

"""A conversation as the model reads it, cut into parts by who wrote them."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from vocabsmith.inputs.batch import Ledger
from vocabsmith.traffic.logs.messages import json_text, text_of
from vocabsmith.traffic.logs.model import Conversation, Message, Request
from vocabsmith.traffic.logs.pool import StoredPrompt, loaded
from vocabsmith.traffic.needs.locating import Span, find_last, written_texts
from vocabsmith.traffic.workload.borders import segment_borders
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.plain_replies import reply_pattern
from vocabsmith.traffic.workload.template import TemplateFailure

# Where a text comes from.
INSTRUCTIONS = "instructions"
TOOLS = "tool definitions"
REPLIES = "replies"
TOOL_RESULTS = "tool results"
USER = "user turns"
MARKUP = "markup"
OTHER = "other"  # A plain prompt, whose roles are not known.

SHORTEST_OUTPUT = 16  # A shorter one may stand anywhere in a plain prompt by chance.

_ORIGINS = {"system": INSTRUCTIONS, "developer": INSTRUCTIONS, "assistant": REPLIES, "user": USER}
_TAG = re.compile(r"<[^<>\s]*>|\[[/A-Z_]+\]")
_WORD = re.compile(r"\w+")
_MOST_MARKUP_WORDS = 4
_LONGEST_MARKUP = 1024  # In characters.
_DESCRIPTION_START = 24  # Tool definitions are known by so many characters of a description.


class Part(NamedTuple):
    """A piece of a prompt that has one origin."""

    origin: str
    text: str


class Transcript(NamedTuple):
    """A prompt that no later one goes on from, and its reply. Most conversations have just one."""

    conversation: int
    parts: list[Part]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)


def read_transcripts(conversations: Sequence[Conversation], chat: ChatTokenizer | None) -> list[Transcript]:
    """Return the transcripts of these conversations, in order. `chat` writes them as the engine would."""
    writer = _Writer(chat)
    kept: dict[Part, Part] = {}  # Each distinct part once, since many conversations have the same instructions.
    transcripts = []
    for number, conversation in enumerate(conversations):
        for parts in itertools.chain(writer.chats(conversation.requests), writer.plain(conversation.requests)):
            transcripts.append(Transcript(number, [kept.setdefault(part, part) for part in parts if part.text]))
    return transcripts


class _Writer:
    """Writes a conversation's requests as lists of parts."""

    def __init__(self, chat: ChatTokenizer | None) -> None:
        self._chat = chat
        self._renderer = self._reply_pattern = None
        if chat is not None:
            self._renderer = chat.renderer.with_ledger(Ledger(skip_bad=True))  # The caller has had its warnings.
            self._reply_pattern = reply_pattern(chat.renderer, segment_borders([chat.base]))

    def chats(self, requests: Sequence[Request]) -> Iterator[list[Part]]:
        """Yield the parts of each chat request that the next one does not go on from."""
        with_messages = [request for request in requests if request.plain is None and request.length]
        for request, sequel in itertools.zip_longest(with_messages, with_messages[1:]):
            if sequel is None or not _goes_on(request, sequel):
                parts = self._prompt_parts(request)
                if request.reply is not None:
                    parts.append(Part(REPLIES, _whole_text(loaded(request.reply))))
                yield parts

    def plain(self, requests: Sequence[Request]) -> Iterator[list[Part]]:
        """Yield the parts of each plain prompt that the next one does not go on from, with its output."""
        plain = [request for request in requests if request.plain is not None]
        prompts = itertools.chain((self._plain_text(request.plain) for request in plain), [""])
        outputs: list[str] = []
        for request, (prompt, sequel) in zip(plain, itertools.pairwise(prompts), strict=True):
            output = self._plain_text(request.output)
            if not sequel.startswith(prompt):
                yield [*self._plain_parts(prompt, outputs), Part(MARKUP, "\n"), Part(REPLIES, output)]
            outputs.append(output.strip())

    def _prompt_parts(self, request: Request) -> list[Part]:
        messages = [loaded(message) for message in request.messages]
        if self._renderer is not None:
            # A fallback may give a message another role, but that does not change who wrote it.
            prepared = [{**self._renderer.prepared(message), "role": message["role"]} for message in messages]
            try:
                return _cut_prompt(self._renderer.render(request), prepared, request.tools or ())
            except TemplateFailure:
                pass  # Its messages still show what the model needs.
        parts = [Part(TOOLS, json_text(request.tools) + "\n")] if request.tools else []
        for message in messages:  # Most templates open a message with its role and a line end.
            parts += [Part(MARKUP, f"\0{message['role']}\n"), Part(_origin(message), _whole_text(message))]
        return [*parts, Part(MARKUP, "\0assistant\n")]

    def _plain_text(self, stored: StoredPrompt | None) -> str:
        """Return a plain prompt or an output as text. Token ids that cannot be decoded give none."""
        content = "" if stored is None else stored.load()
        if isinstance(content, str):
            return content
        return "" if self._chat is None else self._chat.base.decode([content])[0]

    def _plain_parts(self, prompt: str, outputs: Sequence[str]) -> Iterator[Part]:
        """Cut a plain prompt at its replies, which are known by the template's markup or as earlier outputs."""
        replies: list[Span] = []
        if self._reply_pattern is not None:
            replies = [match.span(1) for match in self._reply_pattern.finditer(prompt)]
        if not replies:
            stop = len(prompt)
            for output in reversed(outputs):
                if len(output) >= SHORTEST_OUTPUT and (start := prompt.rfind(output, 0, stop)) >= 0:
                    replies.insert(0, (start, start + len(output)))
                    stop = start
        position = 0
        for start, stop in replies:
            yield Part(OTHER, prompt[position:start])
            yield Part(REPLIES, prompt[start:stop])
            position = stop
        yield Part(OTHER, prompt[position:])


def _goes_on(request: Request, sequel: Request) -> bool:
    """Whether the sequel's prompt has all that a request's has, and its reply."""
    if sequel.length <= request.length or (sequel.tools is not request.tools and sequel.tools != request.tools):
        return False
    if sequel.history is request.history:
        return True
    return all(old is new or old == new for old, new in zip(request.messages, sequel.messages, strict=False))


def _origin(message: Message) -> str:
    return _ORIGINS.get(message["role"], TOOL_RESULTS)


def _whole_text(message: Message) -> str:
    """Return a message's text. That of a reply takes in its reasoning and its calls."""
    if _origin(message) != REPLIES:
        return text_of(message)
    return "\n".join(itertools.chain(*written_texts(message)))


def _cut_prompt(prompt: str, messages: Sequence[Message], tools: Sequence[Any]) -> list[Part]:
    """Cut a prompt into its messages and what the template wrote between them, from the last message back.

    What stands between two messages is markup if it is short. Else it is what we did not find of a message beside it,
    such as a call's arguments; or else the template's own instructions, such as the definitions of the tools.
    """
    own_origin = TOOLS if tools else INSTRUCTIONS
    descriptions = _description_starts(tools)

    def gap(text: str, origin: str, *, follows_a_call: bool = False) -> Part:
        if any(description in text for description in descriptions):  # Some templates write them beside a reply.
            return Part(TOOLS, text)
        return Part(origin if follows_a_call or not _is_markup(text, origin) else MARKUP, text)

    backwards: list[Part] = []
    position = len(prompt)
    gap_origin = own_origin
    for message in reversed(messages):
        origin = _origin(message)
        wanted = _searched_texts(message)
        names = _call_names(message)
        if names:
            gap_origin = REPLIES
        for text in reversed(wanted):
            span = find_last(text, prompt, position)
            if span is None:
                gap_origin = origin
                continue
            after = gap(prompt[span[1] : position], gap_origin, follows_a_call=text in names)
            backwards += [after, Part(origin, prompt[span[0] : span[1]])]
            position = span[0]
            gap_origin = REPLIES if origin == REPLIES else own_origin
    return [gap(prompt[:position], gap_origin), *reversed(backwards)]


def _searched_texts(message: Message) -> list[str]:
    """Return the texts by which a message is found. Reasoning is not among them, as many templates drop it."""
    content = message.get("content", "")
    if _origin(message) == REPLIES:
        texts = [text_of(message).rpartition("</think>")[2], *_call_names(message)]
    elif isinstance(content, str | Mapping):
        texts = [text_of(message)]
    else:
        texts = [part["text"] for part in content]  # Each template joins them in its own way.
    return [text.strip() for text in texts if text.strip()]


def _call_names(message: Message) -> list[str]:
    return [call["function"]["name"] for call in message.get("tool_calls", ())]


def _description_starts(tools: Sequence[Any]) -> list[str]:
    """Return the start of each tool's description, but for those that are so short as to stand elsewhere by chance."""
    functions = [tool.get("function", tool) for tool in tools if isinstance(tool, Mapping)]
    texts = [str(function.get("description", "")) for function in functions if isinstance(function, Mapping)]
    return [text[:_DESCRIPTION_START] for text in texts if len(text) >= _DESCRIPTION_START]


def _is_markup(text: str, origin: str) -> bool:
    """Whether the text between two messages has only a role and some tags. If not, it is of this origin."""
    if len(text) > _LONGEST_MARKUP:
        return False
    untagged = _TAG.sub(" ", text)
    return len(_WORD.findall(untagged)) <= _MOST_MARKUP_WORDS and not (origin == REPLIES and "{" in untagged)

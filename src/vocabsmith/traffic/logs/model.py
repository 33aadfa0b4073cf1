"""Requests, the records that they are read from, and the conversations that they make up, whatever the log's format."""

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vocabsmith.traffic.logs.pool import StoredPrompt

Message = Mapping[str, Any]  # In OpenAI's chat format, with no value that is None. Those of a trace are stored.

# The two units that a record may be: every call of one conversation, or a single call.
CONVERSATION, REQUEST = "conversation", "request"

ANTHROPIC = "anthropic"  # The `api` of a request in the format of Anthropic's Messages API.

# The fields of a chat request, by OpenAI's and vLLM's names, by which an engine may render it otherwise.
PROMPT_SETTINGS = (
    "add_generation_prompt",
    "add_special_tokens",
    "continue_final_message",
    "documents",
    "reasoning_effort",
    "tool_choice",
)
_ENDING_SETTINGS = ("add_generation_prompt", "continue_final_message")


class BadRecord(Exception):
    """What is wrong with one record, such as "has no messages". The reader puts the file and line in front."""

    def __init__(self, problem: str, *, remedy: str = "Mend the record") -> None:
        super().__init__(problem)
        self.remedy = remedy


class NoTraffic(Exception):
    """Why a record is left out and counted, such as "as a failed call". It is no request that a model served."""


class LoggedUsage(NamedTuple):
    """The server's own counts for one request, in its own tokens. None is a count that the log lacks."""

    prompt_tokens: int | None = None  # With those that were cached.
    cached_tokens: int | None = None
    output_tokens: int | None = None  # With any reasoning.


@dataclass(slots=True)
class Request:
    """One call to a model. Its prompt is chat messages, plain text, token ids, or only the hashes of its blocks."""

    place: str  # Such as "traces.jsonl, line 812".
    history: Sequence[Message] = ()  # May be shared with other requests, and may go on past the prompt.
    length: int = 0  # How many of those messages are the prompt.
    tools: list[Any] | None = None
    variables: Mapping[str, Any] | None = None  # For the chat template.
    settings: Mapping[str, Any] | None = None  # Those of its fields that are in PROMPT_SETTINGS.
    plain: StoredPrompt | None = None  # A prompt that needs no template: text or token ids.
    output: StoredPrompt | None = None  # What the model wrote after that prompt, if the log has it.
    blocks: Sequence[tuple[int, int]] | None = None  # Each block's hash and its number of tokens.
    time: float | None = None  # In seconds.
    tenant: str | None = None  # Requests of different tenants share no cache.
    model: str | None = None  # Each has a cache of its own.
    usage: LoggedUsage | None = None
    api: str | None = None  # ANTHROPIC, or None for OpenAI's. An engine may render the two differently.
    number: int = 0  # How many records were read before its own.

    @property
    def plain_prompt(self) -> str | list[int] | None:
        """The prompt, if it is plain text or token ids."""
        return None if self.plain is None else self.plain.load()

    @property
    def text(self) -> str | None:
        """The prompt, if it is plain text."""
        prompt = self.plain_prompt
        return prompt if isinstance(prompt, str) else None

    @property
    def messages(self) -> Sequence[Message]:
        """The messages of the prompt."""
        return self.history[: self.length]

    @property
    def reply(self) -> Message | None:
        """The message that follows the prompt, if the log has it."""
        return self.history[self.length] if self.length < len(self.history) else None

    @property
    def opens_a_turn(self) -> bool:
        """Whether its settings let the model start a new message, rather than go on from the last one."""
        settings = self.settings or {}
        return not settings.get("continue_final_message") and settings.get("add_generation_prompt") is not False

    @property
    def ends_in_prefill(self) -> bool:
        """Whether the prompt ends in the start of the model's own message, which the reply goes on from."""
        if self.length == 0 or self.history[self.length - 1]["role"] != "assistant":
            return False
        return self.api == ANTHROPIC or not self.opens_a_turn


_request_values = operator.attrgetter(*(entry.name for entry in dataclasses.fields(Request)))


class LoggedTurn(NamedTuple):
    """A point in a conversation at which the model was called."""

    length: int  # How many messages its prompt has.
    time: float | None
    usage: LoggedUsage | None = None
    model: str | None = None


@dataclass(slots=True, kw_only=True)
class Record:
    """What a log format reads from one entry of a log.

    A list of messages may be one request, or a conversation in which each reply was a request. Often only the rest of
    the log can tell, so a record holds both readings.
    """

    fields: Mapping[str, Any]  # The entry's fields. The reader keeps only those that name or group a conversation.
    request: Request  # The record, read as one request.
    turns: Sequence[LoggedTurn] = ()  # The record, read as a conversation.
    unit: str | None = None  # CONVERSATION or REQUEST, where the record shows which reading is right.
    format_name: str = ""  # Set by the reader.

    @property
    def ends_in_reply(self) -> bool:
        """Whether the last message of the would-be prompt is the model's reply, and no prefill that was sent to it."""
        request = self.request
        if request.length == 0 or request.reply is not None or not request.opens_a_turn:
            return False
        return bool(request.history[request.length - 1]["role"] == "assistant")

    def requests(self) -> list[Request]:
        """Return one request for each turn. A turn without a time or a model takes the record's."""
        if not self.turns:
            return [self.request]
        settings = self.request.settings
        if settings and not self.request.opens_a_turn:  # That can be true only of a request as a whole.
            settings = {name: value for name, value in settings.items() if name not in _ENDING_SETTINGS} or None
        values = _request_values(self.request)
        requests = []
        for turn in self.turns:
            request = Request(*values)  # Several times as quick as `replace`.
            request.length, request.usage, request.settings = turn.length, turn.usage, settings
            request.model = turn.model or request.model
            if turn.time is not None:
                request.time = turn.time
            requests.append(request)
        return requests


@dataclass(slots=True)
class Conversation:
    """Requests that go on from one another, in the order of the log. A split or a count never parts them."""

    requests: list[Request]
    fields: Mapping[str, Any] = field(default_factory=dict)  # Those of its first record that name or group it.
    logged: bool = False  # It was put together from a log of single requests.
    digest: str = ""  # Of its longest prompt, so that it can be known again in another file.

    @property
    def longest(self) -> Request:
        """The request with the most messages, or the longest text."""
        return max(self.requests, key=lambda request: request.length or (request.plain.size if request.plain else 0))

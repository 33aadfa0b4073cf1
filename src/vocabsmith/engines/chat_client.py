"""Send messages to a server's chat endpoint, and read its reply, the ids on both sides, and its own counts."""

import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vocabsmith.engines.client import WRONG_SHAPE, Client, Reply, ServerError, Usage

CHAT_PATH = "/v1/chat/completions"
UNKNOWN_ID = -1  # Stands for a token that was written, and that the server does not name.


class ChatCall(NamedTuple):
    """One request to the chat endpoint."""

    body: dict[str, Any]  # In OpenAI's form, with its `max_tokens`.
    salt: str
    lane: int  # From 0. A lane has one request in flight at a time.
    admitted: Callable[[], None]  # To be called once no later request can change what this one finds in the cache.


@dataclass
class ChatAnswer:
    """What a server made of one request. It is filled in as the answer comes."""

    prompt_ids: list[int] = field(default_factory=list)  # As the server rendered and tokenized the messages.
    written_ids: list[int] = field(default_factory=list)
    content: str = ""
    reasoning: str = ""
    calls: dict[int, dict[str, str]] = field(default_factory=dict)  # By index: a tool's `name` and `arguments`.
    cut_short: bool = False  # It reached `max_tokens`.
    shortened: bool = False  # The server could not parse its own reply, and was asked again for a shorter one.
    usage: Usage | None = None
    seconds: float = 0  # To the first token.

    def add_choice(self, choice: dict[str, Any]) -> None:
        """Take in a whole `message`, or one `delta` of a stream."""
        part = choice.get("message") or choice.get("delta") or {}
        self.content += part.get("content") or ""
        self.reasoning += part.get("reasoning") or part.get("reasoning_content") or ""
        for position, call in enumerate(part.get("tool_calls") or ()):
            function = self.calls.setdefault(call.get("index", position), {"name": "", "arguments": ""})
            for key in function:
                function[key] += (call.get("function") or {}).get(key) or ""
        if choice.get("finish_reason") == "length":
            self.cut_short = True

    @property
    def cost(self) -> Reply:
        assert self.usage is not None
        total, cached = self.usage
        return Reply(cached=cached, computed=total - cached, seconds=self.seconds)


def usage_of(reported: dict[str, Any]) -> Usage:
    """Read OpenAI's `usage`. Some servers leave the details out when the hit is 0."""
    details = reported.get("prompt_tokens_details") or {}
    return Usage(prompt_tokens=reported["prompt_tokens"], cached_tokens=details.get("cached_tokens") or 0)


class ChatClient(Client):
    """The client of an engine that `abtest --chat` can measure."""

    @abstractmethod
    def ask_chat(self, call: ChatCall) -> ChatAnswer:
        """Send one request, and return the answer unchecked."""

    def open_lanes(self, count: int, *, token: int) -> None:
        """Get ready for so many requests in flight, from a cold start. No prompt starts with `token`."""

    def chat(self, call: ChatCall) -> ChatAnswer:
        """Send one request. Refuse an answer that lacks the counts or the ids."""
        try:
            answer = self.ask_chat(call)
        except WRONG_SHAPE:
            raise self.not_this_engine() from None
        if answer.usage is None:
            raise self.not_this_engine()
        self.check_usage(answer.usage)
        ids = (answer.prompt_ids, answer.written_ids)
        if not all(isinstance(side, list) and side and all(type(token) is int for token in side) for side in ids):
            raise ServerError(
                f"{self.name}: does not give the token ids of a chat request and its reply. Use a newer version, or "
                "leave out --chat."
            )
        return answer

    def stream(
        self, call: ChatCall, fields: dict[str, Any], add_ids: Callable[[ChatAnswer, dict[str, Any]], None]
    ) -> ChatAnswer:
        """Send a request with these further fields, and gather its stream. `add_ids` reads an event's token ids.

        The first event comes with the first token, and by then the prompt is in the cache.
        """
        streaming = {"stream": True, "stream_options": {"include_usage": True}, "cache_salt": call.salt}
        answer = ChatAnswer()
        started = time.perf_counter()
        for number, event in enumerate(self.connection.events(CHAT_PATH, call.body | streaming | fields)):
            if number == 0:
                answer.seconds = time.perf_counter() - started
                call.admitted()
            for choice in event["choices"]:
                answer.add_choice(choice)
            if event.get("usage"):
                answer.usage = usage_of(event["usage"])
            add_ids(answer, event)
        return answer

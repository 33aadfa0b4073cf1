"""Conversations and their requests, whatever format they came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Message = dict[str, Any]  # In OpenAI's chat format, with no value that is None.

MOONCAKE_BLOCK = 512


class BadRecord(Exception):
    """What is wrong with one record. The reader adds the place."""


@dataclass(slots=True)
class Request:
    """One call to a model. Its prompt is chat messages, or plain text, or only the hashes of its blocks."""

    place: str
    history: Sequence[Message] = ()  # May be shared with other requests, and may go on past the prompt.
    length: int = 0  # How many of those messages are the prompt.
    tools: list[Any] | None = None
    variables: Mapping[str, Any] | None = None  # For the chat template.
    text: str | None = None
    blocks: Sequence[tuple[int, int]] | None = None  # Each block's hash and its number of tokens.
    time: float | None = None
    tenant: str | None = None
    number: int = 0  # Its record's place in the files.

    @property
    def messages(self) -> Sequence[Message]:
        return self.history[: self.length]

    @property
    def reply(self) -> Message | None:
        return self.history[self.length] if self.length < len(self.history) else None


@dataclass
class Conversation:
    requests: list[Request]
    fields: Mapping[str, Any] = field(default_factory=dict)  # Those of its first record that name or group it.
    logged: bool = False  # It was put together from a log of single requests.
    digest: str = ""  # Of its longest prompt, so that it can be known again in another file.

    @property
    def longest(self) -> Request:
        return max(self.requests, key=lambda request: request.length or len(request.text or ""))

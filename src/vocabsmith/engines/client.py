"""Send token ids to a server, and read its own count of what it computed. Each engine has a small subclass."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from vocabsmith.common.errors import VocabsmithError

if TYPE_CHECKING:
    from vocabsmith.engines.connection import Connection

WRONG_SHAPE = (LookupError, TypeError, AttributeError)  # What comes of looking into an answer of another shape.


class ServerError(VocabsmithError):
    """A server is dead, silent, or does not answer as it should."""


class Usage(NamedTuple):
    """A server's own counts for one request, not yet checked."""

    prompt_tokens: int
    cached_tokens: int


class Reply(NamedTuple):
    """What one request cost a server."""

    cached: int
    computed: int
    seconds: float  # To the first token.


class Client(ABC):
    """Speaks one engine's protocol. A subclass may index into an answer freely: one of another shape is caught here."""

    def __init__(self, connection: "Connection", engine_name: str) -> None:
        self.connection = connection
        self.name = connection.name
        self._engine_name = engine_name

    @abstractmethod
    def complete(self, ids: list[int], salt: str) -> Usage:
        """Ask for one token, and return the server's counts. Requests with different salts should share no cache."""

    def write(self, ids: list[int], salt: str, *, tokens: int) -> Any:
        """Ask for so many tokens, past any end token. Return the server's count of them, or None if we cannot ask."""
        return None

    def ask_context(self) -> Any:
        """Return the server's own figure for its context, or None if it gives none."""
        return None

    def tokenize_body(self, text: str) -> dict[str, Any]:
        """Return what asks `/tokenize` for a text's ids, with no start token added."""
        return {"prompt": text, "add_special_tokens": False}

    def send(self, ids: Sequence[int], salt: str) -> Reply:
        """Send one prompt and time it. Refuse counts that cannot be true of that prompt."""
        started = time.perf_counter()
        try:
            usage = self.complete(list(ids), salt)
        except WRONG_SHAPE:
            raise self.not_this_engine() from None
        self.check_usage(usage)
        total, cached = usage
        if total != len(ids):
            raise ServerError(
                f"{self.name}: counted {total:,} tokens in a prompt of {len(ids):,}, so it cuts or changes prompts. "
                "Give a --context that it can hold."
            )
        return Reply(cached=cached, computed=total - cached, seconds=time.perf_counter() - started)

    def check_usage(self, usage: Usage) -> None:
        """Refuse counts that cannot be true of any prompt."""
        total, cached = usage
        if type(total) is not int or type(cached) is not int or not 0 <= cached <= total:
            raise self.not_this_engine()

    def not_this_engine(self) -> ServerError:
        return ServerError(f"{self.name}: does not answer as {self._engine_name} does. Check --engine.")

    def seconds_to_write(self, ids: Sequence[int], salt: str, *, tokens: int) -> float | None:
        """Time a request for so many tokens. Return None unless the server says that it wrote just that many."""
        started = time.perf_counter()
        try:
            written = self.write(list(ids), salt, tokens=tokens)
        except WRONG_SHAPE:
            return None
        return time.perf_counter() - started if written == tokens else None

    def context(self) -> int | None:
        """Return the most tokens that a request may have, its output included, if the server says."""
        try:
            context = self.ask_context()
        except WRONG_SHAPE:
            return None
        return context if type(context) is int else None

    def tokenize(self, text: str) -> list[int] | None:
        """Return the ids that the server itself gives to a text, if it says."""
        answer = self.connection.call("/tokenize", self.tokenize_body(text), optional=True)
        ids = answer.get("tokens") if isinstance(answer, dict) else None
        return ids if isinstance(ids, list) else None

"""Where the models are served: by the user's own servers, at their URLs, or by servers that we start."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Fingerprint
from vocabsmith.engines.client import Client
from vocabsmith.engines.connection import Connection
from vocabsmith.engines.engine import Engine, Launcher, ServerSetup
from vocabsmith.model.checkpoint import Checkpoint

Opener = Callable[[], AbstractContextManager[Client]]  # Gives a client of one model's server, for a `with` block.

DEFAULT_CONTEXT = 8192


class Servers(ABC):
    """A server of one engine for each model."""

    def __init__(self, engine: Engine, timeout: float) -> None:
        self.engine = engine
        self._timeout = timeout

    @abstractmethod
    def check(self, models: Sequence[Checkpoint]) -> None:
        """Raise an error, before any work is done, if these models cannot be served."""

    @abstractmethod
    def openers(self, models: Sequence[Checkpoint], setup: ServerSetup) -> AbstractContextManager[list[Opener]]:
        """Get the models ready to be served, and give an opener for each, for a `with` block."""

    @abstractmethod
    def fingerprint(self, model: Checkpoint) -> Fingerprint:
        """Return, for a signature, what we know to have been served."""

    def longest_prompt(self, models: Sequence[Checkpoint], context: int | None) -> int:
        """Return the most tokens that a prompt may have on every server. `context` is the user's limit, if any."""
        limits = [context, *(model.context for model in models), *self._server_contexts(context)]
        shortest = min((limit for limit in limits if limit), default=DEFAULT_CONTEXT)
        return shortest - 1  # One is for the output.

    @abstractmethod
    def _server_contexts(self, context: int | None) -> list[int | None]:
        """Return the contexts that the servers have, or will be given."""


def find_servers(engine: Engine, urls: Sequence[str], *, model_count: int, timeout: float) -> Servers:
    """Return the servers at these URLs, or with no URLs, those that we would start. Nothing is sent or started."""
    if urls:
        if len(urls) != model_count:
            raise VocabsmithError(f"--url must name one server for each model, in the same order: {model_count} here.")
        return _RunningServers(engine, urls, timeout)
    if engine.launcher is None:
        raise VocabsmithError(f"vocabsmith does not start {engine.name}. Start it yourself, and give its --url.")
    return _LaunchedServers(engine, engine.launcher, timeout)


class _RunningServers(Servers):
    """The user's own servers."""

    def __init__(self, engine: Engine, urls: Sequence[str], timeout: float) -> None:
        super().__init__(engine, timeout)
        self._urls = urls

    def check(self, models: Sequence[Checkpoint]) -> None:
        for url in self._urls:
            Connection(url, timeout=self._timeout).close()  # It refuses a bad URL or key, and sends nothing.

    @contextmanager
    def openers(self, models: Sequence[Checkpoint], setup: ServerSetup) -> Iterator[list[Opener]]:
        yield [partial(self._connect, url) for url in self._urls]

    def fingerprint(self, model: Checkpoint) -> Fingerprint:
        # The weights are the server's business. Of the model's folder we use only the tokenizer.
        return Fingerprint(model.name, "tokenizer", model.tokenizer.sha256)

    def _server_contexts(self, context: int | None) -> list[int | None]:
        contexts = []
        for url in self._urls:
            with self._connect(url) as client:
                contexts.append(client.context())
        return contexts

    @contextmanager
    def _connect(self, url: str) -> Iterator[Client]:
        with closing(Connection(url, timeout=self._timeout)) as connection:
            yield self.engine.client(connection, self.engine.name)


class _LaunchedServers(Servers):
    """Servers that the engine's launcher starts, anew each time that one is opened."""

    def __init__(self, engine: Engine, launcher: Launcher, timeout: float) -> None:
        super().__init__(engine, timeout)
        self._launcher = launcher

    def check(self, models: Sequence[Checkpoint]) -> None:
        for model in models:
            self._launcher.check(model)

    @contextmanager
    def openers(self, models: Sequence[Checkpoint], setup: ServerSetup) -> Iterator[list[Opener]]:
        with tempfile.TemporaryDirectory(prefix="vocabsmith-") as folder:
            openers: list[Opener] = []
            for number, model in enumerate(models):
                scratch = Path(folder, str(number))
                scratch.mkdir()
                path = self._launcher.convert(model, scratch)
                openers.append(partial(self._start, path, setup))
            yield openers

    def fingerprint(self, model: Checkpoint) -> Fingerprint:
        return model.fingerprint("model")

    def _server_contexts(self, context: int | None) -> list[int | None]:
        return [context or DEFAULT_CONTEXT]

    @contextmanager
    def _start(self, path: Path, setup: ServerSetup) -> Iterator[Client]:
        with self._launcher.start(path, setup, timeout=self._timeout) as connection:
            yield self.engine.client(connection, self.engine.name)

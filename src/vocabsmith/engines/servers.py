"""Where a model is served: by a server at a URL, or by llama.cpp, which we start."""

import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError, check_choice, check_number, check_whole
from vocabsmith.common.extras import TORCH, require
from vocabsmith.engines.client import CLIENTS, Client, ServerError
from vocabsmith.engines.llama_server import find_program, llama_server
from vocabsmith.model.checkpoint import Checkpoint

Opener = Callable[[int], AbstractContextManager[Client]]  # Given the context that is needed.

DEFAULT_CONTEXT = 8192
_PROBE_TOKENS = 2048


@dataclass(frozen=True)
class Serving:
    engine: str = "llama.cpp"
    urls: tuple[str, ...] = ()
    context: int | None = None
    timeout: float = 600

    def __post_init__(self) -> None:
        check_choice("--engine", self.engine, CLIENTS)
        if self.context is not None:
            check_whole("--context", self.context, 16)
        check_number("--timeout", self.timeout, 0.01, 10**6, "600")
        if not self.urls and self.engine != "llama.cpp":
            raise VocabsmithError(f"vocabsmith does not start {self.engine}. Start it yourself, and give its --url.")

    def check(self, models: Sequence[Checkpoint]) -> None:
        """Refuse before any work is done."""
        if self.urls and len(self.urls) != len(models):
            raise VocabsmithError(f"give one --url for each model, in the same order: {len(models)} here.")
        if not self.urls:
            find_program()
            require("Writing a GGUF", *TORCH, "gguf")
            from vocabsmith.engines.gguf_file import check_convertible

            for model in models:
                check_convertible(model)

    def room(self, models: Sequence[Checkpoint]) -> int:
        """The most tokens that a prompt may have on every one of the servers."""
        limits = [self.context, *(model.context for model in models)]
        for url in self.urls:
            with self._connect(url, 0) as client:
                limits.append(client.context())
        limits += [DEFAULT_CONTEXT] * (self.context is None and (not self.urls or not any(limits)))
        return min(filter(None, limits)) - 1  # One is for the output.

    @contextmanager
    def openers(self, models: Sequence[Checkpoint]) -> Iterator[list[Opener]]:
        if self.urls:
            yield [partial(self._connect, url) for url in self.urls]
            return
        from vocabsmith.engines.gguf_file import write_gguf

        with tempfile.TemporaryDirectory(prefix="vocabsmith-") as folder:
            paths = [Path(folder, f"{number}.gguf") for number in range(len(models))]
            for model, path in zip(models, paths, strict=True):
                progress.notice(f"Writing a GGUF of {model.name}.")
                write_gguf(model, path)
            yield [partial(llama_server, path, timeout=self.timeout) for path in paths]

    def _connect(self, url: str, _: int) -> AbstractContextManager[Client]:
        return closing(CLIENTS[self.engine](url, self.timeout))


def new_salt() -> str:
    return secrets.token_hex(12)


def probe_block(client: Client, token: int, room: int) -> int:
    """Show that the server reports hits, and find its unit of reuse, which differs between versions and devices.

    A repeated prompt of n tokens hits B · ((n - 1) // B), so B is the least n - 1 that hits at all.
    """

    def hit(length: int) -> int:
        salt = new_salt()
        return [client.send([token] * length, salt) for _ in range(2)][1].cached

    length = 2
    while not (found := hit(length)):
        if length >= min(room, _PROBE_TOKENS):
            raise ServerError(
                f"{client.name}: reports no hit for a prompt that it has just had. {client.count_advice}."
            )
        length = min(2 * length - 1, room)
    return found

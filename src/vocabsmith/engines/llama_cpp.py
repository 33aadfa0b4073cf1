"""llama.cpp's server, with one slot and no cache in host memory. We can start it ourselves, on a GGUF that we write."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vocabsmith.common import progress
from vocabsmith.common.extras import TORCH, require
from vocabsmith.engines.client import Client, Usage
from vocabsmith.engines.engine import Engine
from vocabsmith.engines.llama_cpp_preparation import LlamaCppPreparation
from vocabsmith.traffic.workload.caches import SINGLE_SLOT

if TYPE_CHECKING:
    from vocabsmith.engines.connection import Connection
    from vocabsmith.model.checkpoint import Checkpoint

_ONE_SLOT = "Start it with -np 1 -cram 0"
_WRITE_A_LETTER = [["a", 10_000]]  # It answers HTTP 500 if its one token starts in the middle of a character.


class LlamaCppClient(Client):
    """Asks `/completion`, which takes no salt."""

    def complete(self, ids: list[int], salt: str) -> Usage:
        body = {"prompt": ids, "n_predict": 1, "temperature": 0, "cache_prompt": True, "logit_bias": _WRITE_A_LETTER}
        # Not `tokens_cached`, which is the slot's length.
        timings = self.connection.call("/completion", body)["timings"]
        return Usage(prompt_tokens=timings["prompt_n"] + timings["cache_n"], cached_tokens=timings["cache_n"])

    def write(self, ids: list[int], salt: str, *, tokens: int) -> Any:
        body = {"prompt": ids, "temperature": 0, "cache_prompt": True, "logit_bias": _WRITE_A_LETTER}
        return self.connection.call("/completion", body | {"n_predict": tokens})["timings"]["predicted_n"]

    def ask_context(self) -> Any:
        return self.connection.call("/props", optional=True)["default_generation_settings"]["n_ctx"]

    def tokenize_body(self, text: str) -> dict[str, Any]:
        return {"content": text, "add_special": False, "parse_special": True}


class LlamaCppLauncher:
    """The `Launcher` that writes a model as GGUF and runs `llama-server` on it."""

    def check(self, model: "Checkpoint") -> None:
        from vocabsmith.engines.llama_server import find_program

        find_program()
        require("Writing a GGUF", *TORCH, "gguf")
        from vocabsmith.engines.gguf_file import check_convertible

        check_convertible(model)

    def convert(self, model: "Checkpoint", scratch: Path) -> Path:
        from vocabsmith.engines.gguf_file import write_gguf

        progress.notice(f"Writing a GGUF of {model.name}.")
        write_gguf(model, scratch / "model.gguf")
        return scratch / "model.gguf"

    def start(self, path: Path, *, context: int, timeout: float) -> AbstractContextManager["Connection"]:
        from vocabsmith.engines.llama_server import llama_server

        return llama_server(path, context=context, timeout=timeout)


ENGINE = Engine(
    name="llama.cpp",
    cache_rule=SINGLE_SLOT,
    preparation=LlamaCppPreparation,
    client=LlamaCppClient,
    takes_salt=False,
    launcher=LlamaCppLauncher(),
    no_hit_advice=_ONE_SLOT,
    not_cold_advice=_ONE_SLOT,
    mismatch_cause="It has other slots or a cache in host memory",
)

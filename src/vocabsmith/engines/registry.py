"""The engines that `--engine` can name. A new one is a module that defines `ENGINE`, and a line here."""

import importlib

from vocabsmith.common.errors import check_choice
from vocabsmith.engines.engine import Engine

ENGINES = {
    "vllm": "vocabsmith.engines.vllm",
    "sglang": "vocabsmith.engines.sglang",
    "llama.cpp": "vocabsmith.engines.llama_cpp",
}


def find_engine(name: str) -> Engine:
    """Return the record of the engine that a user named. No other engine's module is imported."""
    check_choice("--engine", name, ENGINES)
    engine: Engine = importlib.import_module(ENGINES[name]).ENGINE
    return engine

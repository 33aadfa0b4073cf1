"""vLLM: a pool of blocks, and OpenAI's completions endpoint."""

import functools
from typing import Any

from vocabsmith.engines.client import Client, Usage
from vocabsmith.engines.engine import Engine
from vocabsmith.traffic.workload.caches import BLOCK_POOL


class VllmClient(Client):
    """Asks `/v1/completions`, of the first model that the server lists."""

    @functools.cached_property
    def _model_card(self) -> Any:
        return self.connection.call("/v1/models")["data"][0]

    def complete(self, ids: list[int], salt: str) -> Usage:
        body = {"model": self._model_card["id"], "prompt": ids, "max_tokens": 1, "temperature": 0, "cache_salt": salt}
        usage = self.connection.call("/v1/completions", body)["usage"]
        # Some versions leave the details out when the hit is 0. `probe_block_size` shows first that a hit is reported.
        details = usage.get("prompt_tokens_details") or {}
        return Usage(prompt_tokens=usage["prompt_tokens"], cached_tokens=details.get("cached_tokens") or 0)

    def ask_context(self) -> Any:
        return self._model_card["max_model_len"]


ENGINE = Engine(
    name="vllm",
    cache_rule=BLOCK_POOL,
    default_block_size=16,
    client=VllmClient,
    no_hit_advice="Start it with --enable-prompt-tokens-details and its prefix cache on",
)

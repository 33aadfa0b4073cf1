"""SGLang: a radix tree of pages, and its native endpoint."""

from typing import Any

from vocabsmith.engines.client import Client, Usage
from vocabsmith.engines.engine import Engine
from vocabsmith.traffic.workload.caches import RADIX_TREE


class SglangClient(Client):
    """Asks `/generate`, which reports the cached tokens whatever flags the server was started with."""

    def complete(self, ids: list[int], salt: str) -> Usage:
        body = {"input_ids": ids, "sampling_params": {"max_new_tokens": 1, "temperature": 0}, "cache_salt": salt}
        counts = self.connection.call("/generate", body)["meta_info"]
        return Usage(prompt_tokens=counts["prompt_tokens"], cached_tokens=counts["cached_tokens"])

    def ask_context(self) -> Any:
        return self.connection.call("/v1/models", optional=True)["data"][0]["max_model_len"]


ENGINE = Engine(name="sglang", cache_rule=RADIX_TREE, default_block_size=1, client=SglangClient)

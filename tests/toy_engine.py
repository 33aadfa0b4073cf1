"""A toy engine: blocks of 4, an endpoint of its own, and every message in capitals."""

from vocabsmith.engines.client import Client, Usage
from vocabsmith.engines.engine import Engine
from vocabsmith.traffic.logs.messages import text_of
from vocabsmith.traffic.workload.caches import BLOCK_POOL
from vocabsmith.traffic.workload.preparation import Preparation


class ToyClient(Client):
    def complete(self, ids, salt):
        answer = self.connection.call("/toy", {"ids": ids, "cache_salt": salt})
        return Usage(prompt_tokens=answer["read"], cached_tokens=answer["reused"])


class InCapitals(Preparation):
    def message(self, original):
        return super().message({**original, "content": text_of(original).upper()})


ENGINE = Engine(
    name="toy",
    cache_rule=BLOCK_POOL,
    default_block_size=4,
    preparation=InCapitals,
    client=ToyClient,
    not_cold_advice="Wind it up again",
)

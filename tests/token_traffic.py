"""Requests as tuples of (tenant, prompt, output), and what our caches make of them."""

import numpy as np

from vocabsmith.engines.registry import find_engine
from vocabsmith.traffic.workload.caches import CacheSettings, PrefixCache
from vocabsmith.traffic.workload.tree import TreeBuilder


def hits(requests, name, size=None, capacity=None, warm=False):
    """Return each request's cached tokens under an engine. A prompt is added to the tree in two halves."""
    builder, prompts, stored = TreeBuilder(), [], []
    for tenant, prompt, output in requests:
        half = builder.extend(0, np.array(prompt[: len(prompt) // 2]), tenant)
        prompts.append(builder.extend(half, np.array(prompt[len(prompt) // 2 :]), tenant))
        stored.append(builder.extend(prompts[-1], np.array(output), tenant))
    engine = find_engine(name)
    cache = PrefixCache(engine.cache_rule, CacheSettings(name, size or engine.default_block_size, capacity, warm))
    return cache.cached_tokens(builder.finish(prompts, stored)).tolist()


def traffic(rng):
    """Requests that repeat, go on from, cut short or leave earlier ones."""
    requests, kinds = [], rng.choice([2, 3, 50])
    for _ in range(rng.randint(1, 40)):
        tenant, prompt, output = (
            rng.choice(requests) if requests and rng.random() < 0.85 else (rng.choice([None, "a"]), (), ())
        )
        start = (prompt + output)[: rng.choice([99, 99, len(prompt), rng.randint(0, 20)])]
        more, output = (tuple(rng.choices(range(kinds), k=rng.choice(sizes))) for sizes in ([0, 1, 2, 5, 9], [0, 0, 3]))
        requests.append((tenant if rng.random() < 0.9 else "b", start + more or (0,), output))
    return requests

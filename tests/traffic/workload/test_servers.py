"""Models and replicas, against a twin that gives each server its own list of requests and its own slow cache."""

import random
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from slow_caches import SLOW

from vocabsmith.engines.registry import find_engine
from vocabsmith.traffic.workload.caches import CacheSettings, PrefixCache
from vocabsmith.traffic.workload.tree import TreeBuilder


def traffic(rng):
    """Requests as (model, conversation, prompt, output). Many repeat an earlier one, which leaves twin blocks."""
    requests, last = [], {}
    for _ in range(rng.randint(1, 60)):
        conversation = rng.randrange(6)
        prompt, output = last.get(conversation, ((1, 2, 3, 4, 5), ()))
        if rng.random() < 0.6:
            prompt = (prompt + output)[: rng.choice([40, 40, rng.randint(1, 12)])]
            prompt += tuple(rng.choices(range(2), k=rng.randint(0, 5)))
        if rng.random() < 0.6:
            output = tuple(rng.choices(range(2), k=rng.choice([0, 3, 9])))
        last[conversation] = prompt, output
        requests.append((rng.choice([0, 0, 0, 1, 2]), conversation, prompt, output))
    return requests


def tree_of(requests):
    builder, prompts, stored = TreeBuilder(), [], []
    for _, _, prompt, output in requests:
        prompts.append(builder.extend(0, np.array(prompt)))
        stored.append(builder.extend(prompts[-1], np.array(output)))
    models, conversations, _, _ = zip(*requests, strict=True)
    return replace(builder.finish(prompts, stored), models=models, conversations=conversations)


def slow_fleet(requests, settings):
    by_server = defaultdict(list)
    for number, (model, conversation, _, _) in enumerate(requests):
        so_far = [earlier[1] for earlier in requests[: number + 1] if earlier[0] == model]
        turn = list(dict.fromkeys(so_far)).index(conversation) if settings.routing == "sticky" else len(so_far) - 1
        by_server[model, turn % settings.replicas].append(number)
    hits = {}
    for numbers in by_server.values():
        sent = [(None, *requests[number][2:]) for number in numbers]
        served = SLOW[settings.name](sent * 2 if settings.warm else sent, settings.block_size, settings.capacity)
        hits.update(zip(numbers, list(served)[-len(sent) :], strict=True))
    return [hits[number] for number in range(len(requests))]


def agrees_with_the_twin(name, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        requests = traffic(rng)
        settings = CacheSettings(
            name,
            block_size=1 if name == "llama.cpp" else rng.choice([1, 2, 4]),
            warm=rng.random() < 0.2,
            replicas=rng.choice([1, 1, 2, 3, 50]),
            routing=rng.choice(["sticky", "round-robin"]),
        )
        cache = PrefixCache(find_engine(name).cache_rule, settings)
        capacities = [rng.randint(0, 30), rng.randint(30, 70), rng.randint(70, 200), None]
        hits = cache.cached_tokens_at(cache.shares(tree_of(requests)), capacities)
        assert hits.tolist() == [slow_fleet(requests, replace(settings, capacity=size)) for size in capacities], seed


@pytest.mark.parametrize("name", SLOW)
def test_a_fleet_equals_its_slow_twin(name):
    agrees_with_the_twin(name, range(8))


@pytest.mark.slow
@pytest.mark.parametrize("name", SLOW)
def test_it_does_so_on_much_more_traffic_and_stays_in_bounds(name, checked_kernels):
    agrees_with_the_twin(name, range(8, 300))


@pytest.mark.parametrize(("routing", "servers"), [("sticky", [0, 0, 1, 2, 0, 0]), ("round-robin", [0, 1, 0, 2, 1, 0])])
def test_each_model_deals_to_its_own_replicas(routing, servers):
    requests = [(int(model), "abc".index(name), (1,), ()) for model, name in ("0a", "0a", "0b", "1b", "0a", "0c")]
    cache = PrefixCache(find_engine("vllm").cache_rule, CacheSettings("vllm", 4, replicas=2, routing=routing))
    assert cache.servers(tree_of(requests)).tolist() == servers


def test_unrounded_hits_are_those_of_the_requests_own_server():
    lengths_by_request = [(0, 6), (1, 7), (0, 11), (1, 11)]
    tree = tree_of([(model, 0, tuple(range(length)), ()) for model, length in lengths_by_request])
    cache = PrefixCache(find_engine("vllm").cache_rule, CacheSettings("vllm", 4))
    assert cache.cached_tokens(tree).tolist() == [0, 0, 4, 4]
    assert cache.unrounded_hits(tree).tolist() == [0, 0, 6, 7]
    on_replicas = cache.with_settings(replicas=2, routing="round-robin")
    assert on_replicas.unrounded_hits(replace(tree, models=())).tolist() == [0, 0, 6, 7]

import random

import numpy as np
import pytest
from slow_caches import SLOW
from support import ROOT
from token_traffic import hits, traffic

from vocabsmith import VocabsmithError
from vocabsmith.traffic.workload.cost import DEFAULT_PROFILE, load_profile


def plain(*prompts):
    return [(None, tuple(prompt), ()) for prompt in prompts]


def agrees_with_the_twin(name, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        requests = traffic(rng)
        size = 1 if name == "llama.cpp" else rng.choice([1, 2, 4])
        capacity = rng.choice([None, 0, 8, 16, 24, 40, 80])
        warm = rng.random() < 0.3
        served = requests + requests if warm else requests
        expected = list(SLOW[name](served, size, capacity))[-len(requests) :]
        assert hits(requests, name, size, capacity, warm) == expected, seed


@pytest.mark.slow
@pytest.mark.parametrize("name", SLOW)
def test_each_cache_equals_its_slow_twin(name):
    agrees_with_the_twin(name, range(1000))


@pytest.mark.slow
def test_the_block_kernel_stays_in_bounds(checked_kernels):
    agrees_with_the_twin("vllm", range(200))


@pytest.mark.parametrize("capacity", [None, 64])
def test_the_last_token_is_always_computed(capacity):
    assert hits(plain(range(32), range(32)), "vllm", capacity=capacity) == [0, 16]
    assert hits(plain(range(33), range(33)), "vllm", capacity=capacity) == [0, 32]
    for name in ("sglang", "llama.cpp"):
        assert hits(plain(range(32), range(32)), name, capacity=capacity) == [0, 31]


def test_vllm_evicts_a_prompts_end_first_and_sglang_the_whole_leaf():
    requests = plain(range(48), range(100, 132), range(49))
    assert hits(requests, "vllm", capacity=64) == [0, 0, 32]
    assert hits(requests, "sglang", capacity=64) == [0, 0, 0]


def test_before_0_24_an_unfilled_block_waits_its_turn():
    requests = plain(range(17), range(100, 117), range(200, 217), range(17))
    assert hits(requests, "vllm@0.24", capacity=64) == [0, 0, 0, 16]
    assert hits(requests, "vllm@0.23", capacity=64) == [0, 0, 0, 0]


def test_sglang_evicts_an_output_and_keeps_its_prompt():
    requests = [(None, tuple(range(20)), tuple(range(20, 30))), *plain(range(100, 115), range(31))]
    assert hits(requests, "sglang", capacity=40) == [0, 0, 20]


def test_one_slot_remembers_only_the_last_prompt():
    assert hits(plain([1, 2, 3], [1, 9], [1, 2, 3, 4]), "llama.cpp") == [0, 1, 1]


def test_outputs_fill_blocks():
    assert hits([(None, tuple(range(20)), tuple(range(20, 33))), *plain(range(40))], "vllm") == [0, 32]


def test_the_default_profile_goes_through_the_published_points():
    assert DEFAULT_PROFILE.milliseconds(0, np.array([2724, 8168])) == pytest.approx([52, 200], abs=0.05)


def test_a_stored_profile_of_version_1_opens(tmp_path):
    profile = load_profile(ROOT / "tests/stored/profile-1.json")
    assert profile.milliseconds(np.array([100]), np.array([10])) == pytest.approx([5 + 10 * 0.5 + 0.001 * 10 * 105])
    for text, message in (('{"format_version": 2}', "version 2"), ('{"token_ms": -1}', "not a prefill profile")):
        (tmp_path / "p.json").write_text(text)
        with pytest.raises(VocabsmithError, match=message):
            load_profile(tmp_path / "p.json")

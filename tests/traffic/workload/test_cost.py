import json

import pytest
from fake_engine import FakeEngine
from support import ROOT

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.engines.registry import find_engine
from vocabsmith.traffic.mining.options import ReplayOptions
from vocabsmith.traffic.workload.cost import DEFAULT_PROFILE, load_profile
from vocabsmith.traffic.workload.options import Prices

TERMS = {"request_ms": 1, "token_ms": 0.1, "attention_ms": 0}


def test_a_profile_may_have_a_block_size_and_a_decode_cost(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps({**TERMS, "block_size": 64, "decode_ms": 7}))
    profile = load_profile(tmp_path / "p.json")
    assert (profile.block_size, profile.decode_ms) == (64, 7)
    for older in (load_profile(ROOT / "tests/stored/profile-1.json"), DEFAULT_PROFILE):
        assert (older.block_size, older.decode_ms) == (None, None)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("block_size", value) for value in (0, 1.5, "64", True, [], 2**21)),
        *(("decode_ms", value) for value in (-1, "7", True, {})),
    ],
)
def test_a_bad_one_is_named(tmp_path, key, value):
    (tmp_path / "p.json").write_text(json.dumps({**TERMS, key: value}))
    with pytest.raises(VocabsmithError, match=f"p.json: its {key} is not"):
        load_profile(tmp_path / "p.json")


@pytest.mark.parametrize("prices", ["2.5,0.25,10", " 2.5, .25, 1e1", [2.5, 0.25, 10], Prices(2.5, 0.25, 10)])
def test_prices_are_three_numbers(prices):
    assert ReplayOptions("log", prices=prices).prices == (2.5, 0.25, 10)


@pytest.mark.parametrize("prices", ["", "1,2", "3,1,2,4", "$3,1,2", "nan,0,1", "3,1,-2", "1,2,3", "0,0,1", 3, {1: 2}])
def test_other_prices_are_refused(prices):
    with pytest.raises(VocabsmithError, match=r"^--prices .* Give "):
        ReplayOptions("log", prices=prices)


def signed(**changes):
    options = ReplayOptions("log", **changes)
    return find_engine(options.engine).simulator(options).signature_settings(options)


def test_a_new_setting_is_signed_only_when_it_is_set():
    released = json.loads((ROOT / "tests/stored/patch-1/result.json").read_text())["signature"]["settings"]
    assert signed() == {name: released[name] for name in ("engine", "profile", "concurrency", "seed")}
    changes = {"replicas": 2, "routing": "round-robin", "fallbacks": False, "context": 99, "prices": "2,1,3"}
    for name, value in changes.items():
        settings = signed(**{name: value})
        assert name in settings or name in settings["engine"]


@pytest.mark.slow
def test_profile_records_the_servers_block_size(tmp_path, model):
    with FakeEngine(block=48) as server:
        vocabsmith.profile(model, tmp_path / "cost.json", engine="vllm", url=server.url, trials=1)
    assert load_profile(tmp_path / "cost.json").block_size == 48

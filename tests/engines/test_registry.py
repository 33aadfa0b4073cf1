"""A new engine is one file, here `toy_engine.py`, and one line in the registry."""

import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
import toy_engine
from fake_engine import FakeEngine
from support import AGENT, read_records

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.engines.connection import Connection
from vocabsmith.engines.registry import ENGINES, find_engine
from vocabsmith.traffic.workload.caches import SINGLE_SLOT
from vocabsmith.traffic.workload.preparation import Preparation

RECORDS = [{"messages": record["messages"]} for record in read_records(AGENT)[:4]]
IN_CAPITALS = [
    {"messages": [{**message, "content": message["content"].upper()} for message in record["messages"]]}
    for record in RECORDS
]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(ENGINES, "toy", "toy_engine")


def change_the_toy(monkeypatch, **changes):
    monkeypatch.setattr(toy_engine, "ENGINE", replace(toy_engine.ENGINE, **changes))


def test_each_record_has_the_name_that_finds_it():
    assert [find_engine(name).name for name in ENGINES] == list(ENGINES)
    with pytest.raises(VocabsmithError, match=r"Choose one of: vllm, sglang, llama\.cpp, toy"):
        vocabsmith.replay(RECORDS, engine="nope")


def test_replay_follows_its_cache_and_its_preparation(chat):
    result = vocabsmith.replay(RECORDS, tokenizer=chat, engine="toy", cache_outputs=True)
    expected = vocabsmith.replay(IN_CAPITALS, tokenizer=chat, engine="vllm", block_size=4, cache_outputs=True)
    assert (result.arms, result.sweep, result.warnings) == (expected.arms, expected.sweep, ())
    assert result.to_dict()["engine"] == {**expected.to_dict()["engine"], "name": "toy"}


def test_mine_learns_from_the_prompts_that_it_prepares(chat):
    options = {"tokenizer": chat, "budget": 4, "min_conversations": 2, "selector": "frequency"}
    result = vocabsmith.mine(RECORDS, engine="toy", **options)
    assert result.literals == vocabsmith.mine(IN_CAPITALS, block_size=4, **options).literals
    assert result.literals != vocabsmith.mine(RECORDS, block_size=4, **options).literals


def test_an_engine_may_prepare_a_whole_request_its_own_way(chat, monkeypatch):
    class WithoutTools(Preparation):
        def request(self, request, messages):
            return super().request(replace(request, tools=None), messages)

    change_the_toy(monkeypatch, preparation=WithoutTools)
    with_tools = [{**record, "tools": [{"type": "function", "function": {"name": "look"}}]} for record in RECORDS]
    without = vocabsmith.replay(RECORDS, tokenizer=chat, block_size=4).arms
    assert vocabsmith.replay(with_tools, tokenizer=chat, engine="toy").arms == without
    assert vocabsmith.replay(with_tools, tokenizer=chat, block_size=4).arms != without


def test_having_no_blocks_and_no_sweep_follows_from_the_cache_rule(chat, monkeypatch):
    change_the_toy(monkeypatch, cache_rule=SINGLE_SLOT, default_block_size=1)
    assert vocabsmith.replay(RECORDS, tokenizer=chat, engine="toy").sweep == ()
    with pytest.raises(VocabsmithError, match="toy has no blocks"):
        vocabsmith.replay(RECORDS, tokenizer=chat, engine="toy", block_size=2)


def test_abtest_sends_what_replay_counts(model, patch, adapted):
    with FakeEngine(4) as first, FakeEngine(4) as second:
        result = vocabsmith.abtest(model, adapted, on=RECORDS, engine="toy", urls=[first.url, second.url], trials=1)
    replayed = vocabsmith.replay(RECORDS, tokenizer=model, patches=patch, engine="toy")
    assert (result.engine, result.too_long) == ("toy", 0)
    assert [arm.computed_tokens for arm in result.arms] == [arm.fresh_tokens for arm in replayed.arms]
    assert [(arm.mismatches, arm.block_size) for arm in result.arms] == [(0, 4), (0, 4)]


def test_abtest_gives_its_advice(model, adapted):
    options = {"on": RECORDS, "engine": "toy", "requests": 2, "trials": 2}
    with FakeEngine(4, salts=False) as server, pytest.raises(VocabsmithError, match=r"not cold\. Wind it up again"):
        vocabsmith.abtest(model, adapted, urls=[server.url, server.url], **options)
    with pytest.raises(VocabsmithError, match="does not start toy"):
        vocabsmith.abtest(model, adapted, **options)


def test_its_launcher_serves_each_folder_anew_for_each_trial(model, adapted, monkeypatch):
    started = []

    class ToyLauncher:
        def check(self, model):
            pass

        def convert(self, model, scratch):
            return model.folder

        @contextmanager
        def start(self, path, setup, *, timeout):
            started.append((path.name, setup.context))
            with FakeEngine(4) as server, closing(Connection(server.url, timeout=timeout)) as connection:
                yield connection

    change_the_toy(monkeypatch, launcher=ToyLauncher())
    result = vocabsmith.abtest(model, adapted, on=RECORDS, engine="toy", requests=2, trials=2, context=1000)
    assert started == [("tiny", 1000), ("adapted", 1000), ("adapted", 1000), ("tiny", 1000)]
    assert [arm.mismatches for arm in result.arms] == [0, 0]


def test_replay_starts_without_what_only_servers_and_selectors_need():
    program = """
import sys
import vocabsmith.api.mining
from vocabsmith.engines.registry import ENGINES, find_engine
for name in ENGINES:
    find_engine(name)
unwanted = {"gguf", "httpx", "torch", "transformers", "vocabsmith.model", "vocabsmith.traffic.mining.selectors"}
print(sorted(unwanted & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"

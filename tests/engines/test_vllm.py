"""Against a running vLLM: its cache, its tokenizer, and `abtest` and `profile`. `real_engines.py` says what is real."""

import json
import random
import shutil

import pytest
from real_engines import CAPACITY, TEMPLATE, as_the_file_says, ask_engine, chat, fresh_tokens, replayed
from support import AGENT, ROOT, load, read_records
from token_traffic import hits, traffic

import vocabsmith
from vocabsmith.engines.model_config import ModelConfig
from vocabsmith.engines.vllm import default_context

pytestmark = pytest.mark.slow


def taking_turns(conversations):
    """Yield each request's messages and its reply: every conversation's first, then every one's second..."""
    for length in range(max(map(len, conversations))):
        for messages in conversations:
            if length < len(messages) and messages[length]["role"] == "assistant":
                yield messages[:length], messages[length]["content"]


def serve_the_agent(server, smol, *, conversations, with_replies):
    """Have the server answer the example's requests, and return the log."""
    log, tokenizer = [], load(smol)
    for messages, reply in taking_turns([record["messages"] for record in read_records(AGENT)[:conversations]]):
        written = tokenizer.encode(reply + "<|im_end|>").ids if with_replies else [198]
        log.append(chat(server, {"messages": messages}, written))
    return log


@pytest.mark.parametrize("with_replies", [False, True])
@pytest.mark.parametrize("conversations", [4, 24])  # The cache holds 4 of them, and has to evict for 24.
def test_each_request_has_our_ids_and_our_fresh_tokens(server, smol, conversations, with_replies):
    log = serve_the_agent(server, smol, conversations=conversations, with_replies=with_replies)
    computed = [fresh_tokens(entry["response"]) for entry in log]
    options = {"engine": "vllm@0.35", "capacity": CAPACITY, "cache_outputs": with_replies}
    ids, fresh = replayed(log, smol, **options)
    assert ids == [entry["response"]["prompt_token_ids"] for entry in log]
    assert fresh == computed
    assert vocabsmith.replay(log, tokenizer=smol, chat_template=TEMPLATE, **options).arms[0].fresh_tokens == sum(fresh)

    # The controls.
    assert replayed(log, smol, **options | {"engine": "vllm"}).fresh != computed
    assert (replayed(log, smol, **options | {"capacity": None}).fresh != computed) == (conversations == 24)
    if with_replies:
        assert replayed(log, smol, **options | {"cache_outputs": False}).fresh != computed


def test_random_traffic_under_eviction(server):
    """Prompts that repeat, go on from and leave earlier ones, with outputs and tenants. Half end with a block."""
    requests = []
    for seed in range(12):
        for tenant, prompt, output in traffic(random.Random(seed)):
            # Each token of the small traffic becomes 32, so two fill a block.
            long_prompt = tuple(100 * seed + token for token in prompt for _ in range(32))
            long_output = tuple(100 * seed + token for token in output[:1] for _ in range(32))
            requests.append((tenant, long_prompt, long_output))
    random.Random(0).shuffle(requests)  # So that a prompt may come again after the cache has filled up.
    cached = []
    for tenant, prompt, output in requests:
        body = {"model": "served", "prompt": prompt, "max_tokens": len(output) + 1, "ignore_eos": True}
        body |= {"cache_salt": tenant, "vllm_xargs": {"reply": " ".join(map(str, output))}}
        cached.append(len(prompt) - fresh_tokens(server.post("/v1/completions", json=body).raise_for_status().json()))

    assert len(requests) > 100 and hits(requests, "vllm@0.35", capacity=CAPACITY) == cached
    assert hits(requests, "vllm@0.35") != cached
    assert hits(requests, "vllm@0.35", capacity=CAPACITY + 64) != cached
    assert hits(requests, "vllm@0.23", 64, CAPACITY) != cached
    assert hits(requests, "sglang", 64, CAPACITY) != cached


@pytest.mark.parametrize("length", [CAPACITY - 1, CAPACITY])
def test_we_warn_of_just_the_prompts_that_it_refuses(server, smol, length):
    body = {"model": "served", "prompt": [100] * length, "max_tokens": 1}
    is_refused = server.post("/v1/completions", json=body).status_code == 400
    warnings = vocabsmith.replay([body], tokenizer=smol, context=CAPACITY).warnings
    assert is_refused == (length == CAPACITY) == any("too short for 1 of 1 prompt" in warning for warning in warnings)


@pytest.fixture(scope="module")
def patched_smol(tmp_path_factory, smol):
    """A patch with the model's config beside it, which is all that `abtest` reads of a model that is served."""
    folder = tmp_path_factory.mktemp("smol") / "patched"
    vocabsmith.mine(AGENT, folder, tokenizer=smol, chat_template=TEMPLATE, budget=16, report=False)
    shutil.copy(smol / "config.json", folder)
    return folder


def abtest(server, smol, patched_smol, records, **options):
    urls = [str(server.base_url), f"{server.base_url}/v1"]
    options = {"engine": "vllm", "requests": 999, "trials": 2, "chat_template": TEMPLATE, **options}
    return vocabsmith.abtest(smol, patched_smol, on=records, urls=urls, **options)


def test_abtest_gets_the_counts_of_replay(server, smol, patched_smol):
    records = [{**record, "cache_salt": f"tenant {index % 2}"} for index, record in enumerate(read_records(AGENT)[:4])]
    result = abtest(server, smol, patched_smol, records)
    for name in ("cold", "warm"):
        options = {"engine": "vllm@0.35", "chat_template": TEMPLATE, "warm": name == "warm"}
        arms = vocabsmith.replay(records, tokenizer=smol, patches=[patched_smol], **options).arms
        assert [sum(getattr(arm, name).computed_tokens[1]) for arm in result.arms] == [arm.fresh_tokens for arm in arms]
    base, patched = result.arms
    assert patched.predicted_saving_on_all == patched.saving > 0
    assert [(arm.mismatches, arm.block_size) for arm in result.arms] == [(0, 64)] * 2
    assert result.longest_prompt == CAPACITY - 1
    # The one server has the base's tokenizer.
    assert base.tokenizer.differing == 0 < patched.tokenizer.differing
    assert patched.tokenizer.engine_tokens == base.prompt_tokens


def test_abtest_notices_eviction(server, smol, patched_smol):
    result = abtest(server, smol, patched_smol, AGENT, trials=1, requests=90)
    assert result.arms[0].mismatches and any("Its cache may be too small" in warning for warning in result.warnings)


def test_a_profile_gives_replay_its_block_size(tmp_path, server, smol):
    result = vocabsmith.profile(smol, tmp_path / "cost.json", engine="vllm", url=str(server.base_url), context=2048)
    assert len(result.points) == 12 and {point.cached for point in result.points} == {0, 192, 640, 1472}
    assert result.decode_ms is not None
    followed = vocabsmith.replay(AGENT, tokenizer=smol, profile=tmp_path / "cost.json")
    assert (followed.engine.block_size, followed.profile.token_ms) == (64, result.token_ms)


TEXTS = ["Rows:  12345 and\n  678", "नेपाली भाषा 2026", "plain words"]
_LONG_ROPE = {"type": "longrope", "short_factor": [1.0] * 48, "long_factor": [2.0] * 48}
_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 250}
CONFIGS = [
    {"model_type": "gpt2", "n_positions": 1000},
    {"model_type": "llama", "max_position_embeddings": 1000},
    {"model_type": "llama", "max_position_embeddings": 1000, "rope_scaling": {"type": "linear", "factor": 4.0}},
    {"model_type": "qwen2", "max_position_embeddings": 1000, "rope_scaling": _YARN},
    {"model_type": "cohere", "max_position_embeddings": 1000, "model_max_length": 9000},
    {"model_type": "gemma3", "text_config": {"max_position_embeddings": 1000}},
    {
        "model_type": "phi3",
        "max_position_embeddings": 9000,
        "original_max_position_embeddings": 500,
        "rope_scaling": _LONG_ROPE,
    },
]


def with_config(folder, config):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def loaded_by_vllm(tmp_path_factory, smol):
    """Tokenizers' folders by name, the ids of TEXTS under each, and the context for each of CONFIGS."""
    from transformers import AutoTokenizer

    root = tmp_path_factory.mktemp("loading")
    remedy = as_the_file_says(smol, root / "remedy")  # The shared server was started with such a folder.
    AutoTokenizer.from_pretrained(smol).save_pretrained(root / "saved")
    folders = {"as it is": smol, "remedy": remedy, "saved": root / "saved"}
    for model_type in ("llama", "qwen2"):
        folders[model_type] = with_config(shutil.copytree(remedy, root / model_type), {"model_type": model_type})
    folders["class passed over"] = with_config(
        shutil.copytree(root / "llama", root / "step"), {"model_type": "step3_vl"}
    )
    shutil.copy(smol / "tokenizer_config.json", root / "step")
    models = [with_config(root / f"model-{number}", config) for number, config in enumerate(CONFIGS)]

    question = {"folders": list(map(str, folders.values())), "texts": TEXTS, "models": list(map(str, models))}
    answer = ask_engine(ROOT / "tests/engines/vllm_loading_oracle.py", question)
    return folders, dict(zip(folders, answer["ids"], strict=True)), answer["contexts"]


def test_a_models_context_is_the_one_that_it_would_take(loaded_by_vllm):
    *_, contexts = loaded_by_vllm
    assert [default_context(ModelConfig(None, config)) for config in CONFIGS] == contexts
    assert contexts == [1000, 1000, 4000, 1000, 9000, 1000, 500]


def test_we_warn_of_just_the_folders_that_it_loads_otherwise(loaded_by_vllm, server, smol):
    """The figure in the warning is that of vLLM's own loader, and both remedies work."""
    folders, served, _ = loaded_by_vllm
    warned = []
    for name, folder in folders.items():
        ours = [encoding.ids for encoding in load(folder).encode_batch(TEXTS)]
        warnings = vocabsmith.replay([{"prompt": text} for text in TEXTS], tokenizer=folder).warnings
        assert bool(warnings) == (served[name] != ours), name
        if warnings:
            warned.append(name)
            differing = sum(ids != theirs for ids, theirs in zip(ours, served[name], strict=True))
            change = sum(map(len, served[name])) / sum(map(len, ours)) - 1
            assert f"other ids to {differing} of 3 texts" in warnings[0] and f" {abs(change):.1%} " in warnings[0]
    assert warned == ["as it is", "qwen2"]
    assert served["saved"] == served["as it is"]
    by_server = [server.post("/tokenize", json={"prompt": text}).json()["tokens"] for text in TEXTS]
    assert by_server == [encoding.ids for encoding in load(smol).encode_batch(TEXTS)] != served["as it is"]

"""`--engine NAME@VERSION`, and where a block size comes from."""

import json

import pytest
from support import AGENT, read_records

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.engines.registry import find_engine
from vocabsmith.traffic.workload.options import WorkloadOptions

PROMPTS = [{"prompt": "How deep is the river?"}]


@pytest.mark.parametrize(
    ("name", "block_size", "warning"),
    [
        ("vllm", 16, None),
        ("vllm@0.23.0", 16, None),
        ("vllm@0.33", 16, None),
        ("vllm@0.34", 64, None),
        ("vllm@v0.35.1rc2+cu130", 64, None),
        ("vllm@0.9.2", 16, "vllm 0.23 to 0.35, so 0.9.2 was counted as 0.23."),
        ("vllm@0.100", 64, "so 0.100 was counted as 0.35."),
        ("vllm@1.0", 64, "so 1.0 was counted as 0.35."),
        ("sglang@1.0.1", 1, None),
        ("sglang@0.5", 1, "sglang 1.0, so 0.5 was counted as 1.0."),
    ],
)
def test_a_version_has_its_block_size(name, block_size, warning):
    engine = find_engine(name)
    assert (engine.name, engine.default_block_size) == (name, block_size)
    assert warning in engine.version_warning if warning else engine.version_warning is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("vllm@", "'' is no version of vllm. Give one such as vllm@0.35"),
        ("vllm@latest", "is no version"),
        ("vllm@35", "is no version"),
        ("vllm@0.35@1", "is no version"),
        ("llama.cpp@9222", "Leave out `@9222`"),
        ("tgi@3.0", "cannot be 'tgi'"),
        (35, "cannot be 35"),
    ],
)
def test_what_is_no_version_is_refused(name, message):
    with pytest.raises(VocabsmithError, match=message):
        find_engine(name)


def test_the_result_names_the_version_and_has_the_warnings(tmp_path, chat):
    profile = write_profile(tmp_path, block_size=128)
    result = vocabsmith.replay(PROMPTS, tokenizer=chat, engine="vllm@0.99", profile=profile)
    assert (result.engine.name, result.engine.block_size) == ("vllm@0.99", 64)
    assert "counted as 0.35" in result.warnings[0] and "--block-size 128" in result.warnings[1]


def test_a_log_of_ids_has_the_warning_about_the_version_too():
    result = vocabsmith.replay([{"prompt_token_ids": [1, 2, 3]}], engine="vllm@0.99")
    assert "counted as 0.35" in result.warnings[0]


def write_profile(tmp_path, **fields):
    path = tmp_path / "profile.json"
    path.write_text(json.dumps({"request_ms": 0, "token_ms": 1, "attention_ms": 0, **fields}))
    return path


@pytest.mark.parametrize(
    ("profile", "options", "block_size", "warning"),
    [
        ({"engine": "vllm", "block_size": 128}, {}, 128, None),
        ({"block_size": 128}, {}, 128, None),
        ({"engine": "vllm@0.35", "block_size": 128}, {}, 128, None),
        ({"engine": "vllm"}, {}, 16, None),
        ({"engine": "vllm", "block_size": 64}, {"engine": "vllm@0.35"}, 64, None),
        ({"engine": "vllm", "block_size": 128}, {"engine": "vllm@0.35"}, 64, "give --block-size 128"),
        ({"engine": "vllm", "block_size": 128}, {"engine": "vllm@0.35", "block_size": 128}, 128, None),
        ({"engine": "vllm", "block_size": 128}, {"block_size": 32}, 32, "but blocks of 32 were counted"),
        ({"engine": "llama.cpp", "block_size": 1}, {}, 16, "give --engine llama.cpp"),
        ({"engine": "llama.cpp", "block_size": 1}, {"engine": "llama.cpp"}, 1, None),
        ({"engine": "vllm", "block_size": 64}, {"engine": "llama.cpp"}, 1, "measured on vllm"),
        ({"block_size": 64}, {"engine": "llama.cpp"}, 1, None),
    ],
)
def test_a_profile_gives_the_block_size_unless_the_user_does(tmp_path, profile, options, block_size, warning):
    options = WorkloadOptions(profile=write_profile(tmp_path, **profile), **options)
    engine = find_engine(options.engine)
    simulator = engine.simulator(options)
    assert simulator.cache.settings.block_size == block_size
    _, found = engine.choose_block_size(options, simulator.profile)
    assert warning in found if warning else found is None


@pytest.mark.slow
def test_a_user_of_plain_vllm_is_told_of_larger_blocks_where_they_matter(chat, capsys):
    def notices(traces, **options):
        assert not vocabsmith.replay(traces, tokenizer=chat, progress=True, **options).warnings
        return capsys.readouterr().err

    records = read_records(AGENT)[:4]
    bases = [vocabsmith.replay(records, tokenizer=chat, block_size=size).arms[0] for size in (16, 64)]
    fresh = [base.fresh_tokens_with_cached_outputs for base in bases]  # The figure that the report leads with.
    assert f"From 0.34 on, vllm has blocks of 64 and computes {fresh[1] / fresh[0] - 1:.0%} more" in notices(records)
    assert "0.34" not in notices(PROMPTS) + notices(records, engine="vllm@0.33") + notices(records, block_size=16)

"""Models, replicas, load and the server's own counts. Prompts that are token ids can be counted by eye."""

import random

import pytest
from support import AGENT, CASES, load, read_records, shared

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.report.replay import view


def replay(records, **options):
    return vocabsmith.replay(records, **{"engine": "sglang", "progress": False, **options})


def said(result):
    shown = view(result)
    return " ".join(block for block in (*result.warnings, *shown.findings, *shown.summary) if isinstance(block, str))


def talks(conversations=4, turns=3, *, timed=True):
    """One conversation after another. Each turn adds 10 tokens, and no two conversations share any."""
    records = []
    for conversation in range(conversations):
        for turn in range(1, turns + 1):
            records.append({"prompt": [100 * conversation + token for token in range(10 * turn)]})
            if timed:
                records[-1]["timestamp"] = 1_760_000_000 + len(records)
    return records


def fresh(result):
    return result.arms[0].fresh_tokens


def test_two_models_have_a_cache_each(chat):
    path = CASES / "logs/two-models.jsonl"
    both = vocabsmith.replay(path, tokenizer=chat)
    (arm,) = both.arms
    assert arm.cached_tokens == 0
    assert [(model.name, model.requests, 2 * model.fresh_tokens) for model in both.models] == [
        ("small", 1, arm.fresh_tokens),
        ("large", 1, arm.fresh_tokens),
    ]
    assert "2 models ('small', 'large')" in both.warnings[-1] and "--only-model" in both.warnings[-1]

    kept = vocabsmith.replay(path, tokenizer=chat, only_models="large")
    assert [model.name for model in kept.models] == ["large"] and 2 * fresh(kept) == arm.fresh_tokens
    same_model = vocabsmith.replay([{**record, "model": "one"} for record in read_records(path)], tokenizer=chat)
    assert same_model.arms[0].cached_tokens > 0 and not same_model.warnings


def test_many_models_are_summed_up_in_the_view():
    result = replay([{"model": f"m{number}", "prompt": [1] * (number + 1)} for number in range(20)])
    (table,) = [block for block in view(result).summary if getattr(block, "head", [""])[0] == "model"]
    assert (len(result.models), table.rows[0][0], table.rows[-1]) == (20, "m19", ("(8 more)", "8", "36", "36"))


def test_round_robin_computes_a_conversation_on_every_replica():
    assert fresh(replay(talks(), replicas=3)) == fresh(replay(talks())) == 4 * 30
    assert fresh(replay(talks(), replicas=3, routing="round-robin")) == 4 * (10 + 20 + 30)
    assert "--routing changes nothing" in said(replay(talks(), routing="round-robin"))


def test_each_point_of_a_sweep_is_a_replay_at_that_capacity():
    options = {"replicas": 2, "concurrency": 8}
    sweep = replay(talks(8), **options).sweep
    assert sweep[0].fresh_tokens > sweep[-1].fresh_tokens and sweep[-2].capacity < 4 * 30
    for point in sweep[::2]:
        assert point.fresh_tokens == (fresh(replay(talks(8), capacity=point.capacity, **options)),)


@pytest.mark.parametrize("timed", [True, False])
def test_a_concurrency_loads_a_log_of_requests(timed):
    records = talks(timed=timed)
    as_logged, loaded = (replay(records, capacity=35, concurrency=load) for load in (1, 4))
    assert (fresh(as_logged), fresh(loaded)) == (4 * 30, 4 * (10 + 20 + 30))
    assert loaded.order.endswith("4 conversations at a time") and not loaded.warnings
    assert "give a capacity" in said(replay(records, concurrency=4)) and "give a capacity" not in said(loaded)
    assert (loaded.in_flight.most, loaded.time_field) == (1, "timestamp" if timed else None)


def test_a_concurrency_gives_the_same_with_times_as_without(chat):
    timed = read_records(AGENT)[:8]
    untimed = [{"messages": record["messages"]} for record in timed]
    options = {"tokenizer": chat, "capacity": 1200}
    loaded = vocabsmith.replay(timed, concurrency=8, **options)
    assert loaded.arms == vocabsmith.replay(untimed, concurrency=8, **options).arms
    assert fresh(loaded) > 1.5 * fresh(vocabsmith.replay(timed, **options))


@pytest.mark.parametrize(
    ("records", "options", "words"),
    [
        (sorted(talks(timed=False), key=lambda record: len(record["prompt"])), {"concurrency": 2}, "and 4 at most"),
        (talks(), {"concurrency": 9}, "cannot be reached with 4 conversations"),
        (talks(turns=1), {"concurrency": 2}, "changes nothing"),
        (talks(), {"concurrency": 4, "replicas": 2, "routing": "round-robin"}, "looks better than it is"),
        ([{"prompt": [1, 2], "output_ids": [3, 4, 5]}], {"capacity": 3}, "but not the reply of 1 request"),
        (talks(), {"context": 30}, "no room for a reply in 4 requests"),
    ],
)
def test_a_load_that_is_not_what_it_seems_is_warned_of(records, options, words):
    (warning,) = replay(records, **options).warnings
    assert words in warning


def with_usage(cached, *, scale=1):
    records = talks(1)
    for record, count in zip(records, cached, strict=True):
        record["usage"] = {"prompt_tokens": scale * len(record["prompt"]), "cached_tokens": count}
    return records


def test_the_servers_counts_stand_beside_ours_over_the_same_requests():
    counts = replay(with_usage([0, None, 16])).server_counts
    assert (counts.requests, counts.prompt_tokens, counts.cached_tokens) == (2, 40, 16)
    assert (counts.our_prompt_tokens, counts.our_cached_tokens) == (40, 20)
    assert replay(with_usage([0, 999, 16])).server_counts == counts
    assert replay(talks()).server_counts is None


NONE_CACHED_OF_A_LITTLE = [
    {"prompt": [1] * 10 + [number] * 90, "usage": {"prompt_tokens": 100, "cached_tokens": 0}} for number in (2, 3)
]


@pytest.mark.parametrize(
    ("records", "words"),
    [
        (with_usage([0, 10, 20]), "as long as ours, to within 2%. It computed 50.0% of them and the replay 50.0%, so"),
        (with_usage([0, 20, 40], scale=2), "100.0% longer than ours"),
        (with_usage([0, 0, 10]), "its cache may be smaller"),
        (with_usage([9, 19, 29]), "filled by requests that are not in the log"),
        (with_usage([0, 0, 0]), "may be off"),
        (NONE_CACHED_OF_A_LITTLE, "may be off"),
        (with_usage([None] * 3), "does not say how much of them was cached"),
    ],
)
def test_a_gap_is_explained(records, words):
    assert words in said(replay(records))


def test_token_ids_need_no_tokenizer(chat):
    rng = random.Random(0)
    tokenizer, records = load(chat), []
    for record in read_records(AGENT)[:4]:
        prompt = []
        for ask, reply in zip(record["messages"][1::2], record["messages"][2::2], strict=False):
            prompt = prompt + tokenizer.encode(ask["content"]).ids
            output = tokenizer.encode(reply["content"]).ids
            records.append({"prompt": prompt, "output_ids": output, "cache_salt": rng.choice("aab")})
            prompt = prompt + output
    without, given = (replay(records, tokenizer=folder, capacity=900, concurrency=3) for folder in (None, chat))
    figures = ("prompt_tokens", "fresh_tokens", "fresh_tokens_with_cached_outputs")
    assert [getattr(without.arms[0], name) for name in figures] == [getattr(given.arms[0], name) for name in figures]
    assert (without.sweep, without.decoding) == (given.sweep, given.decoding)
    assert without.arms[0].fresh_tokens_with_cached_outputs < fresh(without)
    with pytest.raises(VocabsmithError, match="needs a tokenizer"):
        replay([*records, {"prompt": "text"}])


def hashed(*prompts):
    return [{"input_length": 512 * len(prompt) - 12, "hash_ids": list(prompt.encode())} for prompt in prompts]


def test_a_hash_only_trace_is_put_into_conversations_where_that_matters():
    records = hashed("abc", "ad", "aef", "abgh", "aeij", "abgkl")
    plain, sticky = replay(records), replay(records, replicas=3)
    assert (plain.conversations, plain.warnings, sticky.conversations) == (6, (), 3)
    assert "That gives 3 conversations" in sticky.warnings[0]
    assert fresh(sticky) == fresh(plain) + 2 * 512  # Each replica computes the shared first block.
    assert fresh(replay(records, replicas=3, routing="round-robin")) > fresh(sticky)
    two_models = [{**record, "model": model} for model in "xy" for record in records]
    assert fresh(replay(two_models)) == 2 * fresh(plain)


@pytest.mark.slow
def test_sticky_routing_keeps_nearly_all_hits_of_real_hash_only_traffic():
    path = shared("traces/mooncake-conversation.jsonl.xz")
    alone = replay(path).arms[0].cached_tokens
    sticky, round_robin = (replay(path, replicas=8, routing=name).arms[0] for name in ("sticky", "round-robin"))
    assert round_robin.cached_tokens < 0.5 * alone and 0.9 * alone < sticky.cached_tokens < alone

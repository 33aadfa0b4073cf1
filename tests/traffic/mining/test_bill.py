"""Decoded tokens, the whole bill, and the words for an ordinary server."""

import json
import re

import pytest
from support import AGENT, ROOT, load, read_records

import vocabsmith
from vocabsmith.common.results import deserialize
from vocabsmith.report.pages import render_page
from vocabsmith.report.replay import view
from vocabsmith.traffic.mining.result import Decoding, MineResult, ReplayResult, Saving
from vocabsmith.traffic.mining.savings import saving_in_words

RECORDS = read_records(AGENT)[:8]
PRICES = (2_000_000, 500_000, 10_000_000)  # So a token costs 2, 0.5 and 10.
# The second request finds 10 tokens of the first, and 4 more where its reply is cached.
TWO_TURNS = [
    {"prompt": list(range(10)), "output_ids": list(range(10, 15))},
    {"prompt": list(range(20)), "output_ids": [7, 7, 7]},
]


def replay(records, **options):
    return vocabsmith.replay(records, **{"engine": "sglang", "progress": False, **options})


def test_a_bill_that_can_be_worked_out_by_eye(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps({"request_ms": 1, "token_ms": 3, "attention_ms": 0, "decode_ms": 20}))
    result = replay(TWO_TURNS, prices=PRICES, profile=tmp_path / "p.json")
    assert [(bill.unit, bill.cache_outputs, bill.prompts, bill.outputs) for bill in result.bills] == [
        ("price", True, 16 * 2 + 14 * 0.5, 8 * 10),
        ("ms", True, 2 + 16 * 3, (4 + 2) * 20),
        ("price", False, 20 * 2 + 10 * 0.5, 8 * 10),
        ("ms", False, 2 + 20 * 3, (4 + 2) * 20),
    ]
    assert view(result).findings == [
        "An ordinary server, which caches replies too, computes 16 of the 30 prompt tokens (53.3%) in 2 requests, and "
        "decodes 8 tokens. Where only prompts are cached, it computes 20 (66.7%).",
        "At the given prices the bill is 119.00, and prompts are 32.8% of it.",
        "By the profile the requests take 0.17 s in all, and prefill is 29.4% of that.",
    ]
    assert deserialize(ReplayResult, result.to_dict()) == result
    assert replay(TWO_TURNS, prices=PRICES, cache_outputs=True).bills == result.bills[:1]


def test_no_decode_time_is_made_up():
    result = replay(TWO_TURNS)
    assert (result.bills, result.decoding.tokens) == ((), 8)


def test_the_logs_own_count_stands_in_for_a_missing_reply_or_for_hidden_reasoning():
    reply = [7] * 20
    records = [
        {"output_ids": reply},
        {"output_ids": reply, "usage": {"completion_tokens": 23}},
        {"output_ids": reply, "usage": {"completion_tokens": 500}},
        {"usage": {"completion_tokens": 1000}},
        {},
    ]
    result = replay([{"prompt": [number], **record} for number, record in enumerate(records)], prices=PRICES)
    assert result.decoding == Decoding(tokens=1540, known_replies=3, counted_by_log=2, uncounted=1)
    assert "neither a reply nor an output count for 1 request" in result.warnings[0]
    assert "decodes at least 1,540 tokens" in view(result).findings[0]


def test_without_replies_there_is_one_figure_and_one_sentence_says_so():
    result = replay([{"prompt": record["prompt"]} for record in TWO_TURNS])
    assert result.arms[0].fresh_tokens == result.arms[0].fresh_tokens_with_cached_outputs == 20
    page = render_page(result)
    assert page.count("The log has no replies") == 1 and "ordinary" not in page and "only prompts" not in page


def test_the_share_of_what_is_recomputed_is_what_the_remedy_takes_off_the_bill():
    records = [{"prompt": [start] * length, "output_ids": [start] * 30} for length in (200, 300) for start in (1, 2)]
    small, mended = (replay(records, prices=PRICES, capacity=capacity) for capacity in (350, None))
    assert [cause.kind for cause in small.recomputed] == ["eviction"] and len(small.bills) == 2
    for before, after in zip(small.bills, mended.bills, strict=True):
        assert before.recomputed_shares == pytest.approx([1 - after.total / before.total])


@pytest.fixture(scope="module")
def respelling(chat, tmp_path_factory):
    """A patch with a literal from the start of every reply, and the replay of it."""
    folder = tmp_path_factory.mktemp("respelling") / "patch"
    literals = ["THOUGHT: ", "<returncode>"]
    vocabsmith.mine(RECORDS, folder, tokenizer=chat, literals=literals, holdout=0, report=False)
    return folder, replay(RECORDS, tokenizer=chat, patches=folder, prices=PRICES)


def test_an_ordinary_servers_figures_are_those_of_a_replay_with_cached_outputs(chat, respelling):
    folder, result = respelling
    ordinary = replay(RECORDS, tokenizer=chat, patches=folder, cache_outputs=True)
    assert ordinary.arms[0].fresh_tokens < result.arms[0].fresh_tokens
    for arm, expected in zip(result.arms, ordinary.arms, strict=True):
        assert arm.fresh_tokens_with_cached_outputs == expected.fresh_tokens
        assert arm.prefill_ms_with_cached_outputs == expected.prefill_ms

    replies = [message["content"] for record in RECORDS for message in record["messages"][2::2]]
    assert result.decoding.tokens == sum(len(load(chat).encode(f"{reply}<|im_end|>").ids) for reply in replies)
    for bill, arms in zip(result.bills, (ordinary.arms, result.arms), strict=True):
        before, after = (2 * arm.fresh_tokens + 0.5 * arm.cached_tokens + 10 * result.decoding.tokens for arm in arms)
        assert (bill.total, bill.patch_savings[0].share) == pytest.approx((before, 1 - after / before))


def test_the_ordinary_server_leads_and_a_loss_is_never_a_negative_saving(respelling):
    _, result = respelling
    patch = result.arms[1]
    assert patch.saving_with_cached_outputs.share < 0 < patch.fresh_saving.share
    (finding,) = [finding for finding in view(result).findings if finding.startswith("patch ")]
    assert finding.startswith(f"patch adds {-patch.saving_with_cached_outputs.share:.1%} (")
    assert f"Where only prompts are cached, it removes {patch.fresh_saving.share:.1%}" in finding
    body = render_page(result).partition("<body>")[2].partition("<details><summary>The literals")[0]
    assert "on an ordinary server" in body and not re.search(r"[ >(]-\d", body)


@pytest.mark.parametrize(
    ("saving", "words"),
    [
        (Saving(0.228, (0.207, 0.247)), "removes 22.8% (20.7% to 24.7%)"),
        (Saving(-0.34, (-0.372, -0.301)), "adds 34.0% (30.1% to 37.2%)"),
        (Saving(0.01, (-0.005, 0.024)), "removes 1.0% (from adding 0.5% to removing 2.4%)"),
        (Saving(-0.01, (-0.024, 0.005)), "adds 1.0% (from adding 2.4% to removing 0.5%)"),
        (Saving(-0.0, (-0.0, 0.0)), "removes 0.0% (0.0% to 0.0%)"),
        (Saving(-0.34, None), "adds 34.0%"),
    ],
)
def test_a_saving_in_words(saving, words):
    assert saving_in_words(saving) == words


def test_a_released_result_opens_and_is_shown():
    result = deserialize(MineResult, json.loads((ROOT / "tests/stored/patch-1/result.json").read_text()))
    assert f"computes {result.arms[0].fresh_tokens:,} of" in view(result).findings[0]


def test_a_hash_only_trace_has_its_own_output_counts():
    result = replay([{"input_length": 600, "output_length": 52, "hash_ids": [46, 47]}], prices=PRICES)
    assert (result.decoding.tokens, result.bills[0].total, result.warnings) == (52, 600 * 2 + 52 * 10, ())

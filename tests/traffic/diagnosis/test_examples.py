"""What the examples show and hide, and how the report words the findings."""

import random
import string
from dataclasses import replace

import pytest
from planted import FAULTS, Log, chats, logged, replay

import vocabsmith
from vocabsmith.report import recomputed
from vocabsmith.traffic.diagnosis.excerpts import MASK, excerpt
from vocabsmith.traffic.diagnosis.result import Recomputed
from vocabsmith.traffic.diagnosis.values import split_at_values


def made_up_key(seed, length=40):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits * 2, k=length))


def shows_part_of(secret, text):
    return any(secret[start : start + 5] in text for start in range(len(secret) - 4))


@pytest.mark.parametrize(
    ("label", "secret"),
    [("key ", "sk-" + made_up_key(0)), ("password: ", "hunter-two"), ("for ", "7b0e4c1a-52fd-4f0b-9c3e-0a1b2c3d4e5f")],
)
def test_no_cut_shows_a_part_of_a_secret(label, secret):
    text = f"Ünïcödé 中文 {label}{secret} and so on."
    for start in range(len(text)):
        assert not shows_part_of(secret, excerpt(text, start) + excerpt(text, 0, start))
    assert excerpt(text, 0, len(text)) == f"“Ünïcödé 中文 {label}{MASK} and so on.”"


def test_an_id_that_varies_is_masked_and_a_time_is_not(tmp_path):
    def edit(record, number, turn):
        system = record["messages"][0]
        system["content"] = f"At 10:0{number}:00 for x1{made_up_key(number, 10)}. {system['content']}"

    (cause,) = replay(Log(logged(chats(4, 1), edit)), tmp_path).recomputed
    assert f"At 10:00:00 for {MASK}. " in cause.example
    assert not any(shows_part_of(made_up_key(number, 10), cause.example) for number in range(4))


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-02T09:00:00.123+01:00",
        "Mon, 2 Mar 2026 09:00:00 PM",
        "Wednesday, September 30th, 2026 at 9:05 AM",
        "abcdefab-52fd-4f0b-9c3e-abcdefabcdef",
        "req_x7Kq",
        "17",
    ],
)
def test_a_value_is_one_part(value):
    assert split_at_values(f"Now: {value}. Go on") == ["Now: ", value, ". Go on"]


def test_the_report_leads_with_the_finding(tmp_path):
    result = replay(FAULTS["a time in each request"]().faulty, tmp_path)
    (cause,) = result.recomputed
    (finding,) = recomputed.findings(result)
    assert finding.startswith(
        f"An ordinary server spends {cause.share_with_cached_outputs:.1%} of its prefill "
        f"({cause.tokens_with_cached_outputs:,} tokens)"
    )
    table, example, remedy = recomputed.summary(result)
    assert table.rows[0][2] == f"{cause.tokens:,} ({cause.share:.1%})"
    assert "Current time: 2026-01-27T22:00:00Z" in example and cause.remedy in remedy

    second = Recomputed(
        kind="template",
        tokens=-300,
        share=-0.02,
        tokens_with_cached_outputs=10**6,
        share_with_cached_outputs=0.1,
        added_prompt_tokens=result.arms[0].prompt_tokens,
        after=(cause.kind,),
        example="",
    )
    both = replace(result, recomputed=(cause, second))
    assert recomputed.findings(both)[0].endswith(
        "only appends saves 10.0% on top of holding the timestamp or id fixed, but lengthens prompts by 100.0%."
    )
    assert recomputed.summary(both)[0].rows[0][2:] == ("adds 300 (2.0%)", "2")
    clean = replace(result, recomputed=())
    assert recomputed.findings(clean) == recomputed.summary(clean) == recomputed.sections(clean) == []
    assert (recomputed.scope(result), recomputed.scope(clean)) == ([], ["No cause of recomputed tokens was found."])


def test_the_report_says_when_the_prompts_could_not_be_read():
    (sentences,) = recomputed.scope(vocabsmith.replay([{"prompt": [1, 2, 3]}]))
    assert "only eviction and routing" in sentences

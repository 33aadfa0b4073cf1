"""By default a patch keeps clear of the text that the model needs."""

import json
import random
import string

import numpy as np
import pytest
from support import AGENT, ROOT, SPARE_NOTHING, cli

import vocabsmith
from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.tokenizer.patch_record import read_origin
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.mining.mark_index import FlaggedText, MarkIndex
from vocabsmith.traffic.mining.selectors import SELECTORS
from vocabsmith.traffic.needs.literals import find_needs
from vocabsmith.traffic.workload.chat import ChatTokenizer

# What each kind of text is made of. No two share a letter.
RULES, ORDER, BANNER, REPLY = "zq zzq qz qqz", "XJ7_XJ7_XJ7", "wub wob wubwob", "vk kvk vvk"


def session(number, banner=BANNER):
    messages = [
        ("user", f"{number * 7919} m{'n' * number}\n{RULES}"),
        ("assistant", f"{number} {REPLY}"),
        ("user", f"{number}: {ORDER}{number} ({number}) {banner}"),
        ("assistant", f"{ORDER}{number} {REPLY}"),
        ("user", f"{number * 31}"),
        ("assistant", "."),
    ]
    return {"messages": [{"role": role, "content": content} for role, content in messages]}


RECORDS = [session(number) for number in range(12)]


def mined(tokenizer, records=RECORDS, **options):
    return vocabsmith.mine(records, tokenizer=tokenizer, **{"budget": 6, "holdout": 0, "report": False, **options})


def kinds_in(result):
    text = "".join(entry.literal for entry in result.literals)
    return {kind for kind, letter in [(RULES, "q"), (ORDER, "J"), (BANNER, "w"), (REPLY, "k")] if letter in text}


@pytest.mark.parametrize(
    ("options", "taken"),
    [
        ({}, {BANNER}),
        ({"spare_replies": False}, {BANNER, REPLY}),
        (SPARE_NOTHING, {BANNER, REPLY, RULES, ORDER}),
        ({**SPARE_NOTHING, "protect": [BANNER, RULES]}, {REPLY, ORDER}),
    ],
)
def test_each_kind_of_text_is_spared_unless_a_flag_says_otherwise(options, taken, chat):
    assert kinds_in(mined(chat, **options)) == taken


@pytest.mark.slow
@pytest.mark.parametrize("selector", SELECTORS)
def test_no_selector_takes_a_needed_literal_by_default(selector, chat):
    trace = read_trace(AGENT, TraceOptions())
    rendering = ChatTokenizer(load_tokenizer(chat), None, trace)
    result = vocabsmith.mine(AGENT, tokenizer=chat, selector=selector, budget=16)
    needs = find_needs([entry.literal for entry in result.literals], trace.conversations, chat=rendering)
    assert len(needs) > 8 and [need for need in needs.values() if need.is_needed] == []
    assert result.arms[1].saving_with_cached_outputs.share > 0


def test_the_flags_give_the_released_selections(chat):
    """The file has what commit 9dd2412 picks with no flag, and with --spare-replies."""
    released = json.loads((ROOT / "tests/traffic/mining/released_literals.json").read_text())
    for name, options in {"plain": SPARE_NOTHING, "spare_replies": {"spare_instructions": False}}.items():
        result = vocabsmith.mine(AGENT, tokenizer=chat, budget=16, **options)
        assert [entry.literal for entry in result.literals] == released[name]
    assert any(entry.needed for entry in result.literals)


@pytest.mark.parametrize(
    ("early", "late"), [("wub wob wubwob", "hig hag highag"), ("wub 2024 wobwubwob", "hig hag highag")]
)
def test_a_literal_that_lasts_is_preferred(early, late, chat):
    """The first is worth a little more, but has stopped, or holds a year."""
    has_stopped = "2024" not in early
    banners = [early] * 7 + [late] * 5 if has_stopped else [f"{early}{'.,;'[n % 3]}{n}{late}" for n in range(12)]
    records = [{**session(n, f"{n}{banner}{n}"), "time": n} for n, banner in enumerate(banners)]
    blind, aware = (mined(chat, records, spare_instructions=flag) for flag in (False, True))
    order = ["".join(entry.literal for entry in result.literals) for result in (blind, aware)]
    assert [text.index("hag") < (text + "wob").index("wob") for text in order] == [False, True]


def test_short_literals_are_charged_for_the_replies_that_were_not_mined(chat):
    """Each short code saves a token a conversation, but a held-out reply that opens with one misses the cache."""
    chance = random.Random(0)
    codes = [f"{letter}{digit}" for letter in "QJXZ" for digit in "1234"]
    records = []
    for number in range(20):
        opening = codes[number % 16] if number >= 16 else ""
        result = "".join(f"{chance.choice(string.punctuation)}{code}" for code in chance.sample(codes, 16))
        messages = [("user", f"{number}"), ("assistant", "."), ("user", f"{number}{BANNER}{result}")]
        messages += [("assistant", f"{opening} {number} {REPLY * 30}"), ("user", f"{number}"), ("assistant", ".")]
        records.append({"time": number, "messages": [{"role": role, "content": text} for role, text in messages]})
    options = {"budget": 16, "holdout": 0.2, "cache_outputs": True, "block_size": 1}
    blind, aware = (mined(chat, records, spare_instructions=flag, **options) for flag in (False, True))
    assert blind.arms[1].fresh_saving.share < 0 < aware.arms[1].fresh_saving.share
    assert BANNER in aware.literals[0].literal
    assert [any("A smaller patch" in warning for warning in result.warnings) for result in (blind, aware)] == [
        True,
        False,
    ]


def test_listed_literals_are_all_taken_with_a_warning_that_a_flag_silences(chat):
    literals = [RULES, ORDER, BANNER, REPLY]
    result = mined(chat, literals=literals, budget=4)
    assert [(entry.literal, bool(entry.needed)) for entry in result.literals] == list(
        zip(literals, [1, 1, 0, 0], strict=True)
    )
    risks = [warning for warning in result.warnings if "although" in warning]
    assert [[literal for literal in literals if literal in risk] for risk in risks] == [[RULES], [ORDER], [REPLY]]
    assert not any("although" in warning for warning in mined(chat, literals=literals, **SPARE_NOTHING).warnings)


@pytest.mark.slow
def test_the_flags_in_a_shell_and_the_record_of_protected_texts(chat, tmp_path):
    flags = ["--spare-replies", "--no-spare-instructions", "--protect", "rootdir", "--protect", "a secret plan"]
    status, out, _ = cli(
        "mine", AGENT, "-t", chat, "-o", tmp_path / "a", "--budget", 2, "--json", "--no-report", *flags
    )
    assert status == 0 and "a secret plan" not in out
    assert read_origin(load_tokenizer(tmp_path / "a")).protected == ("rootdir", "a secret plan")
    _, other, _ = cli(
        "mine", AGENT, "-t", chat, "-o", tmp_path / "b", "--budget", 2, "--json", "--no-report", "--no-spare-replies"
    )
    settings = [json.loads(text)["signature"]["settings"] for text in (out, other)]
    assert [(one["spare_replies"], one["spare_instructions"]) for one in settings] == [(True, False), (False, True)]


def test_an_empty_protected_text_is_refused(chat):
    with pytest.raises(vocabsmith.VocabsmithError, match="protect takes a text that is not empty"):
        mined(chat, protect="")


def test_the_index_counts_as_a_plain_search_does(monkeypatch):
    monkeypatch.setattr("vocabsmith.traffic.mining.mark_index._REACH", 6)
    monkeypatch.setattr("vocabsmith.traffic.mining.mark_index._WINDOW", 5)
    rng = random.Random(0)
    texts = [
        FlaggedText(
            number // 2, "".join(rng.choices("aé中", k=80)), np.array(rng.choices([True, False], [1, 12], k=80))
        )
        for number in range(12)
    ]
    index = MarkIndex(texts)
    for _ in range(200):
        literal = "".join(rng.choices("aé中", k=rng.randint(2, 7)))
        expected = {
            number
            for number, text, flags in texts
            for start in range(len(text))
            if text.startswith(literal, start) and flags[start : start + len(literal)].any()
        }
        assert index.count(literal) == len(expected)


def test_a_protected_text_that_cannot_match_is_not_passed_over(chat):
    records = [{"messages": [{"role": "user", "content": f"{number} open sesame"}]} for number in range(6)]
    result = vocabsmith.mine(records, tokenizer=chat, budget=1, protect=["open sesame", "open seasme"])
    (warning,) = [warning for warning in result.warnings if "protected text that" in warning]
    assert "open seasme" in warning
    with pytest.raises(vocabsmith.VocabsmithError, match="not valid UTF-8"):
        vocabsmith.mine(records, tokenizer=chat, protect="caf\udce9")

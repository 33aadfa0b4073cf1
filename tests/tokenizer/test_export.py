"""An exported folder in the three libraries that people load it with."""

import json
import random

import pytest
import tiktoken
from support import AWKWARD, CASES, load, prose, shared
from tiktoken.load import load_tiktoken_bpe
from transformers import AutoTokenizer

import vocabsmith
from vocabsmith.tokenizer.patterns import PATTERNS

SPECIALS = ["<|endoftext|>", "<pad>", "<größe>"]


def probes():
    rng = random.Random(0)
    return [*prose(100, seed=5), *("".join(rng.choices(AWKWARD + SPECIALS, k=30)) for _ in range(400)), "1234567 \n "]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_three_libraries_give_the_same_ids(pattern, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    folder = tmp_path / "out"
    vocabsmith.train(
        prose() + probes()[::2], folder, pattern=pattern, special_tokens=SPECIALS, vocab_size=2000, report=False
    )
    ours, auto = load(folder), AutoTokenizer.from_pretrained(folder)
    settings = json.loads((folder / "tiktoken.json").read_bytes())
    ranks = load_tiktoken_bpe(str(folder / "tokenizer.tiktoken"))
    theirs = tiktoken.Encoding(
        "x", pat_str=settings["pat_str"], mergeable_ranks=ranks, special_tokens=settings["special_tokens"]
    )
    assert (auto.eos_token_id, auto.pad_token_id, len(auto)) == (0, 1, theirs.n_vocab)
    for text in probes():
        ids = ours.encode(text).ids
        assert ids == auto(text)["input_ids"] == theirs.encode(text, allowed_special="all")
        assert text == ours.decode(ids, skip_special_tokens=False) == auto.decode(ids) == theirs.decode(ids)


@pytest.mark.parametrize(("name", "text"), [("masked.fa", "acgTNNRacgt"), ("named.smi", "c1cc[nH]c1 é")])
def test_small_alphabets_in_auto_tokenizer(name, text, tmp_path):
    vocabsmith.train(CASES / name, tmp_path / "out", report=False)
    auto = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert auto(text)["input_ids"] == load(tmp_path / "out").encode(text).ids
    assert auto.unk_token_id in auto(text)["input_ids"]
    assert not (tmp_path / "out/tokenizer.tiktoken").exists()


@pytest.mark.slow
def test_the_named_patterns_are_the_published_ones():
    published = json.loads(shared("tokenizers/patterns.json").read_bytes())
    assert PATTERNS["qwen2"] == published["qwen.tiktoken"]["pattern"]
    assert PATTERNS["o200k"] == published["o200k_base.tiktoken"]["pattern"]
    assert PATTERNS["cl100k"] == published["cl100k_base.tiktoken"]["pattern"].replace("3}+", "3}").replace("$", r"\z")


def test_a_pattern_with_gaps_is_lossless_and_warns_about_tiktoken(tmp_path):
    result = vocabsmith.train(prose(), tmp_path / "out", pattern=r"\p{L}+", report=False)
    tokenizer = load(tmp_path / "out")
    assert tokenizer.decode(tokenizer.encode("a, b").ids) == "a, b"
    assert any("tiktoken would drop" in warning for warning in result.warnings)

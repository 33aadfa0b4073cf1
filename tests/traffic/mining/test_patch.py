"""What every patch must keep."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import AGENT, chat_tokenizer, hub_model, load, read_records, shared
from transformers import AutoTokenizer

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.traffic.diagnosis.secrets import secret_spans
from vocabsmith.traffic.mining.screen import Screen

PROMPT = "<|im_start|>user\nQuestion<|im_end|>\n<|im_start|>assistant\n"
PARTS = [*"ab \n<|>öÃ¶±ĠĊ中😀.", "größe", "<|im_end|>", "assistant", "im_", " the", "t\n", "e\u0301", "é"]
texts = st.lists(st.sampled_from(PARTS), max_size=5).map("".join)


def patch_with(literals, base, folder):
    return vocabsmith.mine(read_records(AGENT)[:2], folder, tokenizer=base, literals=literals, report=False)


@pytest.fixture(scope="module", params=["none", "nfc"])
def screen(request, tmp_path_factory):
    return Screen(
        load_tokenizer(chat_tokenizer(tmp_path_factory.mktemp("base") / "base", normalize=request.param)), [PROMPT]
    )


@pytest.mark.slow
@settings(max_examples=120)
@given(st.lists(texts, max_size=12, unique=True), st.randoms(use_true_random=False))
def test_random_literals(screen, wanted, rng):
    base = screen.base
    literals = [literal for literal in wanted if not screen.objection(literal)]
    patch = patched(base, literals, "p")
    assert patch.backend.get_vocab() == base.backend.get_vocab() | {
        literal: base.vocab_size + number for number, literal in enumerate(literals)
    }
    assert patch.ids(literals) == [[base.vocab_size + number] for number in range(len(literals))]
    (prompt,) = patch.ids([PROMPT])

    def special_ids_in(ids):
        return [token_id for token_id in ids if token_id in base.special_ids]

    for text in [
        *wanted,
        *(literal[start:] for literal in literals for start in (1, 2)),
        *("".join(rng.choices(PARTS + literals, k=9)) for _ in range(9)),
    ]:
        (old,), (new,) = base.ids([text]), patch.ids([text])
        assert patch.decode([new]) == base.decode([old])
        assert special_ids_in(new) == special_ids_in(old)
        assert not any(
            start < len(PROMPT) < stop
            for index, _, start, stop, _ in patch.tokens(PROMPT + text)
            if index >= base.vocab_size
        )
    assert patch.decode([prompt]) == [PROMPT]


@pytest.mark.slow
def test_the_known_traps_with_a_real_tokenizer(tmp_path):
    base = load_tokenizer(hub_model("HuggingFaceTB/SmolLM2-135M-Instruct"))
    good = ["größe", "±0.5", " <|", "):\n   x"]
    bad = ["hello", "Ġthe", "assistant\nTHOUGHT:", "\nimport ", "a<|im_end|>", "a\x04b c"]
    result = patch_with([*bad, *good], base.folder, tmp_path / "out")
    assert [(entry.id, entry.literal) for entry in result.literals] == list(enumerate(good, 49_152))
    assert sum("was left out" in warning for warning in result.warnings) == len(bad)
    ours, auto = load(tmp_path / "out"), AutoTokenizer.from_pretrained(tmp_path / "out")
    text = "größe ±0.5 <|im_end|> <| 12345 नेपाली"
    ids = ours.encode(text).ids
    assert {2, 49_152, 49_153, 49_154} <= set(ids)
    assert (auto(text)["input_ids"], auto.decode(ids), ours.decode(ids, skip_special_tokens=False)) == (ids, text, text)
    assert (auto.chat_template, auto.eos_token) == (
        AutoTokenizer.from_pretrained(base.folder).chat_template,
        "<|im_end|>",
    )


@pytest.mark.slow
def test_ids_stay_put_after_a_gap(tmp_path):
    base = load_tokenizer(shared("tokenizers/cl100k_base.tiktoken.xz"))
    result = patch_with(["one two three", "größe x"], shared("tokenizers/cl100k_base.tiktoken.xz"), tmp_path / "out")
    assert [entry.id for entry in result.literals] == [100_277, 100_278]
    assert load(tmp_path / "out").get_vocab() == base.backend.get_vocab() | {
        entry.literal: entry.id for entry in result.literals
    }
    assert "has no chat template" in result.warnings[0]


def test_a_patch_of_a_patch_and_no_repeated_merge(chat, tmp_path):
    patch_with(["größe"], chat, tmp_path / "one")
    patch_with(["±0.5", "größe"], tmp_path / "one", tmp_path / "two")
    auto = AutoTokenizer.from_pretrained(tmp_path / "two")
    assert (auto("größe±0.5")["input_ids"], auto.decode([500, 501])) == ([500, 501], "größe±0.5")
    before, after = (
        json.loads((folder / "tokenizer.json").read_bytes())["model"] for folder in (chat, tmp_path / "two")
    )
    assert before == after


@pytest.mark.slow
def test_a_tokenizer_that_a_patch_would_change_is_refused():
    with pytest.raises(VocabsmithError, match="would change the text"):
        patch_with(["a b"], hub_model("google-t5/t5-small"), None)


def secrets():
    """Made up here, so that no scanner takes the repository for a leak."""
    tail = "".join(random.Random(0).choices("abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789", k=36))
    keys = [f"{prefix}{tail}" for prefix in ("sk-", "ghp_", "hf_", "Bearer ", "")]
    return [
        *keys,
        "AKIA" + tail[:16].upper(),
        "jo.river@harbour.example",
        "password=hunter2hunter",
        "0000 1111 2222 3333",
        '"api_key": "zqxwvzqxwv"',
        "db://u:zqxwvpw@h",
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("redis://:zqxw@cache", "curl -u admin:zqxw", "--password zqxw", "mysql -u root -pzqxw", "PGPASSWORD=zqxw;"),
        *("password: zqxw", '"password": "my zqxw horse"', "<password>zqxw!</password>", "DB_PASS=zqxw", "pwd=zqxw"),
        *("Cookie: sessionid=zqxw", "zqxw%40harbour.example"),
    ],
)
def test_the_usual_shapes_of_a_password_are_masked(text):
    at = text.index("zqxw")
    assert any(start <= at and at + 4 <= stop for start, stop in secret_spans(text.encode()))


def test_the_screen_knows_secrets_from_code():
    assert all(list(secret_spans(f"x {secret} y".encode())) for secret in secrets())
    code = b"+@pytest.mark.skip\n@property\nkey=lambda x: 1\n"
    code += b"task_queue_name_2024_final\nTestModelAdminChangeList2\ntoken = self.next_token()"
    assert list(secret_spans(code)) == []


@pytest.mark.slow
@pytest.mark.parametrize("selector", ["exact", "uniform", "frequency", "adaptivocab", "continued-bpe", "agentvocab"])
def test_nothing_private_is_published(selector, chat):
    records = read_records(AGENT)[:10]
    for record in records:
        record["messages"][1]["content"] += " " + " ".join(secrets() * 20)
    records[0]["messages"][1]["content"] += " /home/zqxuser/notes" * 500
    result = vocabsmith.mine(records, tokenizer=chat, selector=selector, budget=100)
    tail = secrets()[4]
    pieces = [
        "zqx",
        "hunter",
        "jo.r",
        "@harbour",
        *(key[at : at + 5] for key in (tail, tail.upper()) for at in range(30)),
    ]
    assert result.literals
    assert not [entry.literal for entry in result.literals if any(piece in entry.literal for piece in pieces)]
    assert min(entry.conversations for entry in result.literals) >= 5

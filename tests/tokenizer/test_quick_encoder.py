"""Our encoder gives the ids of `tokenizers`, or leaves the text to it."""

import json
import random

import pytest
from support import AWKWARD, hub_model, shared, shared_lines
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from vocabsmith.tokenizer import bytelevel
from vocabsmith.tokenizer.export import added_token
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.tokenizer.patterns import PATTERNS

# They overlap one another, and the last two are digits only in newer versions of Unicode.
PARTS = [*AWKWARD, "<s>", "<s", "s>", "<s>>", "e\u0301", "\u0301", "٣", "\U00011de0", "\U0001e5f1"]
DIGITS = {"type": "Digits", "individual_digits": True}
GPT2_STAGE = {**bytelevel.STAGE, "use_regex": True}


def random_texts(seed, count=300):
    rng = random.Random(seed)
    return ["".join(rng.choices(PARTS, k=rng.randrange(25))) for _ in range(count)]


@pytest.fixture(scope="module")
def spec():
    """A vocabulary with merges across every kind of border, so that a wrong cut gives other ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=3000, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(random_texts(0, 1500), trainer)
    return json.loads(tokenizer.to_str())


@pytest.fixture(autouse=True)
def always_quick(monkeypatch):
    monkeypatch.setattr("vocabsmith.tokenizer.loaded.QUICK_CHARACTERS", 0)


def split(pattern, behavior="Isolated", invert=False):
    return {
        "type": "Split",
        "pattern": {"Regex": PATTERNS.get(pattern, pattern)},
        "behavior": behavior,
        "invert": invert,
    }


def made(spec, stages, *, normalizer=None, seed=0, **flags):
    """Return a tokenizer with these stages, two special tokens, and random added ones."""
    rng = random.Random(seed)
    literals = sorted({"".join(rng.choices([*AWKWARD[:-6], "<", "s>"], k=rng.randint(1, 3))) for _ in range(60)})
    contents = dict.fromkeys(["<s>", "<s>>", "s>", " <s", *(text for text in literals if "\u0301" not in text)])
    added = [added_token(3000 + number, content, special=number < 2) | flags for number, content in enumerate(contents)]
    changes = {"normalizer": normalizer, "pre_tokenizer": {"type": "Sequence", "pretokenizers": stages}}
    return JsonTokenizer("t", "", None, {**spec, **changes, "added_tokens": added})


def assert_equal_ids(tokenizer, texts):
    assert [ids.tolist() for ids in tokenizer.id_arrays(texts)] == tokenizer.ids(texts)


KNOWN = {
    **{name: [split(name), bytelevel.STAGE] for name in PATTERNS},
    "the byte-level stage's own": [GPT2_STAGE],
    "digits first": [DIGITS, GPT2_STAGE],
    "digits before a split": [DIGITS, split("llama3"), bytelevel.STAGE],
    "inverted": [split("o200k", "Removed", invert=True), bytelevel.STAGE],
}


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("normalizer", [None, {"type": "NFC"}])
def test_a_known_pipeline_gives_the_librarys_ids(spec, name, normalizer):
    tokenizer = made(spec, KNOWN[name], normalizer=normalizer, seed=len(name))
    assert tokenizer._quick_encoder is not None
    for seed in (1, 2):  # The second batch meets pieces that are known already.
        assert_equal_ids(tokenizer, random_texts(seed))


def test_the_comparison_would_notice_another_pattern(spec):
    tokenizer = made(spec, KNOWN["llama3"])
    tokenizer._quick_encoder = made(spec, KNOWN["qwen2"])._quick_encoder
    with pytest.raises(AssertionError):
        assert_equal_ids(tokenizer, random_texts(1))


@pytest.mark.parametrize(
    ("stages", "options"),
    [
        ([split(r"\w+"), bytelevel.STAGE], {}),
        ([split("gpt2", "MergedWithNext"), bytelevel.STAGE], {}),
        ([split("llama3"), GPT2_STAGE], {}),
        ([GPT2_STAGE | {"add_prefix_space": True}], {}),
        ([DIGITS | {"individual_digits": False}, GPT2_STAGE], {}),
        ([GPT2_STAGE], {"normalizer": {"type": "Lowercase"}}),
        ([GPT2_STAGE], {"single_word": True}),
    ],
)
def test_any_other_pipeline_is_left_to_the_library(spec, stages, options):
    tokenizer = made(spec, stages, **options)
    assert tokenizer._quick_encoder is None
    assert_equal_ids(tokenizer, random_texts(1, 30))


def test_a_full_table_starts_anew(spec, monkeypatch):
    monkeypatch.setattr("vocabsmith.tokenizer.quick_encoder._MOST_MEMORY", 1)
    tokenizer = made(spec, KNOWN["marks"])
    for texts in (random_texts(1), [], [""], random_texts(2)):
        assert_equal_ids(tokenizer, texts)


@pytest.mark.slow
def test_no_index_is_out_of_bounds(spec, checked_kernels):
    assert_equal_ids(made(spec, KNOWN["digits first"]), [*random_texts(3), "<s"])


@pytest.mark.slow
def test_real_tokenizers_on_real_text():
    records = map(json.loads, shared_lines("traces/mini-swe-agent-swebench.jsonl.xz")[:5])
    texts = [f"<|im_start|>{message['content']}<|im_end|>\n" for record in records for message in record["messages"]]
    for path in sorted(shared("flores").iterdir())[::3]:
        texts += shared_lines(f"flores/{path.name}")[:100]
    base = load_tokenizer(hub_model("HuggingFaceTB/SmolLM2-135M-Instruct"))
    patch = patched(base, ["THOUGHT: ", "THOUGHT: I", "```bash\n", "def test_", "\n    return ", "e 1"], "patch")
    for tokenizer in (base, patch, load_tokenizer(hub_model("openai-community/gpt2"))):
        assert tokenizer._quick_encoder is not None
        assert_equal_ids(tokenizer, texts)

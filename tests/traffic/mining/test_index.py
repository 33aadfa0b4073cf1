"""The quick ways of the index and the selectors, against their slow twins."""

import random

import numpy as np
import pytest
from support import AWKWARD, SPARE_NOTHING

import vocabsmith
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.traffic.mining.greedy import LazyGreedy, enter_gain, lazy_greedy, next_to_weigh
from vocabsmith.traffic.mining.token_bytes import TokenBytes, check_round_trip


def index_of(records, tokenizer, **options):
    caught = []

    def catch(traffic, budget):
        caught.append(traffic)
        return []

    result = vocabsmith.mine(records, tokenizer=tokenizer, selector=catch, holdout=0, **SPARE_NOTHING, **options)
    return caught[0], result


@pytest.mark.parametrize("seed", range(4))
def test_the_queue_picks_as_the_plain_greedy_does(seed):
    rng = random.Random(seed)
    sets = sorted((set(rng.sample(range(60), rng.randint(1, 9))) for _ in range(80)), key=len, reverse=True)
    covered = set()

    def gain(item):
        return len(sets[item] - covered)

    def weigh(queue):  # As plain Python, which reads fields as attributes only from a recarray.
        queue = queue._replace(heap=queue.heap.view(np.recarray), counters=queue.counters.view(np.recarray))
        while (item := next_to_weigh(queue)) >= 0:
            enter_gain(queue, item, gain(item))
        return item

    def apply(picks, changed):
        covered.clear()
        for item in picks:
            yield item
            if item % 5:  # The others are refused.
                covered.update(sets[item])
                changed()

    plain = lazy_greedy(((len(members), item) for item, members in enumerate(sets)), gain)
    queue = LazyGreedy(iter(np.split(np.array(list(map(len, sets))), [7, 7, 30])), weigh)
    assert list(apply(queue, queue.gains_changed)) == list(apply(plain, lambda: None))


def test_the_rules_in_bulk_agree_with_the_rules_for_one(chat):
    rng = random.Random(0)
    words = ["ab", " cd", "\n", "é", "assistant\n", " jo@harbour.example ", " harbour"]
    records = [{"messages": [{"role": "user", "content": "".join(rng.choices(words, k=12))}]} for _ in range(8)]
    traffic, _ = index_of(records, chat, min_conversations=3)
    starts = np.array([rng.randrange(len(traffic.data) - 24) for _ in range(600)], np.int32)
    stops = starts + np.array([rng.randint(2, 14) for _ in starts], np.int32)
    expected = []
    for start, stop in zip(starts, stops, strict=True):
        literal = traffic.data[start:stop].decode(errors="replace")
        is_text = "\ufffd" not in literal and not traffic._screen.crosses_the_prompt(literal)
        expected.append(is_text and traffic.conversations_with(literal) >= 3)
    inside = [0xFF not in traffic.data[start:stop] for start, stop in zip(starts, stops, strict=True)]
    assert traffic.might_allow(starts, stops)[inside].tolist() == np.array(expected)[inside].tolist()
    assert 50 < sum(expected) < 550


def test_starts_by_token_lengths_are_those_by_the_librarys_offsets(chat, monkeypatch):
    rng = random.Random(0)
    records = [{"prompt": "".join(rng.choices([*AWKWARD, "<|im_end|>", "\ufffd"], k=80))} for _ in range(8)]
    texts = [record["prompt"] for record in records]
    base = load_tokenizer(chat)
    assert all(borders is not None for borders in TokenBytes(base).borders(texts, base.id_arrays(texts)))
    quick, _ = index_of(records, chat)
    monkeypatch.setattr(TokenBytes, "borders", lambda self, texts, encoded: [None] * len(texts))
    assert quick.starts.tolist() == index_of(records, chat)[0].starts.tolist()


def test_the_round_trip_check_catches_a_literal_that_decodes_otherwise(chat):
    base = load_tokenizer(chat)
    patch = patched(base, ["größe"], "p")
    check_round_trip(base, patch, ["die größe 中"])
    unguarded = JsonTokenizer("p", "", None, spec={**patch.spec, "decoder": base.spec["decoder"]})
    with pytest.raises(vocabsmith.VocabsmithError, match="would decode otherwise"):
        check_round_trip(base, unguarded, ["die größe 中"])


@pytest.mark.slow
def test_ids_that_no_text_encodes_to_are_counted_and_never_mined(chat):
    base = load_tokenizer(chat)
    letters = [base.backend.token_to_id(letter) for letter in "the" * 30]
    texts = [f"<|im_end|>{number} wub wub wub" for number in range(3)]
    records = [{"prompt": letters + ids} for ids in base.ids(texts)]
    traffic, result = index_of(records, chat, engine="sglang")
    assert [segment.text for segment in traffic.stretches()] == texts
    assert sum(segment.fresh.sum() for segment in traffic.stretches()) + len(letters) == result.arms[0].fresh_tokens
    options = {"tokenizer": chat, "holdout": 0, "min_conversations": 1, "budget": 2}
    mined = vocabsmith.mine(records, sample_bytes=50, **options)
    assert mined.training.sampled_from == 3 and mined.literals
    assert not any("th" in entry.literal for entry in mined.literals)
    assert vocabsmith.mine([{"prompt": letters}], **options).literals == ()

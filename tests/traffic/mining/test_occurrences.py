import random

import pytest

from vocabsmith.traffic.mining import occurrences


def agrees_with_bytes_count(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        literals = list({"".join(rng.choices("aab ü", k=rng.randint(1, 5))): 0 for _ in range(rng.randint(0, 30))})
        texts = [("".join(rng.choices("aaab ü", k=rng.randint(0, 200))).encode(), weight) for weight in (1, 3, 1)]
        expected = [sum(weight * text.count(literal.encode()) for text, weight in texts) for literal in literals]
        assert occurrences.count_occurrences(literals, texts) == expected, seed


@pytest.mark.parametrize("states", [5, 1000])
def test_each_literal_is_counted_as_if_it_were_alone(states, monkeypatch):
    monkeypatch.setattr(occurrences, "_TRIE_STATES", states)
    agrees_with_bytes_count(range(50))


@pytest.mark.slow
def test_the_kernel_stays_in_bounds(checked_kernels):
    agrees_with_bytes_count(range(50))

"""Against SGLang's own cache and its own loading of tokenizers, in process. No server is run."""

import random

import pytest
from real_engines import MODEL, ask_engine
from support import ROOT, hub_model, load
from token_traffic import hits, traffic

import vocabsmith
from vocabsmith.tokenizer.hub import fetch

TEXT = "Rows:  12345 and\n  678"


def random_case(seed):
    """A page size, a capacity, and requests that each fit in it, since SGLang refuses others before its cache."""
    rng = random.Random(seed)
    size, capacity = rng.choice([1, 1, 2, 4, 8]), rng.choice([16, 24, 40, 80, 400])
    return size, capacity, [request for request in traffic(rng) if len(request[1] + request[2]) <= capacity]


@pytest.mark.slow
def test_our_cache_and_our_word_on_the_tokenizer_are_sglangs():
    """This is one test because importing SGLang takes most of its time."""
    smol = fetch(hub_model(MODEL))
    cases = [case for case in map(random_case, range(500)) if case[2]]
    question = {"cases": cases, "folders": [str(smol)], "text": TEXT}
    answer = ask_engine(ROOT / "tests/engines/sglang_oracle.py", question, with_sglang=True)
    assert answer["core"] == "RustUnifiedTreeCore"  # Its default.

    for (size, capacity, requests), expected in zip(cases, answer["hits"], strict=True):
        assert hits(requests, "sglang", size, capacity) == expected, (size, capacity, requests)

    # The controls: the cases tell this cache from one that never evicts, a larger one, and a pool of blocks.
    def cases_missed(name, room):
        ours = [hits(requests, name, size, room(size, capacity)) for size, capacity, requests in cases]
        return sum(found != expected for found, expected in zip(ours, answer["hits"], strict=True))

    assert cases_missed("sglang", lambda size, capacity: None) > 100
    assert cases_missed("sglang", lambda size, capacity: capacity + size) > 30
    assert cases_missed("vllm", lambda size, capacity: capacity) > 100

    # SGLang puts back the digit splitter that `AutoTokenizer` drops, so only vLLM's users are warned.
    assert answer["ids"] == [load(smol).encode(TEXT).ids]
    for engine, warnings in (("sglang", 0), ("vllm", 1)):
        assert len(vocabsmith.replay([{"prompt": TEXT}], tokenizer=MODEL, engine=engine).warnings) == warnings

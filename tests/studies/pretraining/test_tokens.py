import numpy as np
import pytest
from support import prose

import vocabsmith
from vocabsmith.inputs.batch import Batch
from vocabsmith.studies.pretraining.settings import END, SPECIAL_TOKENS
from vocabsmith.studies.pretraining.tokens import TokenStream, open_tokenizer, write_tokens

LINES = [*prose(1500), "Text may spell </s> or <mask>."]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens")
    for size in (300, 900):
        vocabsmith.train(LINES, folder / f"t{size}", vocab_size=size, special_tokens=SPECIAL_TOKENS, report=False)
        encoded = [line.encode() for line in LINES]
        parts = {"a": [Batch.of(encoded[:500])], "b": [Batch.of(encoded[500:])]}
        write_tokens(folder / str(size), open_tokenizer(folder / f"t{size}"), parts)
    return folder


def documents(folder, size, ids):
    rows = np.split(ids, np.flatnonzero(np.equal(ids, END)) + 1)
    return open_tokenizer(folder / f"t{size}").decode_batch([row.tolist() for row in rows[:-1]])


def test_a_pass_holds_each_document_once_and_then_starts_over(folders):
    stream = TokenStream(folders / "900", 0)
    ids = [token for start in range(0, stream.length + 100, 37) for token in stream.read(start, 37)]
    read = documents(folders, 900, ids[: stream.length])
    assert read != LINES and sorted(read) == sorted(LINES)
    assert ids[stream.length :][:100] == ids[:100] != TokenStream(folders / "900", 1).read(0, 100)
    sizes = {"a": len("".join(LINES[:500]).encode()), "b": len("".join(LINES[500:]).encode())}
    assert stream.bytes_in(2 * stream.length) == {name: 2 * size for name, size in sizes.items()}


@pytest.mark.parametrize("share", [0.3, 0.9, 2.5])
def test_two_tokenizers_are_given_the_same_text(folders, share):
    small, large = TokenStream(folders / "300", 3), TokenStream(folders / "900", 3)
    tokens = int(share * large.length)
    seen = documents(folders, 900, large.read(0, tokens))
    beside = documents(folders, 300, small.read(0, small.tokens_beside(large, tokens)))
    assert abs(len(seen) - len(beside)) <= 2 and seen[: len(beside)] == beside[: len(seen)]
    assert sum(large.bytes_in(tokens).values()) == pytest.approx(len("".join(seen).encode()), abs=400)

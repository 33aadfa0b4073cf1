import random

import numpy as np
import pytest

from vocabsmith import VocabsmithError
from vocabsmith.common.spool import SpooledIds, SpooledTexts


@pytest.mark.parametrize("bytes_in_memory", [40, 1 << 20])
def test_a_spooled_list_is_a_list_whether_or_not_it_has_left_memory(bytes_in_memory, monkeypatch):
    monkeypatch.setattr("vocabsmith.common.spool._BYTES_IN_MEMORY", bytes_in_memory)
    rng = random.Random(0)
    texts, ids, expected = SpooledTexts(), SpooledIds(), []
    for _ in range(200):
        expected.append("".join(rng.choices("aé😀\ud800", k=rng.randrange(6))))
        texts.append(expected[-1])
        ids.append(np.array([ord(character) for character in expected[-1]]))
        index = rng.randrange(-len(expected), len(expected))  # Reading and writing take turns.
        assert texts[index] == expected[index] == "".join(map(chr, ids[index]))
    assert (list(texts), texts[3:50:7]) == (expected, expected[3:50:7])
    assert list(texts.lengths) == list(ids.lengths) == [len(text) for text in expected]
    with pytest.raises(IndexError):
        texts[200]


def test_a_full_disk_is_named_with_the_remedy(monkeypatch):
    monkeypatch.setattr("vocabsmith.common.spool._BYTES_IN_MEMORY", 40)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: open("/dev/full", "r+b"))  # noqa: SIM115
    with pytest.raises(VocabsmithError, match=r"No space left on device.* Point TMPDIR"):
        SpooledTexts(["a" * 30, "b" * 30])

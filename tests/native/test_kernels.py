import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vocabsmith.common.cache import cached
from vocabsmith.native import Kernel, inline
from vocabsmith.native.intrinsics import fold_multiply, load_word

STEP = 1


@inline
def stepped(value):
    return value + STEP


def calls_a_helper(value):
    return stepped(value)


@Kernel
def mixed(data, factor):
    return fold_multiply(load_word(data, 1), factor)


@given(st.binary(min_size=9, max_size=9), st.integers(-(2**63), 2**63 - 1))
def test_the_instructions_mean_what_their_python_says(data, factor):
    array = np.frombuffer(data, np.uint8)
    assert mixed(array, factor) == mixed.function(array, factor)


def test_a_changed_constant_in_a_helper_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCABSMITH_CACHE", str(tmp_path))
    assert Kernel(calls_a_helper)(1) == 2
    monkeypatch.setitem(globals(), "STEP", 5)
    monkeypatch.setattr("vocabsmith.native.compiler._jitted", {})
    assert Kernel(calls_a_helper)(1) == 6
    assert len(list(tmp_path.iterdir())) == 2


def test_a_strided_array_is_refused():
    with pytest.raises(TypeError, match="contiguous"):
        mixed(np.zeros(32, np.uint8)[::2], 1)


def test_the_cache_survives_damage_and_a_folder_that_cannot_be_made(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCABSMITH_CACHE", str(tmp_path))
    assert cached("x", "key", lambda: b"first") == cached("x", "key", lambda: b"second") == b"first"
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert cached("x", "key", lambda: b"third") == b"third"
    monkeypatch.setenv("VOCABSMITH_CACHE", str(path / "under-a-file"))
    assert cached("x", "key", lambda: b"fourth") == b"fourth"

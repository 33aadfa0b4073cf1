import pytest

from vocabsmith import VocabsmithError
from vocabsmith.inputs.encoding import read_text

TEXT = 'name = "Fähre नेपाल"\nnote = "one\u2028line\x85"\n'


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_small_file_is_the_same_text_however_it_was_saved(encoding, line_end, tmp_path):
    (tmp_path / "a.toml").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "a.toml") == TEXT


@pytest.mark.parametrize("data", ["Fähre".encode("cp1252"), "half \ud800 a pair".encode("utf-16", "surrogatepass")])
def test_a_small_file_that_cannot_be_decoded_is_refused(data, tmp_path):
    (tmp_path / "a.toml").write_bytes(data)
    with pytest.raises(VocabsmithError, match=r"a\.toml: is not UTF-8"):
        read_text(tmp_path / "a.toml")


def test_a_small_file_that_is_missing_is_named(tmp_path):
    with pytest.raises(VocabsmithError, match=r"a\.toml: No such file"):
        read_text(tmp_path / "a.toml")

"""A result's way to its tokenizer, checked against the folder that `output` gives."""

import copy
import dataclasses
import json
import pickle

import pytest
from support import CASES, files_of, load, prose

import vocabsmith
from vocabsmith import TrainResult, VocabsmithError
from vocabsmith.common.results import deserialize


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "options"),
    [
        (prose(), {"special_tokens": ["<s>"], "evals": {"other": prose(9, seed=1)}}),
        (prose(), {"keep_whole": "syllables", "vocab_size": 400, "report": False}),
        (CASES / "masked.fa", {"report": False}),
    ],
)
def test_a_result_gives_what_the_folder_holds(corpus, options, tmp_path):
    with_folder = vocabsmith.train(corpus, tmp_path / "written", **options)
    without = vocabsmith.train(corpus, **options)
    for name, result in (("with", with_folder), ("without", without)):
        result.save(tmp_path / name)
        assert files_of(tmp_path / name) == files_of(tmp_path / "written")
        assert result.tokenizer().to_str() == load(tmp_path / "written").to_str()
        assert result.tokenizer().get_vocab_size() == result.vocab_size


def test_a_resized_result_needs_its_source_no_longer(tmp_path):
    vocabsmith.train(prose(), tmp_path / "all", report=False)
    vocabsmith.resize(tmp_path / "all", tmp_path / "written", vocab_size=300, report=False)
    result = vocabsmith.resize(tmp_path / "all", vocab_size=300, report=False)
    (tmp_path / "all/merge_log.json").unlink()
    result.save(str(tmp_path / "saved"))
    assert files_of(tmp_path / "saved") == files_of(tmp_path / "written")
    assert result.tokenizer().to_str() == load(tmp_path / "written").to_str()


def test_a_change_to_one_tokenizer_reaches_no_other():
    result = vocabsmith.train(prose(), vocab_size=300, report=False)
    result.tokenizer().add_tokens(["something new"])
    assert result.tokenizer().get_vocab_size() == 300


def test_the_tokenizer_is_no_part_of_the_figures():
    result = vocabsmith.train(prose(), vocab_size=300, report=False)
    rebuilt = deserialize(TrainResult, json.loads(result.to_json()))
    assert list(result.to_dict()) == [field.name for field in dataclasses.fields(TrainResult)]
    assert (rebuilt, repr(rebuilt), rebuilt.to_json()) == (result, repr(result), result.to_json())


def test_a_result_keeps_its_tokenizer_through_a_pickle(tmp_path):
    result = vocabsmith.train(prose(), tmp_path / "written", special_tokens=["<s>"], report=False)
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        twin.save(tmp_path / "saved")
        assert twin == result
        assert files_of(tmp_path / "saved") == files_of(tmp_path / "written")


def test_a_result_from_json_says_where_its_tokenizer_is(tmp_path):
    rebuilt = deserialize(TrainResult, vocabsmith.train(prose(20), report=False).to_dict())
    with pytest.raises(VocabsmithError, match=r"has only figures.*tokenizer\.json"):
        rebuilt.tokenizer()
    with pytest.raises(VocabsmithError, match="has only figures"):
        rebuilt.save(tmp_path / "saved")
    assert list(tmp_path.iterdir()) == []


def test_save_spares_what_output_would_spare(tmp_path):
    result = vocabsmith.train(prose(20), report=False)
    vocabsmith.floor({"text": prose(20)}, tmp_path / "floor", report=False)
    with pytest.raises(VocabsmithError, match="holds the result of `floor`"):
        result.save(tmp_path / "floor")
    (tmp_path / "notes.txt").write_text("The user's own.")
    with pytest.raises(VocabsmithError, match=r"did not write.*Give `output`"):
        result.save(tmp_path)

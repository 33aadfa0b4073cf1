"""The awkward files in tests/cases."""

import pytest
from support import CASES, files_of, read

import vocabsmith
from vocabsmith import VocabsmithError

CLEAN = (CASES / "clean.txt").read_text("utf-8").splitlines()


@pytest.mark.parametrize(
    "name", ["bom-crlf.txt", "utf16.txt", "gzip-without-suffix.txt", "other-field.jsonl", "title-semicolons.csv"]
)
def test_the_same_documents_and_tokenizer(name, tmp_path):
    assert read(CASES / name)[0] == CLEAN
    clean = vocabsmith.train(CASES / "clean.txt", tmp_path / "clean.txt", report=False)
    other = vocabsmith.train(CASES / name, tmp_path / name, report=False)
    assert files_of(tmp_path / name)["tokenizer.json"] == files_of(tmp_path / "clean.txt")["tokenizer.json"]
    assert (other.documents, other.signature.id) == (4, clean.signature.id)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cp1252.txt", r"cp1252.txt, line 1: .*--encoding"),
        ("cut-short.jsonl", r"cut-short.jsonl, line 2: not valid JSON \(unterminated string\).*--skip-bad"),
        ("two-text-fields.jsonl", r"'question', 'answer'.*--field"),
        ("lfs-pointer.txt", "Git LFS pointer and not the data"),
    ],
)
def test_errors(name, message):
    with pytest.raises(VocabsmithError, match=message):
        read(CASES / name)


def test_the_remedies_work():
    assert read(CASES / "cp1252.txt", encoding="cp1252")[0] == [CLEAN[2]]
    documents, corpus = read(CASES / "cut-short.jsonl", skip_bad=True)
    assert (documents, corpus.account.ledger.skipped) == (["whole"], 1)
    assert "1 bad record skipped" in corpus.warnings()[0]
    assert read(CASES / "two-text-fields.jsonl", fields=("Answer",))[0] == [CLEAN[3]]
    assert read(CASES / "two-text-fields.jsonl", fields=("question", "answer"))[0] == [CLEAN[0], CLEAN[3]]


def test_separators_are_kept():
    assert read(CASES / "separators.jsonl")[0] == ["one\u2028two\x85three\ffour\0five"]


def test_half_a_character():
    documents, corpus = read(CASES / "surrogate.jsonl")
    assert documents == ["whole", "half an emoji \ufffd here"]
    (warning,) = corpus.warnings()
    assert warning.startswith("1 half character replaced")
    assert "line 2" in warning


def test_sequences():
    assert read(CASES / "masked.fa")[0] == ["ACGTacgtACGTNNNNNNACGTRYAC", "ttttacgt"]
    assert read(CASES / "named.smi")[0] == ["CCCl", "c1cc[nH]c1", "F/C=C\\F"]

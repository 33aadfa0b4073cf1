import pytest
from support import files_of, load, prose, shared, token_counts

import vocabsmith
from vocabsmith import VocabsmithError

TARGET = [" ".join(word for word in line.split() if "\u0900" < word[0] < "\u0980") for line in prose(2500)]
BASE = [" ".join(word for word in line.split() if word.isascii()) for line in prose(6000)]
EVALS = {"base": [line for line in BASE[-200:] if line], "target": [line for line in TARGET[-200:] if line]}


def test_the_pair_differs_only_in_word_class_and_is_measured_as_written(tmp_path):
    result = vocabsmith.study_pair(
        TARGET, tmp_path / "out", base=BASE, evals=EVALS, share=0.3, vocab_size=600, report=False
    )
    (mix,) = result.mixes
    assert mix.target_bytes / (mix.target_bytes + mix.base_bytes) == pytest.approx(0.3, abs=0.003)
    assert result.target == "target"
    for row in result.rows:
        lines = EVALS[row.text]
        assert row.fertility == token_counts(load(tmp_path / "out" / row.arm), lines).total() / len(
            " ".join(lines).split()
        )
    control, treatment = (files_of(tmp_path / "out" / arm)["tiktoken.json"] for arm in ("control", "treatment"))
    assert treatment.replace(rb"[\\p{L}\\p{M}]", rb"\\p{L}") == control


def test_each_mix_of_a_sweep_equals_the_pair_at_that_share():
    options = {"base": BASE, "evals": EVALS, "vocab_size": 600, "total_bytes": 60_000}
    sweep = vocabsmith.study_mixture(TARGET, shares=[0.8, 0.2, 0.5], **options)
    for share in (0.2, 0.5, 0.8):
        assert vocabsmith.study_pair(TARGET, share=share, **options).rows == tuple(
            row for row in sweep.rows if row.share == share
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"share": 50}, "^share cannot be 50"), ({"total_bytes": 10**9}, "give up to"), ({"evals": []}, "no text")],
)
def test_impossible_designs(options, message):
    with pytest.raises(VocabsmithError, match=message):
        vocabsmith.study_pair(TARGET, **{"base": BASE, "evals": EVALS, **options})


@pytest.mark.slow
def test_nepali():
    options = {"base": shared("text/eng.txt.xz"), "evals": shared("flores/npi_Deva.txt")}
    control, treatment = vocabsmith.study_pair(shared("text/npi.txt.xz"), **options).rows
    assert control.above_floor < 0.04
    assert (control.fertility, treatment.fertility) == pytest.approx((4.73, 1.60), abs=0.03)
    control, treatment = vocabsmith.study_mixture(shared("text/npi.txt.xz"), vocab_size=16_000, **options).spreads
    assert control.spread < 0.05 < 0.4 < treatment.spread

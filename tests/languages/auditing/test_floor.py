import pytest
from support import ROOT, shared

import vocabsmith

WORDS = {
    "npi": (4.67, 1.14),
    "hin": (3.30, 1.12),
    "ben": (4.65, 1.15),
    "tam": (6.76, 1.19),
    "mal": (7.34, 1.26),
    "eng": (1.15, 1.15),
}
SHATTER = {"tha": 9.02, "mya": 7.58, "lao": 5.95, "bod": 1.47, "arb": 1.08}
UNAFFECTED = ["amh", "deu", "eng", "fin", "fra", "heb", "jpn", "kor", "rus", "spa", "tur", "ukr", "vie", "zho"]


@pytest.mark.slow
def test_flores_gives_the_papers_figures():
    texts = {text.name[:3]: text for text in vocabsmith.floor(shared("flores")).texts}
    assert len(texts) == 33
    assert {name: (round(texts[name].letters_only, 2), round(texts[name].mark_aware, 2)) for name in WORDS} == WORDS
    assert {name: round(texts[name].shatter, 2) for name in SHATTER} == SHATTER
    assert {round(texts[name].shatter, 2) for name in UNAFFECTED} == {1}
    assert min(text.shatter for name, text in texts.items() if name not in (*UNAFFECTED, "arb")) > 1.4
    assert {name for name, text in texts.items() if text.per == "100_chars"} == {
        "tha",
        "mya",
        "lao",
        "bod",
        "khm",
        "jpn",
        "zho",
    }


@pytest.mark.parametrize("name", ["arb", "heb"])
def test_vowel_points_shatter_and_bare_letters_do_not(name):
    (text,) = vocabsmith.floor(ROOT / f"examples/languages/{name}.txt").texts
    assert text.shatter > 4
    assert text.stripped.shatter == 1


def test_a_worked_example():
    nepali, thai = vocabsmith.floor({"npi": ["नेपाली नेपाली"], "tha": ["สวัสดี"]}).texts
    assert (nepali.letters_only, nepali.mark_aware, nepali.shatter, nepali.script) == (6, 1, 6, "Devanagari")
    assert (thai.per, thai.letters_only) == ("100_chars", pytest.approx(100 * 4 / 6))
    assert nepali.shatter_interval is None


def test_nfc_is_the_default():
    texts = {"vie": ["Vie\u0323\u0302t"]}
    assert vocabsmith.floor(texts).texts[0].shatter == 1
    assert vocabsmith.floor(texts, normalize="none").texts[0].shatter == 3


def test_texts_without_words_or_letters():
    marks, spaces = vocabsmith.floor({"marks": ["\u0301"], "spaces": ["\u3000"]}).texts
    assert (marks.stripped, spaces.per, spaces.script) == (None, "100_chars", None)

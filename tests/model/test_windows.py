"""The windows that `adapt` plans."""

import numpy as np
import pytest
from hand_in_traffic import BANNER, COMMAND, RECORDS
from hypothesis import given
from hypothesis import strategies as st
from support import AGENT
from tiny import make_model

import vocabsmith
from vocabsmith.model.adapting.options import AdaptOptions
from vocabsmith.model.adapting.plan import make_plan
from vocabsmith.model.adapting.windows import ReadBack, length_of, read_back, snippet_around
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.data import read_data
from vocabsmith.model.seen import Seen
from vocabsmith.model.windows import Aligned
from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.tokenizer.patch_record import Patch

LITERAL = "0123456789"


@pytest.fixture(scope="module")
def digits(chat):
    base = load_tokenizer(chat)
    return Patch.open(base, patched(base, [LITERAL], "patched"))


@given(before=st.text("xy\n", max_size=9), after=st.text("xy\n", max_size=9), seed=st.integers(0, 999))
def test_a_copy_asks_for_the_end_of_the_literal_and_nothing_else(digits, before, after, seed):
    random = np.random.default_rng(seed)
    text = Aligned.of(before + LITERAL + after, digits)
    span = text.character_borders.tolist().index(len(before))
    window = read_back([snippet_around(text, span, random)], [np.array([7])], random)
    asked = digits.base.text_of(window.copy[window.asked].tolist())
    assert asked and LITERAL.endswith(asked) and window.asked[-1] == len(window.copy) - 1
    assert window.asked[0] > 1  # The cue and a hint come first.
    assert digits.ids[0] in window.shown and digits.ids[0] not in window.copy


def plan_of(model, patch, on=AGENT, **keywords):
    base = Checkpoint.of(model)
    options = AdaptOptions(model, "", patch=patch, on=on, **keywords)
    (passages,) = read_data(on, options, base, Seen())
    return make_plan([passages], Patch.open(base.tokenizer, load_tokenizer(patch)), base, options)


def test_a_plan_has_each_kind_of_window_in_its_share(model, patch):
    plan = plan_of(model, patch, steps=50, window=32, prompt_window=256, readback_share=0.2)
    stretches = [len(window.base_ids) for window in plan.windows if not isinstance(window, ReadBack)]
    assert len(stretches) == 240 and plan.times_read_back.sum() == 60
    assert 0.15 < sum(tokens for tokens in stretches if tokens > 64) / sum(stretches) < 0.3


def test_a_literal_whose_text_is_needed_is_read_back_most(tmp_path, model):
    vocabsmith.mine(RECORDS, tmp_path / "patch", tokenizer=model, literals=[COMMAND, BANNER], report=False)
    command, banner = plan_of(model, tmp_path / "patch", on=RECORDS, steps=100).times_read_back[500:]
    assert command > 16 * banner > 0


def test_no_window_is_longer_than_the_model_reads(tmp_path, chat, patch):
    plan = plan_of(make_model(tmp_path / "short", chat, max_position_embeddings=40), patch, steps=30)
    assert 30 < max(map(length_of, plan.windows)) < 40

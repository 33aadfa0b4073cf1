"""`mine --add-to` goes on from an earlier patch, and `replay` shows by day when that is due."""

import pytest
from support import AGENT, SPARE_NOTHING, read_records

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.report.terminal import print_result
from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.tokenizer.patch_record import Patch, read_origin

RECORDS = read_records(AGENT)
OLD, NEW = "wub wob wubwob wub", "hig hag highag hig"
MARCH_2 = 1_772_409_600


@pytest.fixture(scope="module")
def first(chat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first") / "first"
    return folder, vocabsmith.mine(RECORDS[:14], folder, tokenizer=chat, budget=3, protect="rootdir", report=False)


@pytest.mark.parametrize("selector", ["exact", "uniform"])
def test_the_earlier_ids_split_and_protected_texts_are_kept(selector, first, chat, tmp_path, capsys):
    folder, earlier = first
    options = {"tokenizer": chat, "add_to": folder, "budget": 4, "selector": selector, "report": False}
    result = vocabsmith.mine(RECORDS, tmp_path / "second", **options)
    assert [(entry.id, entry.literal) for entry in result.literals[:3]] == [
        (one.id, one.literal) for one in earlier.literals
    ]
    assert (result.kept, [entry.id for entry in result.literals]) == (3, list(range(500, 507)))
    assert set(result.split.held_out) > set(earlier.split.held_out) and len(result.split.held_out) == 3 + 2
    assert set(result.split.mined) > set(earlier.split.mined)

    base, before, after = map(load_tokenizer, (chat, folder, tmp_path / "second"))
    assert read_origin(after).protected == ("rootdir",)
    assert (Patch.open(base, after).ids, Patch.open(before, after).ids) == ([*range(500, 507)], [*range(503, 507)])

    held_out = RECORDS[11:14] + RECORDS[22:]
    again = vocabsmith.replay(held_out, tokenizer=chat, patches=[tmp_path / "second", folder])
    assert [arm.fresh_tokens for arm in result.arms] == [arm.fresh_tokens for arm in again.arms]
    assert result.arms[1].fresh_tokens < result.arms[2].fresh_tokens < result.arms[0].fresh_tokens
    assert sum(group.replaced for group in result.origins) == sum(use.replaced for use in again.arms[1].literals)
    print_result(result)
    assert "Its first 3 are those of first" in capsys.readouterr().out


def test_exact_spends_nothing_on_text_that_the_earlier_patch_covers(chat, tmp_path):
    records = [{"prompt": f"{n}{OLD}{n}{OLD}{n}{NEW}{n}"} for n in range(10)]
    options = {"tokenizer": chat, "holdout": 0, "budget": 1, "report": False, **SPARE_NOTHING}
    vocabsmith.mine(records, tmp_path / "old", **options)
    assert [entry.literal for entry in vocabsmith.mine(records, add_to=tmp_path / "old", **options).literals] == [
        OLD,
        NEW,
    ]


def test_a_patch_in_the_wrong_place_is_pointed_out(first, chat):
    folder, _ = first
    with pytest.raises(VocabsmithError, match="has no token that first lacks"):
        vocabsmith.mine(RECORDS, tokenizer=folder, add_to=folder)
    with pytest.raises(VocabsmithError, match="holds out all of this traffic"):
        vocabsmith.mine(RECORDS[11:14], tokenizer=chat, add_to=folder)
    assert any(
        "is itself a patch" in warning for warning in vocabsmith.mine(RECORDS, tokenizer=folder, budget=1).warnings
    )


@pytest.fixture(scope="module")
def old_patch(chat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("old") / "old"
    vocabsmith.mine(RECORDS[:2], folder, tokenizer=chat, literals=[OLD], report=False)
    return folder


def daily_log(texts, *, start=MARCH_2):
    """Return six prompts a day, which share no prefix."""
    return [
        {"prompt": f"{chr(0x100 + 6 * day + n)}{'x' * n} {text}", "timestamp": start + 86_400 * day + 3_600 * n}
        for day, text in enumerate(texts)
        for n in range(6)
    ]


@pytest.mark.parametrize(("last", "has_drifted"), [(NEW, True), (OLD, False)])
def test_each_day_saves_what_it_would_alone_and_drift_gets_a_warning(last, has_drifted, chat, old_patch):
    log = daily_log([OLD, OLD, OLD, last])
    result = vocabsmith.replay(log, tokenizer=chat, patches=old_patch)
    assert [(day.date, day.requests) for day in result.days] == [(f"2026-03-0{day}", 6) for day in (2, 3, 4, 5)]
    for number in (0, 3):
        base, patch = vocabsmith.replay(log[6 * number : 6 * number + 6], tokenizer=chat, patches=old_patch).arms
        assert (result.days[number].fresh_tokens, *result.days[number].patch_savings) == (
            base.fresh_tokens,
            patch.fresh_saving,
        )
    assert any("from 2026-03-05 on" in warning for warning in result.warnings) == has_drifted


def test_only_dates_make_days(chat, old_patch, capsys):
    since_the_start = daily_log([OLD, OLD, NEW], start=0)
    untimed = [{"prompt": record["prompt"]} for record in since_the_start]
    for log in (since_the_start, untimed):
        result = vocabsmith.replay(log, tokenizer=chat, patches=old_patch)
        assert result.days == () and not any("drifted" in warning for warning in result.warnings)
    print_result(vocabsmith.replay(daily_log([OLD, OLD]) + untimed[-2:], tokenizer=chat, patches=old_patch))
    assert "leave out 2 requests without a date" in capsys.readouterr().out


@pytest.mark.slow
def test_a_model_that_was_adapted_to_the_earlier_patch_learns_only_the_new_rows(model, patch, adapted, tmp_path):
    from safetensors.numpy import load_file

    vocabsmith.mine(AGENT, tmp_path / "more", tokenizer=model, add_to=patch, budget=2, report=False)
    vocabsmith.adapt(adapted, tmp_path / "twice", patch=tmp_path / "more", on=AGENT, steps=2, report=False)
    once, twice = (
        load_file(folder / "model.safetensors")["model.embed_tokens.weight"] for folder in (adapted, tmp_path / "twice")
    )
    assert len(twice) >= 514 and (once[:512] == twice[:512]).all()


@pytest.mark.slow
def test_the_page_has_every_day_and_the_terminal_the_last_seven(chat, old_patch, tmp_path, capsys):
    print_result(
        vocabsmith.replay(daily_log([OLD] * 7 + [NEW] * 3), tmp_path / "out", tokenizer=chat, patches=old_patch)
    )
    terminal, page = capsys.readouterr().out, (tmp_path / "out/report.html").read_text()
    assert ["2026-03-04" in terminal, "2026-03-05" in terminal, "2026-03-03" in page] == [False, True, True]
    assert "Fresh tokens saved on each day" in page

"""Past a size, `mine` works from a sample, and still counts on all that is held out."""

import pytest
from support import AGENT, read_records

import vocabsmith
from vocabsmith.report.terminal import print_result
from vocabsmith.tokenizer.loading import load_tokenizer
from vocabsmith.tokenizer.patch_record import PatchOrigin, Split, read_origin

RECORDS = read_records(AGENT)


@pytest.mark.slow
def test_a_sample_gives_the_patch_of_just_its_conversations_and_says_so(chat, tmp_path, capsys):
    options = {"tokenizer": chat, "budget": 4, "report": False}
    sampled = vocabsmith.mine(AGENT, tmp_path / "out", sample_bytes="12kB", **options)
    whole = vocabsmith.mine(AGENT, **options)
    split = sampled.split
    assert (whole.training.sampled_from, whole.split.not_drawn) == (None, ())
    assert 5 <= len(split.mined) == sampled.training.conversations < sampled.training.sampled_from == 19
    assert sorted(split.mined + split.not_drawn) == sorted(whole.split.mined)
    assert (split.held_out, sampled.arms[0]) == (whole.split.held_out, whole.arms[0])
    assert read_origin(load_tokenizer(tmp_path / "out")).split == split
    assert ("sample_bytes" in sampled.signature.settings, "sample_bytes" in whole.signature.settings) == (True, False)
    assert any("chosen on a sample" in warning for warning in sampled.warnings)
    replayed = vocabsmith.replay(RECORDS[19:], tokenizer=chat, patches=tmp_path / "out")
    assert replayed.arms[1].fresh_saving == sampled.arms[1].fresh_saving
    assert replayed.arms[1].saving_with_cached_outputs == sampled.arms[1].saving_with_cached_outputs
    assert not any("not held out" in warning for warning in replayed.warnings)
    print_result(sampled)
    assert f"a sample of {len(split.mined)} out of 19" in " ".join(capsys.readouterr().out.split())

    alone = vocabsmith.mine([RECORDS[whole.split.mined.index(digest)] for digest in split.mined], holdout=0, **options)
    assert (alone.literals, alone.training.saving) == (sampled.literals, sampled.training.saving)


def drawn_tasks(records, chat, **options):
    """Return the task of each conversation that is drawn, and the bytes of distinct text that a selector gets."""
    sizes = []

    def measure(traffic, budget):
        sizes.append(sum(len(segment.text.encode()) for segment in traffic.stretches()))
        return []

    options = {"tokenizer": chat, "selector": measure, "holdout": 0, "split_by": "task", **options}
    sampled = vocabsmith.mine(records, **options)
    assert sampled.conversations == len(records)  # With nothing held out, it counts on all.
    digests = vocabsmith.mine(records, **{**options, "sample_bytes": "1GB"}).split.mined
    return sorted(records[digests.index(digest)]["task"] for digest in sampled.split.mined), sizes[0]


@pytest.mark.slow
def test_the_draw_is_seeded_and_takes_whole_groups_where_enough_fit(chat):
    def records(tasks):
        return [{"task": number % tasks, "prompt": f"{number:03} " + "x" * 96} for number in range(120)]

    tasks, size = drawn_tasks(records(60), chat, sample_bytes=5_100)
    assert (size, len(tasks), len(set(tasks))) == (5_000, 50, 25)
    assert drawn_tasks(records(60)[::-1], chat, sample_bytes=5_100)[0] == tasks
    assert drawn_tasks(records(60), chat, sample_bytes=5_100, seed=1)[0] != tasks
    assert drawn_tasks(records(3), chat, sample_bytes=600) == ([0, 0, 1, 1, 2, 2], 600)
    assert len(set(drawn_tasks(records(60), chat, sample_bytes=1, min_conversations=7)[0])) == 7


def test_a_patch_of_a_patch_lists_each_conversation_once():
    earlier = PatchOrigin(split=Split("time", 0.2, mined=("a",), held_out=("d",), not_drawn=("b", "c")))
    later = PatchOrigin(split=Split("time", 0.2, mined=("b",), held_out=("e",), not_drawn=("a", "c", "d")))
    assert later.on_top_of(earlier).split == Split("time", 0.2, ("a", "b"), ("d", "e"), not_drawn=("c",))

"""`gate` warns whenever it judges on text that `mine`, `extend` or `adapt` used, whatever shape that now has."""

import gzip
import json
import shutil

import pytest
from support import AGENT, FEW_REPLIES, prose, read_records, write_lines

import vocabsmith
from vocabsmith.model.overlap import earlier_prompt_digests
from vocabsmith.traffic.logs.options import TraceOptions
from vocabsmith.traffic.logs.reader import read_trace

LINES = prose(120)
OTHER_LINES = prose(40, seed=1)
ADAPTING = "used in adapting"
EXTENDING = "were learned from"
COPIES = "longer or shorter copies"


def adapt(model, output, patch, on, **options):
    vocabsmith.adapt(model, output, patch=patch, on=on, **{"steps": 3, "report": False, **options})
    return output


def leaks(model, adapted, on, **options):
    """Return the gate's warnings that its texts are not held out, as one string."""
    result = vocabsmith.gate(model, adapted, on=on, **{"windows": 60, "window": 16, **FEW_REPLIES, **options})
    return " ".join(warning for warning in result.warnings if "held out" in warning or "flatter" in warning)


def compressed(path):
    copy = path.with_name(f"{path.name}.gz")
    copy.write_bytes(gzip.compress(path.read_bytes()))
    return copy


def as_the_first_release_wrote_it(folder):
    (folder / "patch.json").unlink()
    if (folder / "seen.json").exists():
        seen = json.loads((folder / "seen.json").read_text())
        keys = ("format_version", "mined", "training", "trained", "held_out", "corpora")
        (folder / "seen.json").write_text(json.dumps({key: seen[key] for key in keys}))


def first_turns(records):
    """Return the records as a log held them when each conversation had had one reply."""
    return [{**record, "messages": record["messages"][:3]} for record in records]


@pytest.mark.slow
def test_a_file_that_was_one_document_is_known_by_its_lines(tmp_path, model, patch):
    adapted = adapt(model, tmp_path / "out", patch, write_lines(tmp_path / "train.md", LINES))
    windows_copy = tmp_path / "crlf.txt"
    windows_copy.write_bytes("\r\n".join(LINES).encode())
    assert ADAPTING in leaks(model, adapted, windows_copy)
    assert ADAPTING in leaks(model, adapted, [line.strip() for line in LINES[1:]])
    assert ADAPTING in leaks(model, adapted, OTHER_LINES, external={"part": LINES[:60]})
    assert not leaks(model, adapted, OTHER_LINES)


@pytest.mark.parametrize("is_old", [False, True])
def test_lines_are_known_inside_one_document(is_old, tmp_path, model, patch):
    adapted = adapt(model, tmp_path / "out", patch, write_lines(tmp_path / "train.txt", LINES))
    if is_old:
        as_the_first_release_wrote_it(adapted)
    assert ADAPTING in leaks(model, adapted, write_lines(tmp_path / "copy.md", ["# Title", *LINES]), windows=2)


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [False, True])
def test_a_copy_of_a_file_that_was_one_document_is_known(is_old, tmp_path, model, patch):
    words = " ".join(LINES).split()[:300]  # Too short to be known as lines.
    path = write_lines(tmp_path / "train.ne", words)
    adapted = adapt(model, tmp_path / "out", patch, path, unit="file")
    if is_old:
        as_the_first_release_wrote_it(adapted)
    other = write_lines(tmp_path / "dev.txt", OTHER_LINES)
    assert ADAPTING in leaks(model, adapted, [compressed(path), other])
    assert ADAPTING in leaks(model, adapted, [shutil.copy(path, tmp_path / "copy.txt"), other])
    assert ADAPTING in leaks(model, adapted, iter(words), windows=2)
    assert "one document a file when" in leaks(model, adapted, [path, other], unit="line", windows=2)


@pytest.mark.slow
def test_a_file_is_known_among_others_and_in_a_compressed_copy(tmp_path, model, patch):
    (tmp_path / "data").mkdir()
    path = write_lines(tmp_path / "data/train.ne", LINES)
    adapted = adapt(model, tmp_path / "out", patch, path)
    assert not leaks(model, adapted, compressed(write_lines(tmp_path / "copy.ne", LINES)))
    write_lines(tmp_path / "data/dev.ne", OTHER_LINES)
    assert ADAPTING in leaks(model, adapted, tmp_path / "data")
    assert ADAPTING in leaks(model, adapted, tmp_path / "data/*.ne")


@pytest.mark.slow
def test_a_sample_of_a_large_corpus_is_the_same_for_both(tmp_path, model, patch, monkeypatch):
    monkeypatch.setattr("vocabsmith.model.passages.KEPT_BYTES", 6000)
    path = write_lines(tmp_path / "train.txt", LINES)
    adapted = adapt(model, tmp_path / "out", patch, path, steps=10)
    assert not leaks(model, adapted, path)
    assert ADAPTING in leaks(model, adapted, LINES[::-1])


@pytest.mark.slow
def test_boilerplate_is_no_leak(tmp_path, model, patch):
    documents = [f"Licensed under the same terms as ever.\n{line}" for line in LINES[:20]]
    adapted = adapt(model, tmp_path / "out", patch, documents)
    assert not leaks(model, adapted, documents)
    assert not leaks(model, adapted, [f"Licensed under the same terms as ever.\n{line}" for line in OTHER_LINES])


@pytest.mark.slow
def test_what_one_set_holds_out_another_may_train_on(tmp_path, model, patch):
    path = write_lines(tmp_path / "train.txt", LINES)
    adapted = adapt(model, tmp_path / "out", patch, path, external=write_lines(tmp_path / "end.md", LINES[-20:]))
    assert ADAPTING in leaks(model, adapted, path)


@pytest.mark.slow
def test_a_second_adaptation_cannot_hold_out_what_the_first_trained_on(tmp_path, model, patch):
    path = write_lines(tmp_path / "train.ne", LINES)
    once = adapt(model, tmp_path / "once", patch, path, unit="file")
    vocabsmith.mine(AGENT, tmp_path / "more", tokenizer=once, literals=["qz xj"], report=False)
    twice = adapt(once, tmp_path / "twice", tmp_path / "more", path, unit="line")
    assert ADAPTING in leaks(model, twice, path)


def test_a_mined_log_that_was_adapted_on_as_text_is_not_held_out(tmp_path, model, patch):
    adapted = adapt(model, tmp_path / "out", patch, AGENT, format="text", unit="line")
    assert "read in two formats" in leaks(model, adapted, AGENT, windows=2)


@pytest.mark.slow
def test_the_messages_of_a_log_are_known_as_plain_text(tmp_path, model, patch):
    records = [
        {"messages": [{"role": "user", "content": line}, {"role": "assistant", "content": "Yes."}]} for line in LINES
    ]
    assert ADAPTING in leaks(model, adapt(model, tmp_path / "out", patch, records), LINES)


@pytest.mark.slow
def test_a_conversation_is_known_after_it_has_gone_on(tmp_path, model):
    records = read_records(AGENT)
    vocabsmith.mine(first_turns(records), tmp_path / "patch", tokenizer=model, budget=4, holdout=0, report=False)
    as_the_first_release_wrote_it(tmp_path / "patch")
    adapted = adapt(model, tmp_path / "out", tmp_path / "patch", AGENT, steps=0)
    assert f"5 of the 5 texts judged in agent are {COPIES}" in leaks(model, adapted, AGENT)


@pytest.mark.slow
def test_the_start_of_a_conversation_is_known(model, adapted):
    assert COPIES in leaks(model, adapted, first_turns(read_records(AGENT)[:3]))
    assert not leaks(model, adapted, AGENT)


def test_earlier_prompts_have_the_digests_of_shorter_logs():
    record = {**read_records(AGENT)[0], "tools": [{"type": "function", "function": {"name": "नेपाल"}}]}
    replies = [number for number, message in enumerate(record["messages"]) if message["role"] == "assistant"]
    logs = [[{**record, "messages": record["messages"][: reply + 1]}] for reply in replies]
    conversations = [read_trace(log, TraceOptions()).conversations[0] for log in logs]
    assert len(conversations) > 1
    assert earlier_prompt_digests(conversations[-1]) == [conversation.digest for conversation in conversations[:-1]]


def test_a_text_that_only_a_later_measure_draws_is_warned_of(tmp_path, model, patch):
    """One-token texts have no continuation, so that check must go on to the trained text, which `whole` need not."""
    adapted = adapt(model, tmp_path / "out", patch, [LINES[0]])
    for seed in range(3):
        assert ADAPTING in leaks(model, adapted, ["a", "b", LINES[0], "c"], windows=1, seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("name", ["train.ne", "train.txt"])
def test_the_corpus_of_extend_is_known_in_any_company(name, is_old, tmp_path, model):
    path = write_lines(tmp_path / name, LINES)
    vocabsmith.extend(path, tmp_path / "patch", tokenizer=model, add=5, report=False)
    if is_old:
        as_the_first_release_wrote_it(tmp_path / "patch")
    adapted = adapt(model, tmp_path / "out", tmp_path / "patch", AGENT, steps=0)
    other = write_lines(tmp_path / "dev.txt", OTHER_LINES)
    for data in ([path, other], [compressed(path), other], shutil.copy(path, tmp_path / "copy.md"), iter(LINES)):
        assert EXTENDING in leaks(model, adapted, data, windows=2)
    assert not leaks(model, adapted, other, windows=2)


def test_a_compressed_copy_of_one_of_the_files_of_extend_is_known(tmp_path, model):
    paths = [write_lines(tmp_path / "a.txt", LINES), write_lines(tmp_path / "b.txt", OTHER_LINES)]
    vocabsmith.extend(paths, tmp_path / "patch", tokenizer=model, add=5, report=False)
    adapted = adapt(model, tmp_path / "out", tmp_path / "patch", AGENT, steps=0)
    assert EXTENDING in leaks(model, adapted, compressed(paths[1]), windows=2)


def test_a_patch_that_has_lost_its_record_is_named(tmp_path, model, patch):
    (tmp_path / "bare").mkdir()
    shutil.copy(patch / "tokenizer.json", tmp_path / "bare")
    adapted = adapt(model, tmp_path / "out", tmp_path / "bare", AGENT, steps=0)
    assert "does not say what it was made from" in leaks(model, adapted, AGENT, windows=2)

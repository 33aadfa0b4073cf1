"""`adapt --drop`, after a gate on a model that copies by script."""

import json

import pytest
import torch
from copier import use_copiers
from hand_in_traffic import BANNER, COMMAND, EARLY, HELD_OUT, RECORDS, blind_to
from support import cli, load
from tiny import make_model, network

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.model.checkpoint import Checkpoint

QUICK_GATE = {"on": RECORDS, "windows": HELD_OUT, "generations": 0}


def adapted_to(folder, base, literals, **options):
    holdout = HELD_OUT / len(RECORDS)
    vocabsmith.mine(RECORDS, folder / "patch", tokenizer=base, literals=literals, holdout=holdout, report=False)
    vocabsmith.adapt(base, folder / "adapted", patch=folder / "patch", on=RECORDS, steps=1, report=False, **options)
    return folder / "adapted"


def gate(monkeypatch, base, adapted, output=None):
    with monkeypatch.context() as patching:
        use_copiers(patching, base, adapted, reads=blind_to(COMMAND, BANNER))
        return vocabsmith.gate(base, adapted, output, report=False, **QUICK_GATE)


@pytest.fixture(scope="module")
def failed(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("failed")
    adapted = adapted_to(folder, model, [COMMAND, BANNER, EARLY])
    assert gate(pytest.MonkeyPatch(), model, adapted, folder / "gate").verdict == "fail"
    return adapted, folder / "gate"


def test_what_is_left_keeps_its_rows_passes_and_saves_what_replay_says(tmp_path, monkeypatch, model, failed):
    adapted, findings = failed
    result = vocabsmith.adapt(model, tmp_path / "out", patch=adapted, drop=findings, on=RECORDS)
    assert [(literal.text, literal.reason) for literal in result.dropped.literals] == [
        (COMMAND, "stands in instructions, and is misquoted in 12 of 12 replies")
    ]
    assert [load(tmp_path / "out").token_to_id(text) for text in (COMMAND, BANNER, EARLY)] == [None, 500, 501]
    assert Checkpoint.of(tmp_path / "out").suppressed_ids == {500, 501}
    before, after = network(adapted).state_dict(), network(tmp_path / "out").state_dict()
    for name, tensor in before.items():
        assert torch.equal(after[name], tensor[[*range(500), 501, 502]] if len(tensor) == 503 else tensor)

    judged = gate(monkeypatch, model, tmp_path / "out")
    assert judged.verdict == "pass" and judged.checks[0].texts == result.dropped.conversations == HELD_OUT
    patches = [adapted, tmp_path / "out"]
    arms = vocabsmith.replay(RECORDS[-HELD_OUT:], tokenizer=model, patches=patches, cache_outputs=True).arms
    assert [arm.fresh_saving for arm in arms[1:]] == [result.dropped.saving_before, result.dropped.saving]
    assert "What is left" in (tmp_path / "out/report.html").read_text()


def test_a_spare_row_that_is_freed_cannot_be_written(tmp_path, monkeypatch, chat):
    base = make_model(tmp_path / "base", chat, spare=4)
    adapted = adapted_to(tmp_path, base, [BANNER, COMMAND], write_new_tokens=True)
    gate(monkeypatch, base, adapted, tmp_path / "gate")
    result = vocabsmith.adapt(base, tmp_path / "out", patch=adapted, drop=tmp_path / "gate", on=RECORDS, report=False)
    before, after = network(adapted).lm_head.weight, network(tmp_path / "out").lm_head.weight
    assert result.vocab_size == 504 and result.tied and result.rows[0].written
    assert torch.equal(after[500], before[500]) and torch.allclose(after[501], before.mean(0))


def test_a_drop_that_makes_no_sense_is_refused(tmp_path, monkeypatch, model, adapted, failed):
    ours, findings = failed
    only_the_command = adapted_to(tmp_path, model, [COMMAND])
    gate(monkeypatch, model, only_the_command, tmp_path / "all")
    vocabsmith.gate(model, model, tmp_path / "clean", on=RECORDS, windows=1, conversations=1, generations=0)
    cases = {
        "is the gate of other models": {"patch": adapted},
        "holds no result of `gate`": {"drop": ours},
        "nothing is trained. Leave out `steps`": {"steps": 5},
        "none of its literals passed": {"patch": only_the_command, "drop": tmp_path / "all"},
        "nothing to drop": {"patch": model, "drop": tmp_path / "clean"},
    }
    for message, options in cases.items():
        with pytest.raises(VocabsmithError, match=message):
            vocabsmith.adapt(model, tmp_path / "out", **{"patch": ours, "drop": findings, "on": RECORDS, **options})
    with pytest.raises(VocabsmithError, match="holds the model itself"):
        vocabsmith.adapt(model, ours, patch=ours, drop=findings, on=RECORDS)


@pytest.mark.slow
def test_the_command_that_the_gate_advises_works(tmp_path, model, failed):
    adapted, findings = failed
    log = tmp_path / "log.jsonl"
    log.write_text("".join(json.dumps(record) + "\n" for record in RECORDS))
    status, out, _ = cli("adapt", model, "--patch", adapted, "--drop", findings, "--on", log, "-o", tmp_path / "out")
    assert status == 0 and "1 literal of adapted did not pass" in out and f"{HELD_OUT} held-out conversations" in out

"""`adapt --drop`, after a gate on a model that copies by script."""

import json
from dataclasses import replace

import pytest
import torch
from copier import use_copiers
from hand_in_traffic import BANNER, COMMAND, EARLY, HELD_OUT, RECORDS, blind_to
from support import load, prose
from tiny import make_model, network

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.common.results import sign
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.gating.stored import read_gate
from vocabsmith.report.pages import render_page


def mine(folder, tokenizer, literals):
    holdout = HELD_OUT / len(RECORDS)
    vocabsmith.mine(RECORDS, folder, tokenizer=tokenizer, literals=literals, holdout=holdout, report=False)
    return folder


def adapt(base, folder, patch, **options):
    vocabsmith.adapt(base, folder, patch=patch, on=RECORDS, steps=0, report=False, **options)
    return folder


def drop(base, output, adapted, findings, **options):
    return vocabsmith.adapt(base, output, patch=adapted, drop=findings, **{"on": RECORDS, "report": False, **options})


def gate(base, adapted, output=None):
    with pytest.MonkeyPatch.context() as patching:
        use_copiers(patching, base, adapted, reads=blind_to(COMMAND, BANNER))
        return vocabsmith.gate(base, adapted, output, on=RECORDS, windows=HELD_OUT, generations=0, report=False)


@pytest.fixture(scope="module")
def failed(tmp_path_factory, chat):
    """A base, an adapted model, and the gate that fails one of its three literals."""
    folder = tmp_path_factory.mktemp("failed")
    base = make_model(folder / "base", chat)
    adapted = adapt(base, folder / "adapted", mine(folder / "patch", base, [COMMAND, BANNER, EARLY]))
    assert gate(base, adapted, folder / "gate").verdict == "fail"
    return base, adapted, folder / "gate"


@pytest.fixture
def gate_that_fails(tmp_path, failed):
    """Return a function that writes a gate of any two models, with no need to run one."""
    real = read_gate(failed[2])

    def write(base, adapted, texts):
        models = [Checkpoint.of(base).fingerprint("model"), Checkpoint.of(adapted).fingerprint("adapted")]
        literals = [replace(real.literals[0], id=load(adapted).token_to_id(text), text=text) for text in texts]
        path = tmp_path / f"gate-of-{len(texts)}.json"
        path.write_text(replace(real, signature=sign({}, models), literals=tuple(literals)).to_json())
        return path

    return write


def test_what_is_left_keeps_its_rows_passes_and_saves_what_replay_says(tmp_path, failed, capsys):
    base, adapted, findings = failed
    result = drop(base, tmp_path / "out", adapted, findings)
    assert "--engine" not in capsys.readouterr().err
    assert [(literal.text, literal.reason) for literal in result.dropped.literals] == [
        (COMMAND, "stands in instructions, and is misquoted in 12 of 12 replies")
    ]
    assert (result.recipe, result.start, result.warnings) == ("drop", "kept", ())
    assert [load(tmp_path / "out").token_to_id(text) for text in (COMMAND, BANNER, EARLY)] == [None, 500, 501]
    assert Checkpoint.of(tmp_path / "out").suppressed_ids == {500, 501}
    before, after = network(adapted).state_dict(), network(tmp_path / "out").state_dict()
    for name, tensor in before.items():
        assert torch.equal(after[name], tensor[[*range(500), 501, 502]] if len(tensor) == 503 else tensor)

    judged = gate(base, tmp_path / "out")
    assert judged.verdict == "pass" and judged.checks[0].texts == result.dropped.conversations == HELD_OUT
    patches = [adapted, tmp_path / "out"]
    arms = vocabsmith.replay(RECORDS[-HELD_OUT:], tokenizer=base, patches=patches, cache_outputs=True).arms
    assert [arm.fresh_saving for arm in arms[1:]] == [result.dropped.saving_before, result.dropped.saving]
    page = render_page(result)
    assert "1 literal of adapted did not pass" in page and f"{HELD_OUT} held-out conversations" in page


def test_a_spare_row_that_is_freed_cannot_be_written(tmp_path, chat, failed, gate_that_fails):
    base = make_model(tmp_path / "base", chat, spare=4)
    adapted = adapt(base, tmp_path / "adapted", failed[1], write_new_tokens=True)
    result = drop(base, tmp_path / "out", adapted, gate_that_fails(base, adapted, [BANNER, EARLY]))
    before, after = network(adapted).lm_head.weight, network(tmp_path / "out").lm_head.weight
    assert result.vocab_size == 504 and result.tied and result.rows[0].written
    assert torch.equal(after[500], before[500]) and torch.allclose(after[501], before.mean(0))


@pytest.mark.parametrize("last", ["literals", "merges", "special token"])
def test_only_literals_move_and_each_token_keeps_its_rows_and_its_rules(tmp_path, failed, gate_that_fails, last):
    base, literals = failed[0], [COMMAND, "größe", BANNER]
    if last == "literals":
        vocabsmith.extend(prose(100), tmp_path / "first", tokenizer=base, add=3, report=False)
        mine(tmp_path / "patch", tmp_path / "first", literals)
    elif last == "merges":
        first = mine(tmp_path / "first", base, literals)
        vocabsmith.extend(prose(100), tmp_path / "patch", tokenizer=first, add=3, report=False)
    else:  # Another tool's patch.
        tokenizer = load(mine(tmp_path / "patch", base, literals))
        tokenizer.add_special_tokens(["<tool>"])
        spec = json.loads(tokenizer.to_str())
        spec["added_tokens"][-2]["lstrip"] = True
        (tmp_path / "patch/tokenizer.json").write_text(json.dumps(spec))
    adapted = adapt(base, tmp_path / "adapted", tmp_path / "patch")
    result = drop(base, tmp_path / "out", adapted, gate_that_fails(base, adapted, [COMMAND]))

    old, new = load(adapted), load(tmp_path / "out")
    moved = {text: old.token_to_id(text) - 1 for text in literals[1:]}
    assert new.get_vocab() == {token: number for token, number in old.get_vocab().items() if token != COMMAND} | moved
    assert Checkpoint.of(tmp_path / "out").suppressed_ids == set(moved.values())
    assert result.vocab_size == max(new.get_vocab().values()) + 1
    text = f"{' '.join(prose(5))} größe {BANNER}<tool>"
    before, after = (tokenizer.encode(text) for tokenizer in (old, new))
    assert before.tokens == after.tokens and new.decode(after.ids) == old.decode(before.ids)
    logits = network(adapted)(torch.tensor([before.ids])).logits[..., :500]
    assert torch.allclose(network(tmp_path / "out")(torch.tensor([after.ids])).logits[..., :500], logits, atol=1e-6)


def test_a_saving_that_is_not_counted_or_not_held_out_is_said_to_be_so(tmp_path, failed, gate_that_fails):
    base, adapted, findings = failed
    on_text = drop(base, tmp_path / "out", adapted, findings, on=prose(20))
    assert on_text.dropped.saving is None and "no saving was counted" in on_text.warnings[0]
    (tmp_path / "out/seen.json").unlink()
    unknown = drop(base, tmp_path / "less", tmp_path / "out", gate_that_fails(base, tmp_path / "out", [EARLY]))
    assert not unknown.dropped.held_out and "has no seen.json" in unknown.warnings[0]


def test_a_drop_that_makes_no_sense_is_refused(tmp_path, failed, gate_that_fails):
    base, adapted, findings = failed
    cases = {
        "is the gate of other models": (base, findings, {}),
        "holds no result of `gate`": (adapted, adapted, {}),
        "nothing is trained. Leave out `steps`": (adapted, findings, {"steps": 5}),
        "nothing is trained. Leave out `external`": (adapted, findings, {"external": {"text": prose(5)}}),
        "none of its literals passed": (adapted, gate_that_fails(base, adapted, [COMMAND, BANNER, EARLY]), {}),
        "nothing to drop": (adapted, gate_that_fails(base, adapted, []), {}),
    }
    for message, (model, judged, options) in cases.items():
        with pytest.raises(VocabsmithError, match=message):
            drop(base, tmp_path / "out", model, judged, **options)
    with pytest.raises(VocabsmithError, match="holds the model itself"):
        drop(base, adapted, adapted, findings)

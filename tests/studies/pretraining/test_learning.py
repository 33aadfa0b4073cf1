"""Each kind of model, from random weights to a score."""

import json
import math
import os
import subprocess

import numpy as np
import pytest
import sacrebleu
import torch
import transformers
from support import cut_off, read_records, write_lines
from tiny import tensors_of
from torch.utils.flop_counter import FlopCounterMode
from toy_studies import WORDS, compute_study, edit, sentences, sizes_study

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.studies.pretraining.held_out import document_bits
from vocabsmith.studies.pretraining.networks import build
from vocabsmith.studies.pretraining.objectives import IGNORED, Predictor, collate, masked, noised
from vocabsmith.studies.pretraining.settings import END, KINDS, MASK, Shape, preset


def best(result, task):
    return max(arm.tasks[task].mean for arm in result.arms)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["masked", "causal"])
def test_a_model_learns_a_known_answer_and_not_shuffled_labels(tmp_path, kind):
    study = sizes_study(tmp_path, kind, ["mood", "shuffled"], seeds=1, steps=40, epochs=3)
    result = vocabsmith.study_sizes(study, tmp_path / "out", report=False)
    assert best(result, "mood") > 97
    assert all(42 < arm.tasks["shuffled"].mean < 58 for arm in result.arms)  # Three standard errors, on 400 examples.
    assert result.devices == (torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu",)
    checkpoint = tmp_path / "out/steps/models/330/seed-0"
    losses = json.loads((checkpoint / "result.json").read_text())["losses"]
    assert losses[-1] < losses[0] - 1
    assert transformers.AutoModel.from_pretrained(checkpoint).config.vocab_size == 330
    assert transformers.AutoTokenizer.from_pretrained(checkpoint)("river").input_ids[-1] == END


@pytest.mark.slow
def test_a_denoising_model_learns_to_translate_and_not_from_shuffled_pairs(tmp_path):
    study = sizes_study(tmp_path, "denoising", ["words", "shuffled"], seeds=1, steps=30, epochs=8)
    edit(study, "[280, 330]", "[365, 375]")
    edit(study, "[tasks.shuffled]\n", "[tasks.shuffled]\nepochs = 2\n")
    result = vocabsmith.study_sizes(study, tmp_path / "out", report=False)
    assert best(result, "words") > 60 and best(result, "shuffled") < 5
    written = read_records(tmp_path / "out/steps/scores/375/words/seed-0/predictions.jsonl")
    references = (tmp_path / "test.en").read_text().splitlines()
    assert result.arms[1].tasks["words"].mean == pytest.approx(sacrebleu.corpus_bleu(written, [references]).score)
    assert "tok:13a" in result.tasks[0].bleu_signature


@pytest.mark.slow
def test_pairs_with_a_value_and_labels_with_gaps_are_learnt(tmp_path):
    study = sizes_study(tmp_path, tasks=(), seeds=1, epochs=4)
    texts = [" ".join(words) for words in sentences(1000, 5, 2, 3)]
    values = (f"{a},{b},{1050 if 'lamp' in b else 1000}" for a, b in zip(texts, texts[::-1], strict=True))
    write_lines(tmp_path / "values.csv", ["first,second,value", *values])
    flags = (
        ",".join("" if (row + column) % 3 == 0 else str(int(word in text)) for column, word in enumerate(WORDS[:2]))
        for row, text in enumerate(texts)
    )
    write_lines(tmp_path / "flags.csv", ["text,river,stone", *map(",".join, zip(texts, flags, strict=True))])
    study.write_text(
        study.read_text()
        + '[tasks.values]\npath = "values.csv"\nsplit = "random"\ntype = "regression"\ntext = ["first", "second"]\n'
        + 'label = "value"\n[tasks.flags]\npath = "flags.csv"\nsplit = "random"\ntype = "labels"\n'
    )
    result = vocabsmith.study_sizes(study, tmp_path / "out", report=False)
    assert best(result, "values") > 85 and best(result, "flags") > 95
    predicted = read_records(tmp_path / "out/steps/scores/330/values/seed-0/predictions.jsonl")
    assert 950 < min(predicted) < max(predicted) < 1100


def test_a_loss_that_overflows_is_an_error_and_no_score(tmp_path, monkeypatch):
    forward = Predictor.forward
    monkeypatch.setattr(
        Predictor, "forward", lambda self, ids, targets: {"loss": forward(self, ids, targets)["loss"] * math.inf}
    )
    with pytest.raises(VocabsmithError, match="Lower `learning_rate`"):
        vocabsmith.study_sizes(sizes_study(tmp_path), tmp_path / "out")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["sizes", "compute"])
def test_two_processes_under_accelerate_launch_train_what_one_does(tmp_path, command):
    study = sizes_study(tmp_path, seeds=1) if command == "sizes" else compute_study(tmp_path, seeds=1, steps=4)
    edit(study, "[pretrain]\n", "[pretrain]\naccumulate = 2\n")
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1"]
    on_cpu = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    arguments = ["-m", "vocabsmith", "study", command, study, "--no-report", "--json", "-o", tmp_path / "two"]
    done = subprocess.run(cut_off(*launch, *arguments), capture_output=True, env=on_cpu, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout)["devices"] == ["2 × cpu"]
    edit(study, "accumulate = 2", "")
    getattr(vocabsmith, f"study_{command}")(study, tmp_path / "one", report=False)
    arm = "330" if command == "sizes" else "control-same-bytes"
    alone, shared = (tensors_of(tmp_path / name / f"steps/models/{arm}/seed-0") for name in ("one", "two"))
    tolerance = 2e-2 if torch.cuda.is_available() else 1e-4
    # A key's bias changes no output, so its gradient is rounding noise, which Adam scales up.
    assert all(torch.allclose(alone[name], shared[name], atol=tolerance) for name in alone if "key.bias" not in name)


@pytest.mark.parametrize("kind", KINDS)
def test_our_loss_is_the_loss_of_transformers(kind):
    torch.manual_seed(0)
    network = build(Shape(kind, 2, 16, 2, 12, 0.0), 50)
    rows = [[*torch.randint(5, 50, (11,)).tolist(), END] for _ in range(3)]
    random = np.random.default_rng(0)
    if kind == "causal":
        batch = collate([(row[:-1], row[1:]) for row in rows])
        expected = network(torch.tensor(rows), labels=torch.tensor(rows)).loss
    else:
        batch = collate([masked(row, 50, random) if kind == "masked" else (noised(row, random), row) for row in rows])
        expected = network(batch["ids"], attention_mask=batch["ids"] != 0, labels=batch["targets"]).loss
    assert Predictor(network, kind)(**batch)["loss"].item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_the_estimate_of_flops_is_near_torchs_count(kind):
    shape, ids = Shape(kind, 2, 96, 2, 64, 0.0), list(range(5, 69))
    network = build(shape, 1000)
    network.set_attn_implementation("eager")
    batch = collate([masked(ids, 1000, np.random.default_rng(0)) if kind == "masked" else (ids, ids)])
    with FlopCounterMode(display=False) as counter:
        Predictor(network, kind)(**batch)["loss"].backward()
    assert shape.flops(64, 1000) == pytest.approx(counter.get_total_flops(), rel=0.02)


@pytest.mark.parametrize(
    ("kind", "size", "millions"),
    [("masked", 50_000, 124), ("denoising", 2000, 177), ("denoising", 140_000, 320), ("causal", 65_536, 268)],
)
def test_the_paper_preset_has_the_papers_parameter_count(kind, size, millions):
    with torch.device("meta"):
        network = build(preset("paper", kind).shape, size)
    network.tie_weights()  # transformers 5.0 leaves that out on the meta device.
    assert network.num_parameters() / 1e6 == pytest.approx(millions, rel=0.015)


def test_the_noise_has_the_published_shares():
    random, ids = np.random.default_rng(0), list(range(5, 20_005))
    inputs, labels = map(np.array, masked(ids, 30_000, random))
    chosen = labels != IGNORED
    assert chosen.mean() == pytest.approx(0.15, abs=0.001) and (inputs[~chosen] == np.array(ids)[~chosen]).all()
    assert (inputs[chosen] == MASK).mean() == pytest.approx(0.8, abs=0.03)
    assert (inputs[chosen] == labels[chosen]).mean() == pytest.approx(0.1, abs=0.02)
    kept = [token for token in noised(ids[:1000], random) if token != MASK]
    assert len(kept) == 650 and kept == sorted(kept)


def test_every_token_of_a_long_document_is_scored_once():
    torch.manual_seed(0)
    network = build(Shape("causal", 1, 16, 2, 8, 0.0), 256).eval()
    documents = [list(range(10, 10 + length)) for length in (1, 7, 8, 9, 30)]
    whole = torch.tensor([[END, *documents[1]]])
    expected = network(whole, labels=whole).loss.item() * 7 / math.log(2)
    assert document_bits(network, documents)[1] == pytest.approx(expected, rel=1e-5)
    torch.nn.init.zeros_(network.lm_head.weight)
    assert document_bits(network, documents) == pytest.approx([8 * len(ids) for ids in documents], rel=1e-5)

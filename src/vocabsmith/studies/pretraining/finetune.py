"""Fine-tune a checkpoint on one task with one seed, and score the final model on the test examples."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch
import transformers

from vocabsmith.common import distributed
from vocabsmith.common.output import write_folder
from vocabsmith.common.results import step_json
from vocabsmith.model.network import quiet
from vocabsmith.studies.pretraining.objectives import Predictor, collate
from vocabsmith.studies.pretraining.settings import DENOISING, END, PAD, SPECIAL_TOKENS, Pretraining
from vocabsmith.studies.pretraining.steps import FinetuneJob, FinetuneResult
from vocabsmith.studies.pretraining.tokens import open_tokenizer
from vocabsmith.studies.pretraining.trainer import device_name, fit, padded
from vocabsmith.studies.tasks.scores import score
from vocabsmith.studies.tasks.task import CLASSES, LABELS, REGRESSION, TRANSLATION, Task

_SCORING_BATCH = 64
_LABEL_SMOOTHING = 0.1

Rows = list[list[int]]  # The ids of each example.


def finetune(job: FinetuneJob, folder: Path) -> None:
    """Train on the job's task, and write the test predictions and a `FinetuneResult` to the folder."""
    task = job.task
    tokenizer = open_tokenizer(job.checkpoint)
    tokenizer.enable_truncation(job.shape.context)
    train_rows = _encode(tokenizer, task.train.texts)
    test_rows = _encode(tokenizer, task.test.texts)
    all_rows = train_rows + test_rows
    if task.type == TRANSLATION:
        all_rows += _encode_targets(tokenizer, [*task.train.targets, *task.test.targets])
    full_rows = sum(len(row) == job.shape.context for row in all_rows)  # They were cut, but for a few that just fit.

    steps = math.ceil(job.settings.epochs * len(train_rows) / job.settings.batch_size)
    schedule = Pretraining(steps=steps, batch_size=job.settings.batch_size, learning_rate=job.settings.learning_rate)
    with quiet():
        transformers.set_seed(job.seed)
        learner: _Translator | _Classifier
        if task.type == TRANSLATION:
            learner = _Translator(job.checkpoint, task, tokenizer)
        else:
            learner = _Classifier(job.checkpoint, task)
        examples = list(zip(train_rows, learner.targets, strict=True))
        losses = fit(learner, examples, learner.collate, schedule, seed=job.seed, label=f"Fine-tuning on {task.name}")
        if not distributed.is_first():
            return
        predictions = _predictions(learner, test_rows)

    result = FinetuneResult(
        **score(task, predictions),
        cut_share=full_rows / len(all_rows),
        steps=steps,
        losses=losses,
        device=device_name(learner.network),
    )
    figures = {name: value for name, value in asdict(result).items() if value is not None}
    lines = [orjson.dumps(prediction, option=orjson.OPT_APPEND_NEWLINE) for prediction in predictions]
    write_folder(folder, {"result.json": step_json("finetuned", figures), "predictions.jsonl": b"".join(lines)})


def _encode(tokenizer: Any, examples: Sequence[Sequence[str]]) -> Rows:
    """Return the ids of each example, which is one text or a pair."""
    inputs = [texts[0] if len(texts) == 1 else tuple(texts) for texts in examples]
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(inputs)]


def _encode_targets(tokenizer: Any, translations: Sequence[str]) -> Rows:
    return _encode(tokenizer, [[translation] for translation in translations])


@torch.no_grad()
def _predictions(learner: "_Translator | _Classifier", rows: Rows) -> list[Any]:
    """Return a prediction for each row, in order. Rows of like length are batched together, so that they pad less."""
    by_length = sorted(range(len(rows)), key=lambda index: len(rows[index]))
    predictions: list[Any] = [None] * len(rows)
    for start in range(0, len(rows), _SCORING_BATCH):
        batch = by_length[start : start + _SCORING_BATCH]
        ids = padded([rows[index] for index in batch], PAD).to(learner.network.device)
        for index, prediction in zip(batch, learner.predict(ids), strict=True):
            predictions[index] = prediction
    return predictions


class _Classifier(torch.nn.Module):
    """A checkpoint with a new head, for classes, labels or regression. `targets` are what it is trained towards."""

    def __init__(self, checkpoint: Path, task: Task) -> None:
        super().__init__()
        self._type = task.type
        self.network = transformers.AutoModelForSequenceClassification.from_pretrained(
            checkpoint, num_labels=len(task.outputs), local_files_only=True
        )
        values = np.array(task.train.targets, float)
        self._mean = 0.0
        self._scale = 1.0
        if task.type == REGRESSION:  # Standard units let one learning rate serve a target of any scale.
            self._mean = float(values.mean())
            self._scale = float(values.std()) or 1.0
        self.targets = ((values - self._mean) / self._scale).tolist()

    def collate(self, examples: list[tuple[list[int], Any]]) -> dict[str, torch.Tensor]:
        """Pad examples into one batch: the arguments of `forward`."""
        return {
            "ids": padded([row for row, _ in examples], PAD),
            "targets": torch.tensor([target for _, target in examples]),
        }

    def forward(self, ids: torch.Tensor, targets: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the batch's mean loss. A label that is not known is NaN, and is left out."""
        logits = self._logits(ids)
        if self._type == CLASSES:
            loss = torch.nn.functional.cross_entropy(logits, targets.long())
        elif self._type == REGRESSION:
            loss = torch.nn.functional.mse_loss(logits[:, 0], targets)
        else:
            known = ~targets.isnan()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits[known], targets[known])
        return {"loss": loss}

    def predict(self, ids: torch.Tensor) -> Any:
        """Return a row of probabilities for each example, or for regression one value."""
        logits = self._logits(ids).cpu().double()  # In float32, sure predictions would tie at 1.
        if self._type == REGRESSION:
            return (logits[:, 0] * self._scale + self._mean).tolist()
        if self._type == LABELS:
            return logits.sigmoid().tolist()
        return logits.softmax(1).tolist()

    def _logits(self, ids: torch.Tensor) -> Any:
        return self.network(input_ids=ids, attention_mask=ids != PAD).logits.float()


class _Translator(Predictor):
    """A denoising checkpoint that learns to write a translation. `targets` are the translations' ids."""

    def __init__(self, checkpoint: Path, task: Task, tokenizer: Any) -> None:
        network = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint, local_files_only=True)
        super().__init__(network, DENOISING, label_smoothing=_LABEL_SMOOTHING)
        self._tokenizer = tokenizer
        self.collate = collate
        self.targets = _encode_targets(tokenizer, task.train.targets)

    def predict(self, ids: torch.Tensor) -> Any:
        """Return each translation by greedy decoding, to about three times the longest source of the batch."""
        written = self.network.generate(
            input_ids=ids,
            attention_mask=ids != PAD,
            max_length=min(3 * ids.shape[1] + 10, self.network.config.max_position_embeddings),
            do_sample=False,
            num_beams=1,
            suppress_tokens=[token_id for token_id in range(len(SPECIAL_TOKENS)) if token_id != END],
        )
        return [" ".join(text.split()) for text in self._tokenizer.decode_batch(written.tolist())]

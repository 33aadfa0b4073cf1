"""Fine-tune a checkpoint on one task with one seed, and score the final model on the test examples."""

import math
from collections.abc import Iterator, Sequence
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
from vocabsmith.studies.pretraining.settings import DENOISING, END, PAD, SPECIAL_TOKENS, Finetuning, Pretraining, Shape
from vocabsmith.studies.pretraining.tokens import open_tokenizer
from vocabsmith.studies.pretraining.trainer import device_name, fit, padded
from vocabsmith.studies.tasks.scores import score
from vocabsmith.studies.tasks.task import CLASSES, LABELS, REGRESSION, TRANSLATION, Task

_SCORING_BATCH = 64
_LABEL_SMOOTHING = 0.1

Rows = list[list[int]]


def finetune(folder: Path, *, checkpoint: Path, task: Task, shape: Shape, settings: Finetuning, seed: int) -> None:
    tokenizer = open_tokenizer(checkpoint)
    tokenizer.enable_truncation(shape.context)
    train, test = (_encode(tokenizer, part.texts) for part in (task.train, task.test))
    rows = [*train, *test]
    if task.type == TRANSLATION:
        rows += _encode(tokenizer, [[one] for one in (*task.train.targets, *task.test.targets)])
    cut_share = sum(len(row) == shape.context for row in rows) / len(rows)  # A few of them fit exactly.
    steps = math.ceil(settings.epochs * len(train) / settings.batch_size)
    schedule = Pretraining(steps, settings.batch_size, settings.learning_rate)
    with quiet():
        transformers.set_seed(seed)
        learner = (_Translator if task.type == TRANSLATION else _Classifier)(checkpoint, task, tokenizer)
        examples = list(zip(train, learner.targets, strict=True))
        losses = fit(learner, examples, learner.collate, schedule, seed, f"Fine-tuning on {task.name}")
        if not distributed.is_first():
            return
        predictions: list[Any] = [None] * len(test)
        with torch.no_grad():
            for places in _by_length(test):
                ids = padded([test[at] for at in places], PAD).to(learner.network.device)
                for at, prediction in zip(places, learner.predict(ids), strict=True):
                    predictions[at] = prediction
    figures = {**score(task, predictions), "cut_share": cut_share, "steps": steps, "losses": losses}
    files = {
        "result.json": step_json("finetuned", {**figures, "device": device_name(learner.network)}),
        "predictions.jsonl": b"".join(orjson.dumps(one, option=orjson.OPT_APPEND_NEWLINE) for one in predictions),
    }
    write_folder(folder, files)


def _encode(tokenizer: Any, texts: Sequence[Sequence[str]]) -> Rows:
    return [one.ids for one in tokenizer.encode_batch_fast([one[0] if len(one) == 1 else tuple(one) for one in texts])]


def _by_length(rows: Rows) -> Iterator[list[int]]:
    order = sorted(range(len(rows)), key=lambda at: len(rows[at]))
    return (order[start : start + _SCORING_BATCH] for start in range(0, len(order), _SCORING_BATCH))


class _Classifier(torch.nn.Module):
    """For classes, labels and regression. A prediction is a row of probabilities, or one value."""

    def __init__(self, checkpoint: Path, task: Task, _: Any) -> None:
        super().__init__()
        self._type, values = task.type, np.array(task.train.targets, float)
        self.network = transformers.AutoModelForSequenceClassification.from_pretrained(
            checkpoint, num_labels=len(task.outputs), local_files_only=True
        )
        # Standard units let one learning rate serve a target of any scale.
        self._mean, self._scale = map(float, (values.mean(), values.std() or 1) if task.type == REGRESSION else (0, 1))
        self.targets = ((values - self._mean) / self._scale).tolist()

    def collate(self, examples: list[tuple[list[int], Any]]) -> dict[str, torch.Tensor]:
        rows, targets = zip(*examples, strict=True)
        return {"ids": padded(list(rows), PAD), "targets": torch.tensor(targets)}

    def _logits(self, ids: torch.Tensor) -> Any:
        return self.network(input_ids=ids, attention_mask=ids != PAD).logits.float()

    def forward(self, ids: torch.Tensor, targets: torch.Tensor) -> dict[str, torch.Tensor]:
        logits, losses = self._logits(ids), torch.nn.functional
        if self._type == CLASSES:
            return {"loss": losses.cross_entropy(logits, targets.long())}
        if self._type == REGRESSION:
            return {"loss": losses.mse_loss(logits[:, 0], targets)}
        known = ~targets.isnan()
        return {"loss": losses.binary_cross_entropy_with_logits(logits[known], targets[known])}

    def predict(self, ids: torch.Tensor) -> Any:
        logits = self._logits(ids).cpu().double()  # In float32, sure predictions would tie at 1.
        if self._type == REGRESSION:
            return (logits[:, 0] * self._scale + self._mean).tolist()
        return (logits.sigmoid() if self._type == LABELS else logits.softmax(1)).tolist()


class _Translator(Predictor):
    def __init__(self, checkpoint: Path, task: Task, tokenizer: Any) -> None:
        network = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint, local_files_only=True)
        super().__init__(network, DENOISING, _LABEL_SMOOTHING)
        self._tokenizer, self.collate = tokenizer, collate
        self.targets = _encode(tokenizer, [[one] for one in task.train.targets])

    def predict(self, ids: torch.Tensor) -> Any:
        """Greedy decoding, to three times the longest source of the batch."""
        written = self.network.generate(
            input_ids=ids,
            attention_mask=ids != PAD,
            max_length=min(3 * ids.shape[1] + 10, self.network.config.max_position_embeddings),
            do_sample=False,
            num_beams=1,
            suppress_tokens=[one for one in range(len(SPECIAL_TOKENS)) if one != END],
        )
        return [" ".join(text.split()) for text in self._tokenizer.decode_batch(written.tolist())]

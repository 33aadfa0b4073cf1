"""Run transformers' Trainer for so many steps, with our progress in place of its own."""

import math
import tempfile
from collections.abc import Callable
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from vocabsmith.common import distributed, progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.studies.pretraining.settings import Pretraining

_POINTS = 20


class _Arguments(TrainingArguments):  # type: ignore[misc]
    @property
    def n_gpu(self) -> int:
        """One for each process. Left alone, Trainer would take every GPU and multiply the batch by their number."""
        return int(min(super().n_gpu, 1))


class _Watcher(TrainerCallback):  # type: ignore[misc]
    def __init__(self, advance: progress.Advance) -> None:
        self._advance = advance
        self.losses: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._advance(1)

    def on_log(self, *_: Any, logs: dict[str, Any], **__: Any) -> None:
        if "loss" in logs:
            self.losses.append(float(logs["loss"]))
            if not math.isfinite(self.losses[-1]):
                raise VocabsmithError("the loss overflowed. Lower `learning_rate` in the study file.")


def fit(
    learner: torch.nn.Module, examples: Any, collate: Callable[[Any], Any], schedule: Pretraining, seed: int, label: str
) -> list[float]:
    """Return the mean loss over each twentieth of the steps. `learner` returns a batch's mean loss."""
    each, left_over = divmod(schedule.batch_size, schedule.accumulate * distributed.size())
    if left_over:
        raise VocabsmithError(
            f"a batch of {schedule.batch_size} does not divide among {distributed.size()} processes. "
            f"Make `batch_size` a multiple of {schedule.accumulate * distributed.size()}."
        )
    gpu = torch.cuda.is_available()
    with tempfile.TemporaryDirectory() as unused, progress.task(label, schedule.steps, "steps") as advance:
        arguments = _Arguments(
            unused,
            max_steps=schedule.steps,
            per_device_train_batch_size=each,
            gradient_accumulation_steps=schedule.accumulate,
            learning_rate=schedule.learning_rate,
            warmup_steps=schedule.steps // 16,
            weight_decay=0.01,
            adam_beta2=0.98,
            bf16=gpu and torch.cuda.is_bf16_supported(including_emulation=False),
            seed=seed,
            logging_steps=max(schedule.steps // _POINTS, 1),
            logging_nan_inf_filter=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            remove_unused_columns=False,
            dataloader_pin_memory=gpu,
            dataloader_num_workers=2 if gpu and not isinstance(examples, list) else 0,  # They draw the noise.
            ddp_find_unused_parameters=False,
            ddp_timeout=int(distributed.LONGEST_WAIT.total_seconds()),
        )
        if arguments.world_size != distributed.size():
            raise VocabsmithError(
                f"the {distributed.size()} processes cannot train together. Start them with `accelerate launch`."
            )
        watcher = _Watcher(advance)
        trainer = Trainer(learner, arguments, data_collator=collate, train_dataset=examples, callbacks=[watcher])
        trainer.remove_callback(PrinterCallback)
        try:
            trainer.train()
        except torch.OutOfMemoryError:
            raise VocabsmithError("the GPU ran out of memory. Raise `accumulate`, or lower `batch_size`.") from None
    learner.eval()
    return watcher.losses


def device_name(network: Any) -> str:
    name = torch.cuda.get_device_name(network.device) if network.device.type == "cuda" else network.device.type
    return f"{distributed.size()} × {name}" if distributed.size() > 1 else str(name)


def padded(rows: list[list[int]], filler: int) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [filler] * (width - len(row)) for row in rows])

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

_LOSS_POINTS = 20
_WARMUP_DIVISOR = 16  # The learning rate rises over a sixteenth of the steps.
_LOADER_WORKERS = 2


class _OneGpuArguments(TrainingArguments):  # type: ignore[misc]
    """Gives each process one GPU. Left alone, Trainer would take every GPU and multiply the batch by their number."""

    @property
    def n_gpu(self) -> int:
        return int(min(super().n_gpu, 1))


class _LossWatcher(TrainerCallback):  # type: ignore[misc]
    """Advances the progress bar, collects the logged losses, and stops a run whose loss has overflowed."""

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
    learner: torch.nn.Module,
    examples: Any,
    collate: Callable[[Any], Any],
    schedule: Pretraining,
    *,
    seed: int,
    label: str,
) -> list[float]:
    """Train `learner`, which returns a batch's mean loss. Return the mean loss over each twentieth of the steps.

    `examples` is a list, or a dataset that makes each example when it is asked for.
    """
    with tempfile.TemporaryDirectory() as unused_folder, progress.task(label, schedule.steps, "steps") as advance:
        arguments = _arguments(unused_folder, schedule, seed=seed, made_on_demand=not isinstance(examples, list))
        if arguments.world_size != distributed.size():
            raise VocabsmithError(
                f"the {distributed.size()} processes cannot train together. Start them with `accelerate launch`."
            )
        watcher = _LossWatcher(advance)
        trainer = Trainer(learner, arguments, data_collator=collate, train_dataset=examples, callbacks=[watcher])
        trainer.remove_callback(PrinterCallback)
        try:
            trainer.train()
        except torch.OutOfMemoryError:
            raise VocabsmithError("the GPU ran out of memory. Raise `accumulate`, or lower `batch_size`.") from None
    learner.eval()
    return watcher.losses


def _arguments(folder: str, schedule: Pretraining, *, seed: int, made_on_demand: bool) -> _OneGpuArguments:
    """Return Trainer's settings for a schedule. It saves nothing, and prints nothing."""
    gpu = torch.cuda.is_available()
    return _OneGpuArguments(
        folder,
        max_steps=schedule.steps,
        per_device_train_batch_size=_examples_per_pass(schedule),
        gradient_accumulation_steps=schedule.accumulate,
        learning_rate=schedule.learning_rate,
        warmup_steps=schedule.steps // _WARMUP_DIVISOR,
        weight_decay=0.01,
        adam_beta2=0.98,
        bf16=gpu and torch.cuda.is_bf16_supported(including_emulation=False),
        seed=seed,
        logging_steps=max(schedule.steps // _LOSS_POINTS, 1),
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
        dataloader_pin_memory=gpu,
        dataloader_num_workers=_LOADER_WORKERS if gpu and made_on_demand else 0,  # They draw the noise.
        ddp_find_unused_parameters=False,
        ddp_timeout=int(distributed.LONGEST_WAIT.total_seconds()),
    )


def _examples_per_pass(schedule: Pretraining) -> int:
    """Return how many examples one process takes at a time, so that a step has `batch_size` in all."""
    parts = schedule.accumulate * distributed.size()
    if schedule.batch_size % parts:
        raise VocabsmithError(
            f"a batch of {schedule.batch_size} does not divide among {distributed.size()} processes. "
            f"Make `batch_size` a multiple of {parts}."
        )
    return schedule.batch_size // parts


def device_name(network: Any) -> str:
    """Return the hardware that trains the network, such as "cpu" or "2 × NVIDIA L4"."""
    name = torch.cuda.get_device_name(network.device) if network.device.type == "cuda" else network.device.type
    return f"{distributed.size()} × {name}" if distributed.size() > 1 else str(name)


def padded(rows: list[list[int]], filler: int) -> torch.Tensor:
    """Return the rows as one tensor, with the shorter ones filled out on the right."""
    width = max(len(row) for row in rows)
    return torch.tensor([row + [filler] * (width - len(row)) for row in rows])

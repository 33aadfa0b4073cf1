"""Steps that the pre-training studies share."""

import importlib
from functools import partial
from pathlib import Path
from typing import Any

from vocabsmith.studies.pretraining.settings import Pretraining, Shape
from vocabsmith.studies.runner import Runner, Step


def torch_job(name: str, folder: Path, /, **options: Any) -> None:
    """Call a function of `pretraining`. It is imported only now, so that a plan or a finished study needs no torch."""
    module, function = name.split(".")
    getattr(importlib.import_module(f"vocabsmith.studies.pretraining.{module}"), function)(folder, **options)


def pretraining_step(
    runner: Runner, arm: str, tokenizer: Step, tokens: Step, size: int, shape: Shape, schedule: Pretraining, seed: int
) -> Step:
    options = {"vocab_size": size, "shape": shape, "schedule": schedule, "seed": seed}
    return Step(
        f"models/{arm}/seed-{seed}",
        [tokens.key, options],
        f"pre-train on {schedule.tokens(shape):,} tokens",
        partial(
            torch_job, "pretrain.pretrain", tokenizer=runner.place(tokenizer), tokens=runner.place(tokens), **options
        ),
        flops=shape.flops(schedule.tokens(shape), size),
        trains=True,
    )

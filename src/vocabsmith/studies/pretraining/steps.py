"""The steps that need torch: what each is given, and what it reports.

A job imports the code that does its work only when it runs, so a plan or a finished study never loads torch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vocabsmith.studies.pretraining.settings import Finetuning, Pretraining, Shape
from vocabsmith.studies.runner import Runner
from vocabsmith.studies.steps import Step
from vocabsmith.studies.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class PretrainJob:
    """Pre-train one model from random weights."""

    tokenizer: Path  # A folder that `train` or `resize` wrote.
    tokens: Path  # A folder that `write_tokens` wrote.
    vocab_size: int
    shape: Shape
    schedule: Pretraining
    seed: int

    @property
    def flops(self) -> float:
        return self.shape.flops(self.schedule.tokens(self.shape), self.vocab_size)

    def run(self, folder: Path) -> None:
        from vocabsmith.studies.pretraining.pretrain import pretrain

        pretrain(self, folder)


@dataclass(frozen=True, kw_only=True)
class PretrainResult:
    """What a model saw in pre-training."""

    parameters: int
    steps: int
    tokens: int
    bytes: dict[str, int]  # The text behind those tokens, by part of the corpus.
    passes: float  # Over the corpus.
    flops: float
    losses: list[float]
    device: str

    @property
    def total_bytes(self) -> int:
        return sum(self.bytes.values())


@dataclass(frozen=True, kw_only=True)
class FinetuneJob:
    """Fine-tune a checkpoint on one task with one seed, and score it."""

    checkpoint: Path
    task: Task
    shape: Shape
    settings: Finetuning
    seed: int

    def run(self, folder: Path) -> None:
        from vocabsmith.studies.pretraining.finetune import finetune

        finetune(self, folder)


@dataclass(frozen=True, kw_only=True)
class FinetuneResult:
    """A fine-tuned model on a task's test examples."""

    score: float  # The mean of `metrics`, out of 100.
    metrics: dict[str, float]
    constant: bool  # It gave every example the same answer.
    bleu_signature: str | None = None  # Only a translation has one.
    cut_share: float  # Of the texts, those that did not fit in the context.
    steps: int
    losses: list[float]
    device: str


@dataclass(frozen=True, kw_only=True)
class HeldOutJob:
    """Score held-out texts with a causal model."""

    checkpoint: Path
    texts: Mapping[str, Sequence[str]]  # Each text's documents, by its name.

    def run(self, folder: Path) -> None:
        from vocabsmith.studies.pretraining.held_out import score_texts

        score_texts(self, folder)


@dataclass(frozen=True, kw_only=True)
class HeldOutResult:
    """The bits that a model spends on each document, by the name of the text."""

    bits: dict[str, list[float]]


def pretraining_step(
    runner: Runner,
    arm: str,
    *,
    tokenizer: Step[object],
    tokens: Step[object],
    vocab_size: int,
    shape: Shape,
    schedule: Pretraining,
    seed: int,
) -> Step[PretrainResult]:
    """Return the step that pre-trains one arm's model, given the steps that write its tokenizer and its tokens."""
    job = PretrainJob(
        tokenizer=runner.folder_of(tokenizer),
        tokens=runner.folder_of(tokens),
        vocab_size=vocab_size,
        shape=shape,
        schedule=schedule,
        seed=seed,
    )
    return Step(
        name=f"models/{arm}/seed-{seed}",
        rests_on=[tokens.key, {"vocab_size": vocab_size, "shape": shape, "schedule": schedule, "seed": seed}],
        cost=f"pre-train on {schedule.tokens(shape):,} tokens",
        run=job.run,
        result_type=PretrainResult,
        flops=job.flops,
        trains=True,
    )

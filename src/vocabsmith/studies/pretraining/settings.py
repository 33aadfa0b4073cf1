"""A model's shape, its schedules, and the presets that give both. Nothing here needs torch."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from vocabsmith.common.errors import VocabsmithError, check_choice, check_number, check_whole

MASKED, CAUSAL, DENOISING = KINDS = ("masked", "causal", "denoising")
SPECIAL_TOKENS = ("<pad>", "<s>", "</s>", "<mask>", "<unk>")
PAD, START, END, MASK, UNKNOWN = range(len(SPECIAL_TOKENS))
MASKED_SHARE = 0.15  # As in BERT.


@dataclass(frozen=True)
class Shape:
    kind: str
    layers: int  # A denoising model has this many in its encoder, and again in its decoder.
    width: int
    heads: int
    context: int
    dropout: float

    def __post_init__(self) -> None:
        check_choice("--kind", self.kind, KINDS)
        check_whole("--layers", self.layers, 1, 1024)
        check_whole("--width", self.width, 8, 1 << 16)
        check_whole("--heads", self.heads, 1, 1024)
        check_whole("--context", self.context, 8, 1 << 20)
        check_number("--dropout", self.dropout, 0, 0.9, "0.1")
        if self.width % (2 * self.heads):
            raise VocabsmithError(
                f"--width {self.width} does not divide among {self.heads} heads in even parts. Change one."
            )

    def flops(self, tokens: int, vocab_size: int) -> float:
        """An estimate of the matrix work in training on so many tokens, after Kaplan et al. (2020)."""
        weights, attentions = (28, 3) if self.kind == DENOISING else (12, 1)
        layer = weights * self.width**2 + attentions * 2 * self.context * self.width
        head = vocab_size * self.width * (MASKED_SHARE if self.kind == MASKED else 1)
        return 6.0 * tokens * (self.layers * layer + head)


@dataclass(frozen=True)
class Pretraining:
    steps: int
    batch_size: int  # Blocks of `context` tokens in a step, over all processes.
    learning_rate: float
    accumulate: int = 1  # A step goes through in this many parts, to save memory.

    def __post_init__(self) -> None:
        check_whole("--steps", self.steps, 1, 10**9)
        _check_batches(self.batch_size, self.learning_rate)
        check_whole("--accumulate", self.accumulate, 1)
        if self.batch_size % self.accumulate:
            raise VocabsmithError(
                f"--accumulate {self.accumulate} does not divide --batch-size {self.batch_size}. Change one."
            )

    def tokens(self, shape: Shape) -> int:
        return self.steps * self.batch_size * shape.context


@dataclass(frozen=True)
class Finetuning:
    epochs: float
    batch_size: int
    learning_rate: float
    max_examples: int | None = None

    def __post_init__(self) -> None:
        check_number("--epochs", self.epochs, 0.001, 10_000, "3")
        _check_batches(self.batch_size, self.learning_rate)
        if self.max_examples is not None:
            check_whole("--max-examples", self.max_examples, 2)


def _check_batches(size: int, learning_rate: float) -> None:
    check_whole("--batch-size", size, 1, 1 << 20)
    check_number("--learning-rate", learning_rate, 1e-9, 1, "1e-4")


class Preset(NamedTuple):
    shape: Shape
    pretraining: Pretraining
    finetuning: Finetuning


_TINY = Preset(Shape(MASKED, 2, 64, 2, 128, 0.0), Pretraining(2000, 8, 2e-3), Finetuning(2, 32, 1e-3))
_SMALL = Preset(Shape(MASKED, 4, 256, 4, 128, 0.1), Pretraining(4000, 128, 1e-3), Finetuning(3, 64, 2e-4))
# The papers give parameter counts, which these shapes match. They give no schedules, so those are the usual ones.
_PAPER = {
    MASKED: Preset(Shape(MASKED, 12, 768, 12, 512, 0.1), Pretraining(125_000, 256, 2e-4, 4), Finetuning(3, 32, 3e-5)),
    CAUSAL: Preset(Shape(CAUSAL, 16, 1024, 16, 1024, 0.0), Pretraining(7630, 512, 6e-4, 16), Finetuning(3, 32, 3e-5)),
    DENOISING: Preset(
        Shape(DENOISING, 6, 1024, 16, 256, 0.1), Pretraining(100_000, 256, 2e-4, 4), Finetuning(10, 128, 1e-4)
    ),
}
PRESETS = ("tiny", "small", "paper")


def preset(name: str, kind: str) -> Preset:
    check_choice("--preset", name, PRESETS)
    check_choice("--kind", kind, KINDS)
    found = {"tiny": _TINY, "small": _SMALL, "paper": _PAPER[kind]}[name]
    return found._replace(shape=replace(found.shape, kind=kind, dropout=0.0 if kind == CAUSAL else found.shape.dropout))

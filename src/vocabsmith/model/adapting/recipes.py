"""What the new rows are trained to do. `docs/adapt.md` compares the two recipes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vocabsmith.model.adapting.output_fit import NO_LABEL, FitExamples, OutputFit
from vocabsmith.model.adapting.reader import ModelReader
from vocabsmith.model.adapting.rows import NewRows
from vocabsmith.model.adapting.windows import ReadBack
from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array

_STATE_WEIGHT = 3.0  # Of the hidden states' distance, beside the divergence of the predictions.
_READ_BACK_WEIGHT = 1.0


class Recipe(ABC):
    """A loss for the new rows, with the optimiser's settings that suit it. Each loss is summed over the windows."""

    learning_rate: float
    epsilon: float  # Adam's.

    def __init__(self, reader: ModelReader, rows: NewRows) -> None:
        self.reader = reader
        self.rows = rows

    @abstractmethod
    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        """Return the loss on stretches of the data."""

    def read_back_loss(self, windows: Sequence[ReadBack]) -> Tensor:
        """Return the cross-entropy of the pieces that the copies ask for, among the base's tokens."""
        sequences = [np.concatenate([self.rows.columns(window.shown), window.copy]) for window in windows]
        numbers = np.repeat(np.arange(len(windows)), [len(window.asked) for window in windows])
        positions = np.concatenate([len(window.shown) + window.asked for window in windows])
        states = self.reader.read(sequences).final[numbers, positions]
        pieces = torch.tensor(np.concatenate([window.copy[window.asked] for window in windows]), device=states.device)

        def cross_entropy(states: Tensor, pieces: Tensor) -> Tensor:
            return functional.cross_entropy(self.reader.base_logits(states), pieces, reduction="none")

        return _READ_BACK_WEIGHT * self.reader.in_chunks(cross_entropy, states, pieces).sum()

    def after_step(self, step: int, pace: float) -> None:  # noqa: B027
        """Do any work of the recipe's own, after a step that was taken at `pace` times the full learning rate."""

    def state(self) -> dict[str, Any]:
        """Return what a run that resumes needs of the recipe, in a form that `torch.save` takes."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Take up what `state` returned."""


class NextToken(Recipe):
    """VocabPerf's recipe: the ordinary loss, under the patched spelling."""

    learning_rate = 0.03
    # Adam makes every gradient a full step, however small. A token that a batch lacks still gets a faint push as an
    # output row, and under a small epsilon that would move it as far as real evidence does.
    epsilon = 1e-4

    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        spellings = [self.rows.columns(window.patched_ids) for window in windows]
        numbers = np.repeat(np.arange(len(windows)), [len(columns) for columns in spellings])
        positions = np.concatenate([np.arange(len(columns)) for columns in spellings])
        states = self.reader.read(spellings).final[numbers, positions]
        targets = torch.tensor(np.concatenate(spellings), device=states.device)
        return self.reader.in_chunks(self._cross_entropy, states, targets).sum()

    def _cross_entropy(self, states: Tensor, targets: Tensor) -> Tensor:
        old_logits = self.rows.mask_reused(self.reader.base_logits(states))
        new_logits = self.reader.scaled(self.rows.raw_logits(states))
        return functional.cross_entropy(torch.cat([old_logits, new_logits], -1), targets, reduction="none")


@dataclass(frozen=True)
class _BatchBorders:
    """The places in a batch where both spellings have read the same text. Each array has one entry for each."""

    window: Array  # Its window's number in the batch.
    base_position: Array  # How many tokens come before it in the base's spelling,
    patched_position: Array  # and in the patched one.
    next_column: Array  # Of the token that follows it in the patched spelling. NO_LABEL at a window's end.
    after_new_token: Array  # Whether a new token comes before it in its window. If none does, both models are alike.


class Distill(Recipe):
    """Make the model, after a new token, predict and think what it did after that token's pieces.

    The teacher is the model reading the base's spelling, and the student is the same model reading the patched one.
    Matching hidden states is from Token Distillation (Dobler et al. 2025). Output rows, if any, are fitted apart.
    """

    learning_rate = 0.08
    epsilon = 1e-6

    def __init__(self, reader: ModelReader, rows: NewRows) -> None:
        super().__init__(reader, rows)
        self._output_fit = OutputFit(reader, rows) if rows.written_ids else None
        self._examples: list[FitExamples] = []  # For the output fit, from this step so far.

    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        no_loss = self.rows.inputs.sum() * 0  # Zero, with a gradient.
        if self._output_fit is None:  # Then only a window with a new token has anything to teach.
            windows = [window for window in windows if np.isin(window.patched_ids, self.rows.ids).any()]
        if not windows:
            return no_loss
        spellings = [self.rows.columns(window.patched_ids) for window in windows]
        borders = self._find_borders(windows, spellings)
        differs = borders.after_new_token

        with torch.no_grad():
            teacher = self.reader.read([window.base_ids for window in windows])
        alike = (borders.window[~differs], borders.base_position[~differs])
        self._keep_examples(teacher.final[alike], borders.next_column[~differs])
        if not differs.any():
            return no_loss

        # The student reads only the windows that hold a new token, so they have other numbers in its batch.
        needed_windows, student_windows = np.unique(borders.window[differs], return_inverse=True)
        student = self.reader.read([spellings[number] for number in needed_windows])
        in_teacher = (borders.window[differs], borders.base_position[differs])
        in_student = (student_windows, borders.patched_position[differs])
        self._keep_examples(student.final[in_student], borders.next_column[differs])

        loss = self.reader.in_chunks(self._divergence, teacher.final[in_teacher], student.final[in_student]).sum()
        for teacher_layer, student_layer in zip(teacher.layers, student.layers, strict=True):
            distance = _state_distance(teacher_layer[in_teacher], student_layer[in_student])
            loss = loss + _STATE_WEIGHT / len(teacher.layers) * distance
        return loss

    def after_step(self, step: int, pace: float) -> None:
        """Fit the output rows, to the examples of every process."""
        from accelerate.utils import gather_object

        if self._output_fit is not None:
            self._output_fit.learn(gather_object(self._examples), step, pace)
            self._examples = []

    def state(self) -> dict[str, Any]:
        return {} if self._output_fit is None else self._output_fit.state()

    def restore(self, state: dict[str, Any]) -> None:
        if self._output_fit is not None:
            self._output_fit.restore(state)

    def _find_borders(self, windows: Sequence[Aligned], spellings: Sequence[Array]) -> _BatchBorders:
        """List every window's borders. `spellings` is each window's patched spelling, as columns."""
        next_columns = []
        after_new_token = []
        for window, columns in zip(windows, spellings, strict=True):
            next_columns.append(np.append(columns, NO_LABEL)[window.patched_borders])
            new_tokens_before = np.r_[0, np.cumsum(columns >= self.rows.base_size)]
            after_new_token.append(new_tokens_before[window.patched_borders] > 0)
        return _BatchBorders(
            window=np.repeat(np.arange(len(windows)), [window.span_count + 1 for window in windows]),
            base_position=np.concatenate([window.base_borders for window in windows]),
            patched_position=np.concatenate([window.patched_borders for window in windows]),
            next_column=np.concatenate(next_columns),
            after_new_token=np.concatenate(after_new_token),
        )

    def _divergence(self, teacher_states: Tensor, student_states: Tensor) -> Tensor:
        """Return the Kullback-Leibler divergence at each position."""
        teacher = self.reader.base_logits(teacher_states).log_softmax(-1)
        student = self.reader.base_logits(student_states).log_softmax(-1)
        return functional.kl_div(student, teacher, reduction="none", log_target=True).sum(-1)

    def _keep_examples(self, states: Tensor, next_columns: Array) -> None:
        """Keep final states for the output fit, each with the token that followed it."""
        if self._output_fit is not None:
            self._examples.append(self._output_fit.examples(states, next_columns))


def _state_distance(teacher: Tensor, student: Tensor) -> Tensor:
    """Return the sum of log(1 + relative squared distance) over pairs of states. The log tames a few that are huge."""
    teacher = teacher.float()
    student = student.float()
    relative = (teacher - student).square().sum(-1) / teacher.square().sum(-1).clamp(min=1e-12)
    return torch.log1p(relative).sum()


RECIPES: dict[str, type[Recipe]] = {"distill": Distill, "next-token": NextToken}

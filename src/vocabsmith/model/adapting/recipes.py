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
from vocabsmith.model.adapting.rows import NewRows
from vocabsmith.model.network import PADDING
from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array

_STATE_WEIGHT = 3.0  # Of the hidden states' distance, beside the divergence of the predictions.


class Recipe(ABC):
    """A loss for the new rows, with the optimiser's settings that suit it."""

    learning_rate: float
    epsilon: float  # Adam's.

    def __init__(self, network: Any, rows: NewRows, bos_prefix: Sequence[int]) -> None:
        self.network = network
        self.rows = rows
        self._bos_prefix = bos_prefix

    @abstractmethod
    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        """Return the loss, summed over the windows."""

    def after_step(self, step: int, pace: float) -> None:  # noqa: B027
        """Do any work of the recipe's own, after a step that was taken at `pace` times the full learning rate."""

    def state(self) -> dict[str, Any]:
        """Return what a run that resumes needs of the recipe, in a form that `torch.save` takes."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Take up what `state` returned."""

    def _pad(self, sequences: Sequence[Array]) -> Tensor:
        """Return the sequences as one batch, each after the BOS prefix.

        Padding is on the right, where a causal model never looks, so it needs no mask.
        """
        prefix_length = len(self._bos_prefix)
        longest = max(len(sequence) for sequence in sequences)
        batch = np.full((len(sequences), prefix_length + longest), PADDING)
        for row, sequence in zip(batch, sequences, strict=True):
            row[: prefix_length + len(sequence)] = [*self._bos_prefix, *sequence]
        return torch.tensor(batch, device=self.network.device)


class NextToken(Recipe):
    """VocabPerf's recipe: the ordinary loss, under the patched spelling."""

    learning_rate = 0.03
    # Adam makes every gradient a full step, however small. A token that a batch lacks still gets a faint push as an
    # output row, and under a small epsilon that would move it as far as real evidence does.
    epsilon = 1e-4

    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        columns = self._pad([self.rows.columns(window.patched_ids) for window in windows])
        logits = self.network(input_ids=columns.clamp(min=0), use_cache=False).logits.float()
        logits = self.rows.mask_reused(logits)
        targets = functional.pad(columns[:, 1:], (0, 1), value=PADDING)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=PADDING, reduction="sum")


@dataclass(frozen=True)
class _BatchBorders:
    """The places in a batch where both spellings have read the same text. Each array has one entry for each."""

    window: Array  # Its window's number in the batch.
    base_position: Array  # The last position before it in the base's spelling, with the BOS prefix counted,
    patched_position: Array  # and in the patched one.
    next_column: Array  # Of the token that follows it in the patched spelling. NO_LABEL at a window's end.
    after_new_token: Array  # Whether a new token comes before it in its window. If none does, both models are alike.


class Distill(Recipe):
    """Make the model, after a new token, predict and think what it did after that token's pieces.

    The teacher is the model reading the base's spelling, and the student is the same model reading the patched one.
    Matching hidden states is from Token Distillation (Dobler et al. 2025). The output rows are fitted apart.
    """

    learning_rate = 0.08
    epsilon = 1e-6

    def __init__(self, network: Any, rows: NewRows, bos_prefix: Sequence[int]) -> None:
        super().__init__(network, rows, bos_prefix)
        self._output_fit = OutputFit(network, rows)
        self._examples: list[FitExamples] = []  # For the output fit, from this step so far.

    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        spellings = [self.rows.columns(window.patched_ids) for window in windows]
        borders = self._find_borders(windows, spellings)
        differs = borders.after_new_token

        with torch.no_grad():
            teacher = self._run([window.base_ids for window in windows], borders.window, borders.base_position)
        self._keep_examples(teacher.logits[0], np.where(differs, NO_LABEL, borders.next_column))
        if not differs.any():
            return self.rows.inputs.sum() * 0  # Zero, with a gradient.

        # The student reads only the windows that hold a new token, so they have other numbers in its batch.
        teacher_windows = borders.window[differs]
        teacher_positions = borders.base_position[differs]
        needed_windows, student_windows = np.unique(teacher_windows, return_inverse=True)
        student_positions = borders.patched_position[differs]
        student = self._run([spellings[number] for number in needed_windows], student_windows, student_positions)
        self._keep_examples(student.logits[0].detach(), borders.next_column[differs])

        teacher_predictions = teacher.logits[0, differs].float().log_softmax(-1)
        student_predictions = student.logits[0].float().log_softmax(-1)
        loss = functional.kl_div(student_predictions, teacher_predictions, reduction="sum", log_target=True)
        layers = list(zip(teacher.hidden_states, student.hidden_states, strict=True))[1:]  # The first is the rows.
        for teacher_layer, student_layer in layers:
            distance = _state_distance(
                teacher_layer[teacher_windows, teacher_positions], student_layer[student_windows, student_positions]
            )
            loss = loss + _STATE_WEIGHT / len(layers) * distance
        return loss

    def after_step(self, step: int, pace: float) -> None:
        """Fit the output rows, to the examples of every process."""
        from accelerate.utils import gather_object

        self._output_fit.learn(gather_object(self._examples), step, pace)
        self._examples = []

    def state(self) -> dict[str, Any]:
        return self._output_fit.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._output_fit.restore(state)

    def _find_borders(self, windows: Sequence[Aligned], spellings: Sequence[Array]) -> _BatchBorders:
        """List every window's borders. `spellings` is each window's patched spelling, as columns."""
        next_columns = []
        after_new_token = []
        for window, columns in zip(windows, spellings, strict=True):
            next_columns.append(np.append(columns, NO_LABEL)[window.patched_borders])
            new_tokens_before = np.r_[0, np.cumsum(columns >= self.rows.base_size)]
            after_new_token.append(new_tokens_before[window.patched_borders] > 0)
        shift = len(self._bos_prefix) - 1
        return _BatchBorders(
            window=np.repeat(np.arange(len(windows)), [window.span_count + 1 for window in windows]),
            base_position=np.concatenate([window.base_borders for window in windows]) + shift,
            patched_position=np.concatenate([window.patched_borders for window in windows]) + shift,
            next_column=np.concatenate(next_columns),
            after_new_token=np.concatenate(after_new_token),
        )

    def _run(self, sequences: Sequence[Array], numbers: Array, positions: Array) -> Any:
        """Run the model for all its hidden states, and for the base's logits at `positions` of sequences `numbers`."""
        with self.rows.base_logits_at(numbers, positions):
            columns = self._pad(sequences).clamp(min=0)
            return self.network(input_ids=columns, use_cache=False, output_hidden_states=True)

    def _keep_examples(self, logits: Tensor, next_columns: Array) -> None:
        """Keep the last run's final states for the output fit, each with the token that followed it."""
        self._examples.append(self._output_fit.examples(self.rows.head_states[0], logits, next_columns))


def _state_distance(teacher: Tensor, student: Tensor) -> Tensor:
    """Return the sum of log(1 + relative squared distance) over pairs of states. The log tames a few that are huge."""
    teacher = teacher.float()
    student = student.float()
    relative = (teacher - student).square().sum(-1) / teacher.square().sum(-1).clamp(min=1e-12)
    return torch.log1p(relative).sum()


RECIPES: dict[str, type[Recipe]] = {"distill": Distill, "next-token": NextToken}

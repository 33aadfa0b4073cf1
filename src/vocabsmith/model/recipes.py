"""What the new rows are trained to do. `docs/adapt.md` compares the two recipes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vocabsmith.model.output_fit import OutputFit, Positions
from vocabsmith.model.rows import NewRows
from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array

_PADDING = -100
_STATE_WEIGHT = 3.0


class Recipe(ABC):
    learning_rate: float
    epsilon: float  # Adam's.

    def __init__(self, network: Any, rows: NewRows, bos_prefix: Sequence[int]) -> None:
        self.network, self.rows, self._bos_prefix = network, rows, bos_prefix

    @abstractmethod
    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        """Summed over the windows."""

    def after_step(self, step: int, pace: float) -> None:  # noqa: B027
        """`pace` is the share of the full learning rate at which the step was taken."""

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        pass

    def _batch(self, sequences: Sequence[Array]) -> Tensor:
        """Padding is on the right, where a causal model never looks, so it needs no mask."""
        ids = np.full((len(sequences), len(self._bos_prefix) + max(map(len, sequences))), _PADDING)
        for row, sequence in zip(ids, sequences, strict=True):
            row[: len(self._bos_prefix) + len(sequence)] = [*self._bos_prefix, *sequence]
        return torch.tensor(ids, device=self.network.device)


class NextToken(Recipe):
    """VocabPerf's recipe: the ordinary loss, under the new spelling."""

    # Adam makes every gradient a full step, however small. A token that a batch lacks still gets a faint push as an
    # output row, and under a small epsilon that would move it as far as real evidence does.
    learning_rate, epsilon = 0.03, 1e-4

    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        ids = self._batch([self.rows.columns(window.new) for window in windows])
        logits = self.network(input_ids=ids.clamp(min=0), use_cache=False).logits.float()
        if self.rows.retired:
            logits = logits.index_fill(-1, torch.tensor(self.rows.retired, device=logits.device), -math.inf)
        targets = functional.pad(ids[:, 1:], (0, 1), value=_PADDING)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=_PADDING, reduction="sum")


class Distill(Recipe):
    """Make the model, after a new token, predict and think what it did after that token's pieces.

    Matching hidden states is from Token Distillation (Dobler et al. 2025). The output rows are fitted apart.
    """

    learning_rate, epsilon = 0.08, 1e-6

    def __init__(self, network: Any, rows: NewRows, bos_prefix: Sequence[int]) -> None:
        super().__init__(network, rows, bos_prefix)
        self._fit, self._met = OutputFit(network, rows), list[Positions]()

    def loss(self, windows: Sequence[Aligned]) -> Tensor:
        rows, bos_prefix = self.rows, len(self._bos_prefix)
        spelled = [rows.columns(window.new) for window in windows]
        # One entry for each shared border: its window, and the last position before it in each spelling.
        which = np.repeat(np.arange(len(windows)), [window.segments + 1 for window in windows])
        old_at = np.concatenate([window.old_at for window in windows]) + bos_prefix - 1
        new_at = np.concatenate([window.new_at for window in windows]) + bos_prefix - 1
        with torch.no_grad():
            teacher = self._run([window.old for window in windows], which, old_at)
        following = np.concatenate([np.append(ids, -1)[one.new_at] for ids, one in zip(spelled, windows, strict=True)])
        first_new = np.array([np.append(ids >= rows.old, True).argmax() for ids in spelled])
        affected = new_at >= first_new[which] + bos_prefix
        self._met.append(self._fit.positions(rows.states, teacher.logits[0], np.where(affected, -1, following)))
        if not affected.any():
            return rows.inputs.sum() * 0
        which, old_at, new_at = which[affected], old_at[affected], new_at[affected]
        needed, renumbered = np.unique(which, return_inverse=True)
        student = self._run([spelled[at] for at in needed], renumbered, new_at)
        self._met.append(self._fit.positions(rows.states, student.logits[0].detach(), following[affected]))
        wanted, given = (logits.float().log_softmax(-1) for logits in (teacher.logits[0, affected], student.logits[0]))
        loss = functional.kl_div(given, wanted, reduction="sum", log_target=True)
        layers = list(zip(teacher.hidden_states, student.hidden_states, strict=True))[1:]
        for old, new in layers:
            old, new = old[which, old_at].float(), new[renumbered, new_at].float()
            distance = (old - new).square().sum(-1) / old.square().sum(-1).clamp(min=1e-12)
            loss = loss + _STATE_WEIGHT / len(layers) * torch.log1p(distance).sum()  # A few states are huge.
        return loss

    def after_step(self, step: int, pace: float) -> None:
        from accelerate.utils import gather_object

        met, self._met = gather_object(self._met), []
        self._fit.learn(met, step, pace)

    def state(self) -> dict[str, Any]:
        return self._fit.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._fit.restore(state)

    def _run(self, sequences: Sequence[Array], which: Array, positions: Array) -> Any:
        with self.rows.old_logits_at(which, positions):
            return self.network(
                input_ids=self._batch(sequences).clamp(min=0), use_cache=False, output_hidden_states=True
            )


RECIPES: dict[str, type[Recipe]] = {"distill": Distill, "next-token": NextToken}

"""Fit the new output rows to the model's last hidden states.

With the model frozen, whether a new token comes next is a logistic regression on the last state, against the sum of
the base's logits. That costs a thousandth of a pass through the model. So the states that distillation has computed
are kept, and each step fits the rows to many of them, where a batch alone would hold no example of most tokens.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from vocabsmith.model.adapting.reader import ModelReader
from vocabsmith.model.adapting.rows import NewRows
from vocabsmith.native import Array

NO_LABEL = -1  # In place of the next token's column, at a position that is not to be an example.

_KEPT_NUMBERS = 1 << 27  # In all the kept states. Beyond it, the oldest batches go.
_ROUNDS = 8  # Steps of the fit for each step of training. Each draws a sample:
_SAMPLED_BATCHES = 64  # from this many batches,
_SMALLEST_SAMPLE, _LARGEST_SAMPLE = 256, 2048  # of so many examples,
_MOST_LOGITS = 1 << 22  # and the fewer the more new rows there are.
_LOGIT_STEP = 0.05  # The learning rate, over the usual length of a state.
_SLOWEST_PACE = 0.25
_EPSILON = 1e-4


class FitExamples(NamedTuple):
    """Some positions in a text, each with what came next."""

    states: Tensor  # The last hidden states.
    base_logit: Tensor  # The log of the summed exponentials of the base's logits: all old tokens as one class.
    labels: Tensor  # 0 where an old token follows, or else 1 + the number of the new one's row.


class OutputFit:
    """The regression, with its examples and its own optimiser."""

    def __init__(self, reader: ModelReader, rows: NewRows) -> None:
        self._reader = reader
        self._rows = rows
        self._batches: list[FitExamples] = []
        parameters = [rows.outputs] if rows.bias is None else [rows.outputs, rows.bias]
        self._optimiser = torch.optim.Adam(parameters, eps=_EPSILON)

    @torch.no_grad()
    def examples(self, states: Tensor, next_columns: Array) -> FitExamples:
        """Return an example for each position that has a label, in a form that is small to keep."""
        columns = torch.tensor(next_columns)
        has_label = columns != NO_LABEL
        labels = (columns[has_label] - self._rows.base_size + 1).clamp(min=0)
        labels[labels > len(self._rows.written_ids)] = 0  # The model spells these in old tokens.
        return FitExamples(
            states=states[has_label].bfloat16().cpu(),
            base_logit=self._reader.in_chunks(self._logit_of_all_old_tokens, states[has_label]).cpu(),
            labels=labels,
        )

    def _logit_of_all_old_tokens(self, states: Tensor) -> Tensor:
        return self._rows.mask_reused(self._reader.base_logits(states)).logsumexp(-1)

    def learn(self, batches: Sequence[FitExamples], step: int, pace: float) -> None:
        """Keep a step's examples, and fit the rows for a few rounds to samples of all that are kept."""
        self._batches += [batch for batch in batches if len(batch.labels)]
        while len(self._batches) > 1 and sum(batch.states.numel() for batch in self._batches) > _KEPT_NUMBERS:
            del self._batches[0]
        if not self._batches:
            return
        generator = torch.Generator().manual_seed(step)
        size = min(_LARGEST_SAMPLE, max(_MOST_LOGITS // len(self._rows.outputs), _SMALLEST_SAMPLE))
        for _ in range(_ROUNDS):
            sample = self._sample(size, generator)
            new_logits = self._reader.scaled(self._rows.raw_logits(sample.states))
            logits = torch.cat([sample.base_logit[:, None], new_logits], 1)
            self._optimiser.zero_grad()
            functional.cross_entropy(logits, sample.labels).backward()  # type: ignore[no-untyped-call]
            state_length = float(sample.states.float().norm(dim=1).mean()) * self._reader.logit_scale
            self._optimiser.param_groups[0]["lr"] = _LOGIT_STEP / max(state_length, 1.0) * max(pace, _SLOWEST_PACE)
            self._optimiser.step()

    def _sample(self, size: int, generator: torch.Generator) -> FitExamples:
        """Return about `size` examples on the rows' device: the same share of each of some random batches."""
        numbers = torch.randperm(len(self._batches), generator=generator)[:_SAMPLED_BATCHES].tolist()
        batches = [self._batches[number] for number in numbers]
        share = min(size / sum(len(batch.labels) for batch in batches), 1)
        parts = []
        for batch in batches:
            picked = torch.randperm(len(batch.labels), generator=generator)[: math.ceil(share * len(batch.labels))]
            parts.append(FitExamples(batch.states[picked], batch.base_logit[picked], batch.labels[picked]))
        device = self._rows.outputs.device
        return FitExamples(
            states=torch.cat([part.states for part in parts]).to(device),
            base_logit=torch.cat([part.base_logit for part in parts]).to(device),
            labels=torch.cat([part.labels for part in parts]).to(device),
        )

    def state(self) -> dict[str, Any]:
        """Return the examples and the optimiser's state. They are plain tuples, which load without our classes."""
        return {"kept": [tuple(batch) for batch in self._batches], "adam": self._optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self._batches = [FitExamples(*batch) for batch in state["kept"]]
        self._optimiser.load_state_dict(state["adam"])

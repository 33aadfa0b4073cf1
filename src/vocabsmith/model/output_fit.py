"""Fit the new output rows to the model's last hidden states.

With the model frozen, whether a new token comes next is a logistic regression on the last state, against the sum of
the old logits. That costs a thousandth of a pass through the model. So the states that distillation has computed are
kept, and each step fits the rows to many of them, where a batch alone would hold no example of most tokens.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from vocabsmith.model.rows import NewRows
from vocabsmith.native import Array

_KEPT_NUMBERS = 1 << 27
_ROUNDS, _SAMPLE, _MOST_LOGITS = 8, 2048, 1 << 22
_LOGIT_STEP, _EPSILON = 0.05, 1e-4


class Positions(NamedTuple):
    states: Tensor
    old: Tensor  # The log of the summed exponentials of the old logits.
    labels: Tensor  # 0 where an old token follows, or else 1 + the new one's row.


class OutputFit:
    def __init__(self, network: Any, rows: NewRows) -> None:
        self._rows, self._kept = rows, list[Positions]()
        self._optimiser = torch.optim.Adam([one for one in (rows.outputs, rows.bias) if one is not None], eps=_EPSILON)
        # Some models scale their logits after the head, and some cap them.
        self._cap = getattr(network.config.get_text_config(), "final_logit_softcapping", None)
        with torch.no_grad():
            final = network(input_ids=torch.tensor([[1, 2]], device=network.device), use_cache=False).logits[0, -1]
            head = network.get_output_embeddings()
            raw, final = (
                functional.linear(rows.states, head.weight, head.bias)[0, -1].float(),
                final[: rows.old].float(),
            )
            small = raw.abs() <= raw.abs().median()
            final = torch.atanh(final / self._cap) * self._cap if self._cap else final
            self._scale = float(final[small].norm() / raw[small].norm().clamp(min=1e-12)) or 1.0

    def positions(self, states: Tensor, logits: Tensor, following: Array) -> Positions:
        """`following` is the next token's column, or -1 for a position that is not wanted."""
        labels = torch.tensor(following)
        states, logits, labels = states[0][labels >= 0], logits[labels >= 0], labels[labels >= 0]
        if self._rows.retired:
            logits = logits.index_fill(-1, torch.tensor(self._rows.retired, device=logits.device), -math.inf)
        old = logits.float().logsumexp(-1)
        return Positions(states.bfloat16().cpu(), old.cpu(), (labels - self._rows.old + 1).clamp(min=0))

    def logits(self, states: Tensor) -> Tensor:
        new = functional.linear(states.float(), self._rows.outputs, self._rows.bias) * self._scale
        return torch.tanh(new / self._cap) * self._cap if self._cap else new

    def learn(self, met: Sequence[Positions], step: int, pace: float) -> None:
        rows = self._rows
        self._kept += [one for one in met if len(one.labels)]
        while len(self._kept) > 1 and sum(one.states.numel() for one in self._kept) > _KEPT_NUMBERS:
            del self._kept[0]
        if not self._kept:
            return
        chance, size = torch.Generator().manual_seed(step), min(_SAMPLE, max(_MOST_LOGITS // len(rows.outputs), 256))
        for _ in range(_ROUNDS):
            states, old, labels = (one.to(rows.outputs.device) for one in self._sample(size, chance))
            new = self.logits(states)
            self._optimiser.zero_grad()
            functional.cross_entropy(torch.cat([old[:, None], new], 1), labels).backward()  # type: ignore[no-untyped-call]
            length = float(states.float().norm(dim=1).mean()) * self._scale
            self._optimiser.param_groups[0]["lr"] = _LOGIT_STEP / max(length, 1.0) * max(pace, 0.25)
            self._optimiser.step()

    def _sample(self, size: int, chance: torch.Generator) -> Positions:
        batches = [self._kept[at] for at in torch.randperm(len(self._kept), generator=chance)[:64].tolist()]
        share = min(size / sum(len(one.labels) for one in batches), 1)
        picks = [
            torch.randperm(len(one.labels), generator=chance)[: math.ceil(share * len(one.labels))] for one in batches
        ]
        parts = ([field[picked] for field in one] for one, picked in zip(batches, picks, strict=True))
        return Positions(*(torch.cat(column) for column in zip(*parts, strict=True)))

    def state(self) -> dict[str, Any]:
        return {"kept": list(map(tuple, self._kept)), "adam": self._optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self._kept = [Positions(*one) for one in state["kept"]]
        self._optimiser.load_state_dict(state["adam"])

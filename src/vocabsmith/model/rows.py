"""The new rows, held beside a frozen model so that gradients and optimiser state are for them alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch


def starting_rows(matrix: Tensor, pieces: Sequence[Sequence[int]], start: str, *, output: bool = False) -> Tensor:
    """The mean of each token's pieces, or AdaptiVocab's weights (Nakash et al.), which double from piece to piece.

    A model reads on from a token's last piece, and predicts its first, so those weigh the most.
    """
    rows = []
    for ids in pieces:
        parts = (matrix[list(ids)] if ids else matrix).float()
        powers = torch.arange(len(parts), device=parts.device) * (start == "exponential" and bool(ids))
        rows.append(torch.softmax(powers * (-1 if output else 1) * np.log(2), 0).float() @ parts)
    return torch.stack(rows)


class NewRows(nn.Module):
    """Hooks give the model one more input id and one more logit for each new token, after its own `old` ones.

    The model's own rows are untouched, replaced ones too. So given the old spelling, it is still the base model.
    """

    def __init__(self, network: Any, patch: Patch, start: str) -> None:
        super().__init__()
        embedding, head = network.get_input_embeddings(), network.get_output_embeddings()
        self.old, pieces = int(embedding.weight.shape[0]), list(patch.pieces.values())
        tables = [one for one in network.modules() if isinstance(one, nn.Embedding) and len(one.weight) == self.old]
        if not isinstance(head, nn.Linear) or len(head.weight) != self.old or len(tables) > 1 + _has_positions(network):
            raise VocabsmithError(
                f"{patch.base.name}: does not have one table of input rows and one of output rows. Give another model."
            )
        self.tied = head.weight is embedding.weight
        self.inputs = nn.Parameter(starting_rows(embedding.weight, pieces, start))
        self.outputs = (
            self.inputs if self.tied else nn.Parameter(starting_rows(head.weight, pieces, start, output=True))
        )
        self.bias = None if head.bias is None else nn.Parameter(starting_rows(head.bias, pieces, start, output=True))
        self.states = torch.empty(0)  # What the head was last given.
        self._wanted: tuple[Array, Array] | None = None

        self._columns = np.arange(max(self.old, max(patch.ids) + 1))
        self._columns[patch.ids] = self.old + np.arange(len(pieces))
        self.retired = [index for index in patch.ids if index < self.old]  # Spare or replaced.
        probe = embedding.weight[:256].float().norm(dim=1).argmax()
        self._scale = float(embedding(probe[None]).float().norm() / embedding.weight[probe].float().norm())  # Gemma's.
        self._slots = torch.empty(0)
        embedding.register_forward_pre_hook(self._hide_new_ids)
        embedding.register_forward_hook(self._read)
        head.register_forward_pre_hook(self._select)
        head.register_forward_hook(self._write)

    def columns(self, ids: Array) -> Array:
        """Number the patched tokenizer's ids as the hooks do."""
        numbered: Array = self._columns[ids]
        return numbered

    @contextmanager
    def old_logits_at(self, sequences: Array, positions: Array) -> Iterator[None]:
        """Inside, the model gives only its own logits, and only at these places, as if they were one sequence."""
        self._wanted = sequences, positions
        try:
            yield
        finally:
            self._wanted = None

    def _hide_new_ids(self, _: nn.Module, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        self._slots = arguments[0] - self.old
        return (arguments[0].clamp(max=self.old - 1), *arguments[1:])

    def _read(self, _: nn.Module, __: Any, embedded: Tensor) -> Tensor:
        new = self._slots >= 0
        if not new.any():
            return embedded
        rows = nn.functional.embedding(self._slots.clamp(min=0), self.inputs) * self._scale
        return torch.where(new[..., None], rows.to(embedded.dtype), embedded)

    def _select(self, _: nn.Module, arguments: tuple[Tensor, ...]) -> tuple[Tensor]:
        states = arguments[0] if self._wanted is None else arguments[0][self._wanted][None]
        self.states = states.detach()
        return (states,)

    def _write(self, _: nn.Module, arguments: tuple[Tensor, ...], logits: Tensor) -> Tensor:
        if self._wanted is not None:
            return logits
        new = nn.functional.linear(arguments[0].float(), self.outputs, self.bias)
        return torch.cat([logits, new.to(logits.dtype)], -1)


def _has_positions(network: Any) -> bool:
    """Whether a table of positions happens to be as long as that of tokens."""
    return bool(getattr(network.config, "max_position_embeddings", 0) == len(network.get_input_embeddings().weight))

"""The new rows, held beside a frozen model so that gradients and optimiser state are for them alone."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch


def starting_rows(matrix: Tensor, pieces: Sequence[Sequence[int]], start: str, *, output: bool = False) -> Tensor:
    """Return a first row for each new token: a weighted mean of the rows of its pieces in `matrix`.

    With the `start` "mean", the weights are equal. With "exponential" they are AdaptiVocab's (Nakash et al.), which
    double from piece to piece. A model reads on from a token's last piece, and predicts its first, so three pieces
    weigh 1 2 4 in an input row and 4 2 1 in an `output` row. A token with no pieces gets the mean of all rows.
    """
    rows = matrix.new_empty((len(pieces), *matrix.shape[1:]), dtype=torch.float32)
    for number, ids in enumerate(pieces):
        parts = (matrix[list(ids)] if ids else matrix).float()
        if start == "exponential" and ids:
            doublings = torch.arange(len(parts), device=parts.device)
        else:
            doublings = torch.zeros(len(parts), device=parts.device)
        if output:
            doublings = -doublings
        weights = torch.softmax(doublings * np.log(2), 0).float()
        rows[number] = weights @ parts
    return rows


class NewRows(nn.Module):
    """The input rows of a patch's tokens, and the output rows and biases of those that the model is to write.

    Hooks give the model one more input for each new token, after its own `base_size`. That number is the token's
    *column*, which need not be its id. The written tokens have the first columns. The model's own rows are untouched,
    replaced ones too. So given the base's spelling, it is still the base model.
    """

    def __init__(self, network: Any, patch: Patch, start: str, *, unwritten: Collection[int] = ()) -> None:
        super().__init__()
        if not _has_one_table_each_way(network):
            raise VocabsmithError(
                f"{patch.base.name}: does not have one table of input rows and one of output rows. Give another model."
            )
        embedding = network.get_input_embeddings()
        head = network.get_output_embeddings()
        self.base_size = len(embedding.weight)
        self.vocab_size = max(self.base_size, max(patch.ids) + 1)  # Spare rows are used first, and none is dropped.
        self.unwritten_ids = sorted(unwritten)
        self.written_ids = sorted(set(patch.ids) - set(unwritten))
        self.ids = self.written_ids + self.unwritten_ids  # In the order of their columns.
        # A token that is read and never written needs two rows that differ.
        self.tied = head.weight is embedding.weight and not unwritten
        self.unties = head.weight is embedding.weight and not self.tied

        pieces = [patch.pieces[token_id] for token_id in self.ids]
        written_pieces = pieces[: len(self.written_ids)]
        self.inputs = nn.Parameter(starting_rows(embedding.weight, pieces, start))
        self.outputs = self.inputs
        if not self.tied:
            self.outputs = nn.Parameter(starting_rows(head.weight, written_pieces, start, output=True))
        self.bias = None
        if head.bias is not None:
            self.bias = nn.Parameter(starting_rows(head.bias, written_pieces, start, output=True))

        self._column_of_id = np.arange(self.vocab_size)
        self._column_of_id[self.ids] = self.base_size + np.arange(len(pieces))
        self._reused_ids = [token_id for token_id in patch.ids if token_id < self.base_size]  # Spare or replaced.
        self._input_scale = _input_scale(embedding)
        self._row_numbers = torch.empty(0)  # For each token being read: its new row, or a negative number.
        embedding.register_forward_pre_hook(self._hide_new_columns)
        embedding.register_forward_hook(self._insert_input_rows)

    def columns(self, ids: Array) -> Array:
        """Return the columns of the patched tokenizer's ids, which is what the hooked model reads."""
        columns: Array = self._column_of_id[ids]
        return columns

    def raw_logits(self, states: Tensor) -> Tensor:
        """Return what the head would give each written token after these states."""
        return nn.functional.linear(states.float(), self.outputs, self.bias)

    def mask_reused(self, logits: Tensor) -> Tensor:
        """Return the logits with those of the base's rows ruled out that new rows will overwrite."""
        if not self._reused_ids:
            return logits
        return logits.index_fill(-1, torch.tensor(self._reused_ids, device=logits.device), -math.inf)

    def _hide_new_columns(self, _embedding: nn.Module, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """Before the embedding: note the new columns, and put an id that it has in their place."""
        columns = arguments[0]
        self._row_numbers = columns - self.base_size
        return (columns.clamp(max=self.base_size - 1), *arguments[1:])

    def _insert_input_rows(self, _embedding: nn.Module, _arguments: Any, embedded: Tensor) -> Tensor:
        """After the embedding: put the new input rows where the new columns stood."""
        is_new = self._row_numbers >= 0
        if not is_new.any():
            return embedded
        rows = nn.functional.embedding(self._row_numbers.clamp(min=0), self.inputs) * self._input_scale
        return torch.where(is_new[..., None], rows.to(embedded.dtype), embedded)


def _has_one_table_each_way(network: Any) -> bool:
    """Whether a token has just one input row and one output row. Some models have a further table for each layer."""
    size = len(network.get_input_embeddings().weight)
    head = network.get_output_embeddings()
    if not isinstance(head, nn.Linear) or len(head.weight) != size:
        return False
    tables = sum(isinstance(module, nn.Embedding) and len(module.weight) == size for module in network.modules())
    if getattr(network.config, "max_position_embeddings", 0) == size:
        tables -= 1  # The table of positions happens to be as long as that of tokens.
    return tables <= 1


def _input_scale(embedding: Any) -> float:
    """Return the factor by which an embedding multiplies its rows, as Gemma's does. It is tried on a long row."""
    token_id = embedding.weight[:256].float().norm(dim=1).argmax()
    return float(embedding(token_id[None]).float().norm() / embedding.weight[token_id].float().norm())

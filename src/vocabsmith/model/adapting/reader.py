"""Run the frozen model for its hidden states, and turn states into logits a chunk at a time.

The logits of a whole batch would be the largest thing in memory: with 150,000 rows they take 600 kB a position, several
times over. So the model's own head is given a single position, and its work is done here.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.native import Array

LOGITS_A_CHUNK = 1 << 25
_CAP_KEYS = ("final_logit_softcapping", "logits_soft_cap", "output_logit_soft_cap")


class States(NamedTuple):
    """What a model made of a batch. Position n of a sequence is the state after its first n tokens."""

    final: Tensor  # What the head is given.
    layers: tuple[Tensor, ...]  # The output of each layer.


class ModelReader:
    """A frozen model that reads each sequence after its BOS prefix."""

    def __init__(self, network: Any, bos_prefix: Sequence[int]) -> None:
        self.network = network
        self._bos_prefix = bos_prefix
        self._head = network.get_output_embeddings()
        config = network.config.get_text_config()
        # Some models scale their logits after the head, and some cap them.
        self._cap = next((getattr(config, key) for key in _CAP_KEYS if getattr(config, key, None)), None)
        self.logit_scale = self._measure_scale()

    def read(self, sequences: Sequence[Array]) -> States:
        """Return the states of some sequences. Padding is on the right, where a causal model never looks."""
        prefix_length = len(self._bos_prefix)
        batch = np.zeros((len(sequences), prefix_length + max(map(len, sequences))), np.int64)
        for row, sequence in zip(batch, sequences, strict=True):
            row[: prefix_length + len(sequence)] = [*self._bos_prefix, *sequence]
        output, final = self._run(torch.tensor(batch, device=self.network.device))
        layers = output.hidden_states[1:]  # The first is the input rows.
        first = prefix_length - 1
        return States(final=final[:, first:], layers=tuple(layer[:, first:] for layer in layers))

    def base_logits(self, states: Tensor) -> Tensor:
        """Return the logits of the base's own rows, in float32."""
        return self.scaled(functional.linear(states, self._head.weight, self._head.bias).float())

    def scaled(self, raw_logits: Tensor) -> Tensor:
        """Do to a head's output what the model does."""
        logits = raw_logits if self.logit_scale == 1 else raw_logits * self.logit_scale
        if self._cap:
            logits = torch.tanh(logits / self._cap) * self._cap
        return logits

    def in_chunks(self, function: Callable[..., Tensor], *columns: Tensor) -> Tensor:
        """Return a function's value at each position, with only one chunk's logits in memory at a time.

        Each of `columns` has a row for each position. The backward pass computes a chunk's logits again.
        """
        positions = max(LOGITS_A_CHUNK // len(self._head.weight), 1)
        if len(columns[0]) <= positions:
            return function(*columns)
        chunks = zip(*(torch.split(column, positions) for column in columns), strict=True)
        return torch.cat([checkpoint(function, *chunk, use_reentrant=False) for chunk in chunks])

    def _run(self, batch: Tensor) -> tuple[Any, Tensor]:
        """Return the model's output, with the logits of one position alone, and all that its head was given."""
        final_states = []

        def keep_last(_head: nn.Module, arguments: tuple[Tensor, ...]) -> tuple[Tensor]:
            final_states.append(arguments[0])
            return (arguments[0][0, -1].detach().view(1, 1, -1),)

        with self._head.register_forward_pre_hook(keep_last):
            output = self.network(input_ids=batch, use_cache=False, output_hidden_states=True)
        return output, final_states[0]

    @torch.no_grad()
    def _measure_scale(self) -> float:
        """Return the ratio of the model's logits to its head's. It is taken on the small ones, which no cap blurs."""
        output, states = self._run(torch.tensor([[1, 2]], device=self.network.device))
        final = output.logits[0, -1].float()
        if self._cap:
            final = torch.atanh(final / self._cap) * self._cap
        raw = self._head(states[0, -1].view(1, 1, -1))[0, -1].float()
        is_small = raw.abs() <= raw.abs().median()
        return float(final[is_small].norm() / raw[is_small].norm().clamp(min=1e-12)) or 1.0


def checkpoint_layers(network: Any) -> None:
    """Make each layer keep only its input, and compute the rest again in the backward pass.

    transformers' own switch works only in training mode, which would turn dropout on.
    """
    depth = network.config.get_text_config().num_hidden_layers
    stacks = [module for module in network.modules() if isinstance(module, nn.ModuleList) and len(module) == depth]
    if not stacks:
        raise VocabsmithError("the model's layers cannot be found. Drop --gradient-checkpointing.")
    for stack in stacks:
        for layer in stack:
            layer.forward = functools.partial(checkpoint, layer.forward, use_reentrant=False)

"""What each kind of model learns from a block of ids: a batch's inputs, and its loss."""

from typing import Any

import numpy as np
import torch

from vocabsmith.studies.pretraining.settings import (
    CAUSAL,
    END,
    MASK,
    MASKED,
    MASKED_SHARE,
    PAD,
    SPECIAL_TOKENS,
    START,
    Shape,
)
from vocabsmith.studies.pretraining.tokens import Stream
from vocabsmith.studies.pretraining.trainer import padded

IGNORED = -100
_NOISED_SHARE, _MEAN_SPAN = 0.35, 3.5  # As in mBART (Liu et al., 2020).

Example = tuple[list[int], list[int]]  # Inputs and labels.


class Blocks(torch.utils.data.Dataset[Example]):
    """The first blocks of a stream. A block's noise depends on the seed and its number alone, not on its process."""

    def __init__(self, stream: Stream, shape: Shape, vocab_size: int, blocks: int, seed: int) -> None:
        self._stream, self._shape, self._vocab_size, self._blocks, self._seed = stream, shape, vocab_size, blocks, seed
        self._stride = shape.context - (shape.kind == MASKED)  # The start token takes one place.
        self.tokens = blocks * self._stride

    def __len__(self) -> int:
        return self._blocks

    def __getitem__(self, index: int) -> Example:
        if self._shape.kind == CAUSAL:
            ids = self._stream.read(index * self._stride, self._stride + 1)
            return ids[:-1], ids[1:]
        ids, random = self._stream.read(index * self._stride, self._stride), np.random.default_rng([self._seed, index])
        if self._shape.kind == MASKED:
            return masked([START, *ids], self._vocab_size, random)
        return noised(ids, random), ids


def masked(ids: list[int], vocab_size: int, random: np.random.Generator) -> Example:
    """BERT's noise (Devlin et al., 2019): of the tokens chosen, 80% are masked, 10% swapped, and 10% left."""
    inputs, labels = np.array(ids), np.full(len(ids), IGNORED)
    chosen = random.permutation(np.arange(1, len(ids)))[: max(round(MASKED_SHARE * (len(ids) - 1)), 1)]
    labels[chosen], fate = inputs[chosen], random.random(len(chosen))
    swapped = chosen[fate > 0.9]
    inputs[chosen[fate < 0.8]] = MASK
    inputs[swapped] = random.integers(len(SPECIAL_TOKENS), vocab_size, len(swapped))
    return inputs.tolist(), labels.tolist()


def noised(ids: list[int], random: np.random.Generator) -> list[int]:
    """mBART's noise: shuffle the documents, and put one mask in place of each of some spans."""
    documents = np.split(ids, np.flatnonzero(np.equal(ids, END)) + 1)
    shuffled = np.concatenate([*(documents[at] for at in random.permutation(len(documents) - 1)), documents[-1]])
    hidden, wanted = np.zeros(len(ids), bool), round(_NOISED_SHARE * len(ids))
    while (left := wanted - int(hidden.sum())) > 0:
        start = random.integers(len(ids))
        hidden[start : start + min(random.poisson(_MEAN_SPAN), left)] = True
    kept = ~(hidden & np.concatenate([[False], hidden[:-1]]))
    inputs: list[int] = np.where(hidden, MASK, shuffled)[kept].tolist()
    return inputs


def collate(examples: list[Example]) -> dict[str, torch.Tensor]:
    inputs, labels = map(list, zip(*examples, strict=True))
    return {"ids": padded(inputs, PAD), "targets": padded(labels, IGNORED)}


class Predictor(torch.nn.Module):
    """A language model's mean loss. Logits are most of the cost, so they are made only where there is a label."""

    def __init__(self, network: Any, kind: str, smoothing: float = 0.0) -> None:
        super().__init__()
        self.network, self._kind, self._smoothing = network, kind, smoothing

    def forward(self, ids: torch.Tensor, targets: torch.Tensor) -> dict[str, torch.Tensor]:
        network, scored = self.network, targets != IGNORED
        if self._kind == MASKED:
            logits = network.cls(network.bert(ids).last_hidden_state[scored])
        elif self._kind == CAUSAL:
            logits = network.lm_head(network.model(ids, use_cache=False).last_hidden_state[scored])
        else:
            before = torch.nn.functional.pad(targets.masked_fill(~scored, PAD)[:, :-1], (1, 0), value=END)
            states = network.model(ids, attention_mask=ids != PAD, decoder_input_ids=before, use_cache=False)
            logits = network.lm_head(states.last_hidden_state[scored])
        loss = torch.nn.functional.cross_entropy(logits.float(), targets[scored], label_smoothing=self._smoothing)
        return {"loss": loss}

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
from vocabsmith.studies.pretraining.tokens import TokenStream
from vocabsmith.studies.pretraining.trainer import padded

IGNORED = -100  # A label that torch's loss passes over.

# As in mBART (Liu et al., 2020).
_NOISED_SHARE = 0.35
_MEAN_SPAN = 3.5

Example = tuple[list[int], list[int]]  # Inputs and labels.


class Blocks(torch.utils.data.Dataset[Example]):
    """The first `count` blocks of a stream, each as an example for this kind of model.

    A block's noise depends on the seed and its number alone, and not on the process that draws it.
    """

    def __init__(self, stream: TokenStream, shape: Shape, *, vocab_size: int, count: int, seed: int) -> None:
        self._stream = stream
        self._kind = shape.kind
        self._vocab_size = vocab_size
        self._count = count
        self._seed = seed
        self._stride = shape.context
        if shape.kind == MASKED:
            self._stride -= 1  # The start token takes one place.
        self.tokens = count * self._stride

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Example:
        start = index * self._stride
        if self._kind == CAUSAL:
            ids = self._stream.read(start, self._stride + 1)
            return ids[:-1], ids[1:]
        ids = self._stream.read(start, self._stride)
        random = np.random.default_rng([self._seed, index])
        if self._kind == MASKED:
            return masked([START, *ids], self._vocab_size, random)
        return noised(ids, random), ids


def masked(ids: list[int], vocab_size: int, random: np.random.Generator) -> Example:
    """Apply BERT's noise (Devlin et al., 2019): of the tokens chosen, 80% are masked, 10% swapped, and 10% left.

    Only the chosen tokens have labels. The first token, which is the start token, is never chosen.
    """
    inputs = np.array(ids)
    count = max(round(MASKED_SHARE * (len(ids) - 1)), 1)
    chosen = random.permutation(np.arange(1, len(ids)))[:count]
    labels = np.full(len(ids), IGNORED)
    labels[chosen] = inputs[chosen]
    draws = random.random(len(chosen))
    inputs[chosen[draws < 0.8]] = MASK
    swapped = chosen[draws > 0.9]
    inputs[swapped] = random.integers(len(SPECIAL_TOKENS), vocab_size, len(swapped))
    return inputs.tolist(), labels.tolist()


def noised(ids: list[int], random: np.random.Generator) -> list[int]:
    """Apply mBART's noise: shuffle the documents, and put one mask in place of each of some spans."""
    *documents, unfinished = np.split(ids, np.flatnonzero(np.equal(ids, END)) + 1)
    reordered = [documents[index] for index in random.permutation(len(documents))]
    shuffled = np.concatenate([*reordered, unfinished])

    hidden = np.zeros(len(ids), bool)
    wanted = round(_NOISED_SHARE * len(ids))
    while (missing := wanted - int(hidden.sum())) > 0:
        start = random.integers(len(ids))
        length = min(random.poisson(_MEAN_SPAN), missing)
        hidden[start : start + length] = True

    follows_hidden = np.concatenate([[False], hidden[:-1]])
    kept = ~(hidden & follows_hidden)  # A span's first mask stands for all of it.
    inputs: list[int] = np.where(hidden, MASK, shuffled)[kept].tolist()
    return inputs


def collate(examples: list[Example]) -> dict[str, torch.Tensor]:
    """Pad examples into one batch: the arguments of `Predictor.forward`."""
    return {
        "ids": padded([inputs for inputs, _ in examples], PAD),
        "targets": padded([labels for _, labels in examples], IGNORED),
    }


class Predictor(torch.nn.Module):
    """A language model with its loss. Logits are most of the cost, so they are made only where there is a label."""

    def __init__(self, network: Any, kind: str, *, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.network = network
        self._kind = kind
        self._label_smoothing = label_smoothing

    def forward(self, ids: torch.Tensor, targets: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the batch's mean loss, as `Trainer` expects it."""
        network = self.network
        scored = targets != IGNORED
        if self._kind == MASKED:
            logits = network.cls(network.bert(ids).last_hidden_state[scored])
        elif self._kind == CAUSAL:
            logits = network.lm_head(network.model(ids, use_cache=False).last_hidden_state[scored])
        else:
            # The decoder reads an end token, and then each target but the last.
            decoder_ids = torch.nn.functional.pad(targets.masked_fill(~scored, PAD)[:, :-1], (1, 0), value=END)
            states = network.model(ids, attention_mask=ids != PAD, decoder_input_ids=decoder_ids, use_cache=False)
            logits = network.lm_head(states.last_hidden_state[scored])
        loss = torch.nn.functional.cross_entropy(logits.float(), targets[scored], label_smoothing=self._label_smoothing)
        return {"loss": loss}

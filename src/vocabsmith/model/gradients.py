"""AgentVocab's gradient score, which says how much a frozen model stumbles over a run of tokens."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.network import load_network
from vocabsmith.model.placement import Placement
from vocabsmith.native import Array
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer

_BATCH_SIZE = 8
_PADDING = -100  # Fills up a batch's shorter sequences. torch's losses pass over this target.

Occurrence = tuple[Array, int, int]  # A window of ids, and where a run of tokens starts and stops in it.


class Gradients:
    """Scores runs of tokens by one model's gradients. The model must use the tokenizer that is being mined."""

    def __init__(self, model: PathLike, tokenizer: LoadedTokenizer) -> None:
        self._model = Checkpoint.of(model)
        model_vocabulary = self._model.tokenizer.backend.get_vocab()
        if not isinstance(tokenizer, JsonTokenizer) or tokenizer.backend.get_vocab() != model_vocabulary:
            raise VocabsmithError(
                f"{self._model.name}: does not use {tokenizer.name}. Give -t the model's own tokenizer."
            )
        self.fingerprint = self._model.fingerprint("model")

    def scores(self, occurrences: Sequence[Occurrence]) -> list[float]:
        """Return each run's score: the L2 norm of its summed input gradients, plus the L1 norm of its logits'."""
        placement = Placement.of(self._model)
        if placement.device.type == "cpu":  # So that every kind of CPU gives the same ranking.
            placement = replace(placement, dtype="float32")
        network = load_network(self._model, placement)
        prefix_length = len(self._model.bos_prefix)
        scores = []
        with progress.task("Taking gradients", len(occurrences), "windows") as advance:
            for first in range(0, len(occurrences), _BATCH_SIZE):
                batch = occurrences[first : first + _BATCH_SIZE]
                sequences = [np.concatenate([self._model.bos_prefix, window]) for window, _, _ in batch]
                input_gradients, logit_gradients = _gradients_of_loss(network, sequences)
                for number, (_, start, stop) in enumerate(batch):
                    start += prefix_length
                    stop += prefix_length
                    reading = input_gradients[number, start:stop].float().sum(0).norm()
                    # A token is predicted at the position before its own.
                    predicting = logit_gradients[number, start - 1 : stop - 1].sum(0).abs().sum()
                    scores.append(float(reading + predicting))
                advance(len(batch))
        return scores


def _gradients_of_loss(network: Any, sequences: Sequence[Array]) -> tuple[torch.Tensor, ...]:
    """Return the gradients of the summed next-token loss by each input embedding, and by each logit."""
    embeddings = []

    def track(_embedding: object, _arguments: object, embedded: torch.Tensor) -> torch.Tensor:
        embeddings.append(embedded.detach().requires_grad_())
        return embeddings[-1].clone()  # Some models change it in place.

    rows = [torch.tensor(sequence.astype(np.int64)) for sequence in sequences]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=_PADDING).to(network.device)
    with network.get_input_embeddings().register_forward_hook(track):
        logits = network(input_ids=ids.clamp(min=0), use_cache=False).logits[:, :-1].float()
    loss = functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), ignore_index=_PADDING, reduction="sum")
    return torch.autograd.grad(loss, [embeddings[-1], logits])

"""AgentVocab's gradient score, which says how much a frozen model stumbles over a run of tokens."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.network import accelerator, load_network
from vocabsmith.native import Array
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer

_BATCH = 8


class Gradients:
    def __init__(self, model: PathLike, tokenizer: LoadedTokenizer) -> None:
        self._model = Checkpoint.of(model)
        own = self._model.tokenizer.backend.get_vocab()
        if not isinstance(tokenizer, JsonTokenizer) or tokenizer.backend.get_vocab() != own:
            raise VocabsmithError(
                f"{self._model.name}: does not use {tokenizer.name}. Give -t the model's own tokenizer."
            )
        self.fingerprint = self._model.fingerprint("model")

    def scores(self, occurrences: Sequence[tuple[Array, int, int]]) -> list[float]:
        """Each occurrence is a window of ids, and where the run starts and stops in it.

        It scores the L2 norm of its summed input gradients plus the L1 norm of its summed logit gradients.
        """
        network, bos_prefix = load_network(self._model, accelerator().device), self._model.bos_prefix
        kept: list[torch.Tensor] = []

        def keep(_: object, __: object, embedded: torch.Tensor) -> torch.Tensor:
            kept[:] = [embedded.detach().requires_grad_()]
            return kept[0].clone()

        network.get_input_embeddings().register_forward_hook(keep)
        scores = []
        with progress.task("Taking gradients", len(occurrences), "windows") as advance:
            for first in range(0, len(occurrences), _BATCH):
                batch = occurrences[first : first + _BATCH]
                rows = [torch.tensor(np.concatenate([bos_prefix, window]).astype(np.int64)) for window, _, _ in batch]
                ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100).to(network.device)
                logits = network(input_ids=ids.clamp(min=0), use_cache=False).logits[:, :-1].float()
                loss = functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="sum")
                by_input, by_logit = torch.autograd.grad(loss, [kept[0], logits])
                for at, (_, start, stop) in enumerate(batch):
                    read = by_input[at, len(bos_prefix) + start : len(bos_prefix) + stop].float().sum(0).norm()
                    predicted = (
                        by_logit[at, len(bos_prefix) + start - 1 : len(bos_prefix) + stop - 1].sum(0).abs().sum()
                    )
                    scores.append(float(read + predicted))
                advance(len(batch))
        return scores

"""What a model pays, in bits, for each token of a window, and which token it predicts there."""

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vocabsmith.model.gating.measures.measurement import NotFinite
from vocabsmith.native import Array

_POSITIONS_AT_ONCE = 256  # Logits are widened to float32 this many at a time.
_TOKENS_A_BATCH = 1024


class Bits(NamedTuple):
    """One model's negative log₂ probabilities of some tokens. An id is *unshared* if a patch adds or replaces it."""

    plain: Array  # For each token scored.
    shared: Array  # The same, had the model been kept to the token itself and the ids that both tokenizers share.
    taken: Array  # For each unshared id: its part of the difference between those two, over the whole window.


@torch.no_grad()
def score(network: Any, *, context: Sequence[int], ids: Sequence[int], unshared: Sequence[int]) -> Bits:
    """Return the bits that a model pays for `ids` after reading `context`."""
    logits = last_logits(network, [[*context, *ids[:-1]]], count=len(ids))[0]
    all_targets = torch.tensor(list(ids), device=network.device)
    unshared_ids = _with_rows(unshared, logits)

    plain_parts = []
    shared_parts = []
    taken = torch.zeros(len(unshared_ids), device=network.device)
    for first in range(0, len(ids), _POSITIONS_AT_ONCE):
        part = logits[first : first + _POSITIONS_AT_ONCE].float()
        targets = all_targets[first : first + _POSITIONS_AT_ONCE, None]
        target_logits = part.gather(1, targets)[:, 0]
        # Set the unshared ids apart as rivals, except where one is itself the target.
        rivals = part[:, unshared_ids].masked_fill(unshared_ids == targets, -math.inf)
        part[:, unshared_ids] = -math.inf
        part.scatter_(1, targets, target_logits[:, None])
        shared = part.logsumexp(1) - target_logits
        plain = torch.logaddexp(shared, rivals.logsumexp(1) - target_logits)
        taken += (plain - shared) @ rivals.softmax(1).nan_to_num()
        plain_parts.append(plain)
        shared_parts.append(shared)
    return Bits(plain=_in_bits(torch.cat(plain_parts)), shared=_in_bits(torch.cat(shared_parts)), taken=_in_bits(taken))


@dataclass(frozen=True)
class Choices:
    """What one model predicts in the place of each of some tokens, all of which are old ids."""

    targets: Array  # The tokens.
    bits: Array  # Over the ids that both tokenizers share,
    top: Array  # and the likeliest of those.
    raw_top: Array  # The likeliest of all ids, which an engine would write.

    @classmethod
    def of(cls, logits: Tensor, targets: Sequence[int], unshared: Sequence[int]) -> "Choices":
        """Read the choices off a row of logits for each target. Raises `NotFinite`."""
        unshared_ids = _with_rows(unshared, logits)
        parts = []
        for first in range(0, len(targets), _POSITIONS_AT_ONCE):
            part = logits[first : first + _POSITIONS_AT_ONCE].to(torch.float32, copy=True)
            part_targets = torch.tensor(targets[first : first + _POSITIONS_AT_ONCE], device=logits.device)
            if part.isnan().any():
                raise NotFinite
            raw_top = part.argmax(1)
            part[:, unshared_ids] = -math.inf
            bits = _in_bits(torch.nn.functional.cross_entropy(part, part_targets, reduction="none"))
            if not np.isfinite(bits).all():
                raise NotFinite
            parts.append(cls(part_targets.cpu().numpy(), bits, part.argmax(1).cpu().numpy(), raw_top.cpu().numpy()))
        return cls.join(parts)

    @classmethod
    def join(cls, parts: Sequence["Choices"]) -> "Choices":
        """Return the choices of several runs of tokens as those of one."""
        return cls(
            targets=np.concatenate([part.targets for part in parts]),
            bits=np.concatenate([part.bits for part in parts]),
            top=np.concatenate([part.top for part in parts]),
            raw_top=np.concatenate([part.raw_top for part in parts]),
        )

    @property
    def right(self) -> Array:
        """Whether each token is the top prediction."""
        right: Array = self.top == self.targets
        return right

    @property
    def probability(self) -> Array:
        probability: Array = np.exp2(-self.bits)
        return probability


def logits_in_batches(network: Any, pairs: Sequence[tuple[list[int], list[int]]]) -> Iterator[tuple[int, Tensor]]:
    """For many short pairs of a context and some ids: yield each pair's number, and the logits that predict its ids."""
    sequences = [context + ids[:-1] for context, ids in pairs]
    for numbers in _batches(sequences):
        # Padding goes at the end, where a causal model's earlier positions do not see it.
        width = max(len(sequences[number]) for number in numbers)
        batch = [sequences[number] + [0] * (width - len(sequences[number])) for number in numbers]
        first_kept = min(len(pairs[number][0]) for number in numbers) - 1
        for number, logits in zip(numbers, last_logits(network, batch, count=width - first_kept), strict=True):
            context, ids = pairs[number]
            start = len(context) - 1 - first_kept
            yield number, logits[start : start + len(ids)]


def _batches(sequences: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Yield the numbers of the sequences in batches, each of about one length."""
    batch: list[int] = []
    for number in sorted(range(len(sequences)), key=lambda number: len(sequences[number])):
        if batch and (len(batch) + 1) * len(sequences[number]) > _TOKENS_A_BATCH:
            yield batch
            batch = []
        batch.append(number)
    if batch:
        yield batch


def last_logits(network: Any, batch: Sequence[Sequence[int]], *, count: int) -> Tensor:
    """Return the logits of the last `count` positions of sequences of one length."""
    logits: Tensor = forward(network, batch, count=count, use_cache=False).logits[:, -count:]
    return logits


@torch.no_grad()
def forward(network: Any, batch: Sequence[Sequence[int]], *, count: int, **keywords: Any) -> Any:
    """Run a model of which only the last `count` positions' logits are wanted. Most can be told to spare the rest."""
    if "logits_to_keep" in inspect.signature(network.forward).parameters:
        keywords["logits_to_keep"] = count
    return network(input_ids=torch.tensor(batch, device=network.device), **keywords)


def _with_rows(ids: Sequence[int], logits: Tensor) -> Tensor:
    """Return those of the ids that the model has a logit for. The base has none for most new ones."""
    return torch.tensor([token_id for token_id in ids if token_id < logits.shape[1]], device=logits.device).long()


def _in_bits(nats: Tensor) -> Array:
    return nats.cpu().numpy().astype(np.float64) / math.log(2)

"""What a model pays, in bits, for each token of a window."""

import inspect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vocabsmith.native import Array

_POSITIONS_AT_ONCE = 256  # Logits are widened to float32 this many at a time.


class Bits(NamedTuple):
    """One model's negative log₂ probabilities of some tokens. An id is *unshared* if a patch adds or replaces it."""

    plain: Array  # For each token scored.
    shared: Array  # The same, had the model been kept to the token itself and the ids that both tokenizers share.
    taken: Array  # For each unshared id: its part of the difference between those two, over the whole window.


@torch.no_grad()
def score(network: Any, *, context: Sequence[int], ids: Sequence[int], unshared: Sequence[int]) -> Bits:
    """Return the bits that a model pays for `ids` after reading `context`."""
    logits = _last_logits(network, [*context, *ids[:-1]], count=len(ids))
    all_targets = torch.tensor(list(ids), device=network.device)
    with_rows = [token_id for token_id in unshared if token_id < logits.shape[1]]
    unshared_ids = torch.tensor(with_rows, device=network.device).long()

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


def _last_logits(network: Any, ids: list[int], *, count: int) -> Any:
    """Return the logits of the last `count` positions. Most models can be told to compute no others."""
    keywords = {}
    if "logits_to_keep" in inspect.signature(network.forward).parameters:
        keywords["logits_to_keep"] = count
    output = network(input_ids=torch.tensor([ids], device=network.device), use_cache=False, **keywords)
    return output.logits[0, -count:]


def _in_bits(nats: Tensor) -> Array:
    return nats.cpu().numpy().astype(np.float64) / math.log(2)

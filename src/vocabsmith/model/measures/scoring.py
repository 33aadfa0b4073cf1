"""What a model pays, in bits, for each segment of a window."""

import inspect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from vocabsmith.native import Array

_POSITIONS = 256  # Logits are widened to float32 this many at a time.


class Bits(NamedTuple):
    plain: Array  # For each token scored.
    shared: Array  # The same, had the model been kept to the token itself and the ids that both tokenizers share.
    taken: Array  # For each unshared id: its part of the difference between those two, over the whole window.


@torch.no_grad()
def score(network: Any, context: Sequence[int], ids: Sequence[int], unshared: Sequence[int]) -> Bits:
    """Score `ids` after `context`."""
    read = torch.tensor([[*context, *ids[:-1]]], device=network.device)
    logits = network(input_ids=read, use_cache=False, **_keeping(network, len(ids))).logits[0, -len(ids) :]
    targets = torch.tensor(list(ids), device=network.device)
    others = torch.tensor([index for index in unshared if index < logits.shape[1]], device=network.device).long()
    plain, shared, taken = [], [], torch.zeros(len(others), device=network.device)
    for part, wanted in zip(torch.split(logits, _POSITIONS), torch.split(targets, _POSITIONS), strict=True):
        part = part.float()
        chosen = part.gather(1, wanted[:, None])[:, 0]
        rivals = part[:, others].masked_fill(others == wanted[:, None], -math.inf)
        part[:, others] = -math.inf
        shared.append(part.scatter_(1, wanted[:, None], chosen[:, None]).logsumexp(1) - chosen)
        plain.append(torch.logaddexp(shared[-1], rivals.logsumexp(1) - chosen))
        taken += (plain[-1] - shared[-1]) @ rivals.softmax(1).nan_to_num()
    nats = torch.cat(plain), torch.cat(shared), taken
    return Bits(*(one.cpu().numpy().astype(np.float64) / math.log(2) for one in nats))


def _keeping(network: Any, positions: int) -> dict[str, int]:
    return {"logits_to_keep": positions} if "logits_to_keep" in inspect.signature(network.forward).parameters else {}

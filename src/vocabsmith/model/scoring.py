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
    """For each token scored."""

    plain: Array
    shared: Array  # Had the model been kept to the ids that both tokenizers share.


@torch.no_grad()
def score(network: Any, context: Sequence[int], ids: Sequence[int], barred: Sequence[int] = ()) -> Bits:
    """Score `ids` after `context`. `barred` are the ids that the two tokenizers do not share."""
    read = torch.tensor([[*context, *ids[:-1]]], device=network.device)
    logits = network(input_ids=read, use_cache=False, **_keeping(network, len(ids))).logits[0, -len(ids) :]
    targets = torch.tensor(list(ids), device=network.device)
    barred = [index for index in barred if index < logits.shape[1]]
    plain, shared = [], []
    for part, wanted in zip(torch.split(logits, _POSITIONS), torch.split(targets, _POSITIONS), strict=True):
        part = part.float()
        chosen = part.gather(1, wanted[:, None])[:, 0]
        plain.append(part.logsumexp(1) - chosen)
        part[:, barred] = -math.inf
        shared.append(part.logsumexp(1) - chosen if barred else plain[-1])
    return Bits(*(torch.cat(nats).cpu().numpy().astype(np.float64) / math.log(2) for nats in (plain, shared)))


def _keeping(network: Any, positions: int) -> dict[str, int]:
    return {"logits_to_keep": positions} if "logits_to_keep" in inspect.signature(network.forward).parameters else {}

"""Proof that two models differ only in the rows of a patch, so that they treat a text without its tokens alike."""

import hashlib
from collections.abc import Sequence
from typing import Any

import orjson
import torch

from vocabsmith.model.checkpoint import Checkpoint

# What `adapt` may change in a config. Whether the head is tied shows in its weights.
_HARMLESS_KEYS = ("vocab_size", "tie_word_embeddings", "transformers_version")


def shared_digest(network: Any, checkpoint: Checkpoint, unshared: Sequence[int]) -> str:
    """Return a hash of a model's config and of all its weights, but for the rows of the unshared ids."""
    config = {key: value for key, value in checkpoint.config.items() if key not in _HARMLESS_KEYS}
    digest = hashlib.sha256(orjson.dumps(config, option=orjson.OPT_SORT_KEYS))
    layers = (network.get_input_embeddings(), network.get_output_embeddings())
    by_token = {id(parameter) for layer in layers if layer is not None for parameter in layer.parameters()}
    for name, tensor in sorted(network.state_dict(keep_vars=True).items()):
        shared = tensor.cpu()
        if id(tensor) in by_token:
            shared = shared[~torch.isin(torch.arange(len(shared)), torch.tensor(unshared, dtype=torch.long))]
        digest.update(f"{name} {shared.dtype} {shared.shape}".encode())
        digest.update(shared.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()

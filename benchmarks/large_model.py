"""The memory that training takes beside a 7B model's weights: python benchmarks/large_model.py [--checkpointing]

The model has Qwen2.5-7B's shape and untrained weights, in bfloat16 on the CPU, and needs 16 GB. It takes the largest
pass of the default recipe: one window of 1,024 tokens with a new token near its start. It runs on Linux.
"""

import resource
import sys
import time

import numpy as np
import torch
import transformers

from vocabsmith.model.adapting.reader import ModelReader, checkpoint_layers
from vocabsmith.model.adapting.recipes import Distill
from vocabsmith.model.adapting.rows import NewRows
from vocabsmith.model.windows import Aligned
from vocabsmith.tokenizer.patch_record import Patch

SHAPE = {
    "vocab_size": 152_064,
    "hidden_size": 3584,
    "intermediate_size": 18_944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
}
TOKENS = 1024


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def untrained_network() -> torch.nn.Module:
    """Return the model with the same few random numbers in every matrix, which is far quicker than drawing them all."""
    with torch.device("meta"):
        network = transformers.AutoModelForCausalLM.from_config(transformers.Qwen2Config(**SHAPE), dtype=torch.bfloat16)
    network = network.to_empty(device="cpu").eval().requires_grad_(False)
    for tensor in (*network.parameters(), *network.buffers()):
        tensor.copy_(torch.randn(tensor.shape[-1]) * 0.02)
    return network


def main(checkpointing: bool) -> None:
    network = untrained_network()
    if checkpointing:
        checkpoint_layers(network)
    new_id = SHAPE["vocab_size"]
    rows = NewRows(network, Patch(None, None, {new_id: [5]}), "mean", unwritten=[new_id])
    recipe = Distill(ModelReader(network, [0]), rows)
    base_ids = np.arange(TOKENS)
    borders = np.arange(TOKENS + 1)
    window = Aligned("", base_ids, np.where(base_ids == 5, new_id, base_ids), borders, borders, borders)

    loaded, started = peak_gigabytes(), time.monotonic()
    recipe.loss([window]).backward()
    print(
        f"{loaded:.1f} GB with the weights, {peak_gigabytes():.1f} GB at the peak, {time.monotonic() - started:.0f} s"
    )


if __name__ == "__main__":
    main("--checkpointing" in sys.argv)

"""Load a checkpoint as a torch module. A repository's own code is never run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from vocabsmith.common import distributed
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.model.checkpoint import Checkpoint


def accelerator() -> Any:
    from accelerate import Accelerator

    distributed.wait()
    return Accelerator()


@contextmanager
def quiet() -> Iterator[None]:
    """transformers draws bars and gives advice of its own, which would mix with our output."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def load_network(checkpoint: Checkpoint, device: torch.device) -> Any:
    """Frozen, with dropout off. A GPU keeps the stored precision; most CPUs are far faster in float32."""
    from transformers import AutoModelForCausalLM

    folder = checkpoint.weight_files[0].parent
    if checkpoint.config.get("quantization_config"):
        raise VocabsmithError(f"{checkpoint.name}: is quantized. Give the checkpoint that it was quantized from.")
    try:
        with quiet():
            network, found = AutoModelForCausalLM.from_pretrained(
                folder,
                dtype=torch.float32 if device.type == "cpu" else "auto",
                local_files_only=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
    except Exception as error:  # Every model class has failures of its own.
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise VocabsmithError(
            f"{checkpoint.name}: does not load as a causal language model ({reason}). Give one that transformers has."
        ) from None
    if missing := sorted(found["missing_keys"]):
        raise VocabsmithError(f"{checkpoint.name}: has no weights for {missing[0]}. Give a whole causal model.")
    rows = network.get_input_embeddings().weight.shape[0]
    needed = max(set(checkpoint.tokenizer.backend.get_vocab().values()) - checkpoint.rowless_tokens.keys())
    if needed >= rows:
        raise VocabsmithError(
            f"{checkpoint.name}: its tokenizer has id {needed:,}, and its weights only {rows:,} rows. "
            "Put the model's own tokenizer back, and give the other to `vocabsmith adapt` as --patch."
        )
    network = network.to(device).eval().requires_grad_(False)
    _check_causal(network, checkpoint)
    return network


def _check_causal(network: Any, checkpoint: Checkpoint) -> None:
    """An encoder loads under the same class, and would score a text by reading the answers."""
    ids = torch.tensor([[1, 2, 3], [1, 4, 5]], device=network.device)
    one, other = network(input_ids=ids, use_cache=False).logits[:, 0].float()
    if (one - other).abs().max() > 0.02 * (one.max() - one.min()):
        raise VocabsmithError(f"{checkpoint.name}: looks at later tokens, so it is not causal. Give a decoder.")


def read_tensors(path: Path) -> dict[str, torch.Tensor]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        if path.suffix == ".safetensors":
            return load_file(os.fspath(path))
        return {name: one.clone().contiguous() for name, one in torch.load(path, "cpu", weights_only=True).items()}
    except (SafetensorError, RuntimeError) as error:
        raise VocabsmithError(f"{path}: cannot be read ({error}). Fetch it again.") from None

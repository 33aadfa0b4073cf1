"""Write a checkpoint as GGUF. llama.cpp's own converter refuses a tokenizer whose probe string a literal changes."""

import math
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.engines.gguf_vocabulary import add_vocabulary, vocabulary_kind
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.native import Array

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2}
_FULL_PRECISION_BYTES = 1 << 30  # Larger checkpoints are written as float16, as they would be served.
_BY_URL = "Serve it yourself, and give --url."


def check_convertible(model: Checkpoint) -> None:
    config = model.config
    if config.get("model_type") not in _ARCHITECTURES:
        raise VocabsmithError(
            f"{model.name}: is a {config.get('model_type')} model, and vocabsmith writes GGUF only for the Llama and "
            f"Qwen2 architectures. {_BY_URL}"
        )
    unusual = {
        "a sliding window": config.get("use_sliding_window"),
        "quantized weights": config.get("quantization_config"),
        f"the activation {config.get('hidden_act')}": config.get("hidden_act", "silu") != "silu",
        f"{_rope(config)['rope_type']} positions": _rope(config)["rope_type"] not in ("default", "linear", "llama3"),
        "a tokenizer that is not BPE over bytes": vocabulary_kind(model.tokenizer) is None,
    }
    if found := next((what for what, there in unusual.items() if there), None):
        raise VocabsmithError(f"{model.name}: has {found}, which vocabsmith does not write to GGUF. {_BY_URL}")


def write_gguf(model: Checkpoint, path: Path) -> None:
    from transformers import AutoConfig

    from vocabsmith.model.network import read_tensors

    check_convertible(model)
    config = AutoConfig.from_pretrained(model.folder, local_files_only=True).to_dict()  # With its defaults filled in.
    kind, heads, groups = config["model_type"], config["num_attention_heads"], config["num_key_value_heads"]
    width = config.get("head_dim") or config["hidden_size"] // heads
    halved = sum(file.stat().st_size for file in model.weight_files) > _FULL_PRECISION_BYTES
    writer = gguf.GGUFWriter(path, kind, use_temp_file=halved)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16 if halved else gguf.LlamaFileType.ALL_F32)
    _add_shape(writer, config, width)
    add_vocabulary(writer, model, config["vocab_size"])
    names = gguf.get_tensor_name_map(_ARCHITECTURES[kind], config["num_hidden_layers"])
    for file in model.weight_files:
        for stored, tensor in read_tensors(file).items():
            if stored.endswith("inv_freq") or (stored == "lm_head.weight" and config["tie_word_embeddings"]):
                continue
            if (name := names.get_name(stored, try_suffixes=(".weight", ".bias"))) is None:
                raise VocabsmithError(f"{model.name}: has the tensor {stored}, which GGUF has no place for. {_BY_URL}")
            values = tensor.float().numpy()
            if kind == "llama" and (".q_proj." in stored or ".k_proj." in stored):
                values = _interleaved(values, heads if ".q_proj." in stored else groups)
            writer.add_tensor(name, values.astype(np.float16) if halved and values.ndim > 1 else values)
    if (rope := _rope(config))["rope_type"] == "llama3":
        writer.add_tensor("rope_freqs.weight", _llama3_factors(rope, width))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10_000.0), "rope_type": given.get("type", "default"), **given}


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any], width: int) -> None:
    rope = _rope(config)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(width)
    writer.add_value_length(width)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(width)
    writer.add_rope_freq_base(float(rope["rope_theta"]))
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(float(rope["factor"]))


def _interleaved(values: Array, heads: int) -> Array:
    """transformers rotates a head's first half against its second. llama.cpp's Llama rotates neighbours."""
    return values.reshape(heads, 2, -1, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)


def _llama3_factors(rope: dict[str, Any], width: int) -> Array:
    """How much each rotation is slowed: the fast ones not at all, the slow ones by the whole factor."""
    turns = rope["original_max_position_embeddings"] / (
        2 * math.pi * rope["rope_theta"] ** (np.arange(0, width, 2) / width)
    )
    kept = np.clip((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0, 1)
    factors: Array = (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)
    return factors

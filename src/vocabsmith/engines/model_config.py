"""What a model's `config.json` says of how an engine will serve it. A field of the wrong type counts as missing."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vocabsmith.tokenizer import hub
from vocabsmith.tokenizer.loading import read_json

_LANGUAGE_MODEL_KEYS = ("text_config", "llm_config", "language_config")
# The first that is there holds. Command R has a `model_max_length` far above its positions.
_CONTEXT_KEYS = (
    "model_max_length",
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "max_sequence_length",
)
_SCALED_ROPE_TYPES = ("linear", "dynamic")  # For the others, the context in the config is already the scaled one.

_LAYER_KEYS = ("layer_types", "layers_block_type", "block_types")
_WINDOW_KEYS = ("sliding_window", "attention_chunk_size", "attention_window_size")
_WINDOW_LAYERS = {"sliding_attention", "chunked_attention", "hybrid_sliding", "compressed_sparse_attention"}
_RECURRENT_LAYERS = {"linear_attention", "mamba", "conv", "recurrent", "hybrid", "hybrid_sliding"}
# A config that does not list its layers has one of these if some of them are recurrent.
_RECURRENT_KEYS = (
    "mamba_d_state",
    "ssm_state_size",
    "state_size",
    "conv_L_cache",
    "linear_attn_config",
    "linear_conv_kernel_dim",
)
_MINIMAX_LINEAR = 0  # In `attn_type_list`, where 1 is full attention.


@dataclass(frozen=True)
class ModelConfig:
    """The `config.json` in a folder."""

    folder: Path
    fields: dict[str, Any]

    @classmethod
    def of(cls, folder: Path) -> "ModelConfig":
        """Read a folder's config. If it has none, nothing is known."""
        path = folder / "config.json"
        return cls(folder, read_json(path) if path.is_file() else {})

    @property
    def model_type(self) -> str:
        return str(self.fields.get("model_type", ""))

    @property
    def architecture(self) -> str:
        """The name of the model's class, such as "LlamaForCausalLM"."""
        names = self.fields.get("architectures")
        return str(names[0]) if isinstance(names, list) and names else ""

    @property
    def context(self) -> int | None:
        """The most tokens that a request may have, its output included."""
        positions = _first_count(self._language_model, _CONTEXT_KEYS)
        if positions is None or "gemma3" in self.model_type:  # Gemma 3's is already scaled.
            return positions
        factor = self._rope.get("factor")
        is_scaled = self.rope_type in _SCALED_ROPE_TYPES
        if is_scaled and isinstance(factor, int | float) and 1 < positions * factor < math.inf:
            return int(positions * factor)
        return positions

    @property
    def original_context(self) -> int | None:
        """The context before the positions were stretched, if the config has it at its top."""
        return _first_count(self.fields, ("original_max_position_embeddings",))

    @property
    def rope_type(self) -> str:
        """How the positions are stretched, such as "yarn" or "longrope"."""
        return str(self._rope.get("rope_type") or self._rope.get("type") or "default")

    @property
    def window(self) -> int | None:
        """How many tokens back some layers attend, if not all of them see the whole prompt."""
        fields, layers = self._language_model, self._layer_types
        if fields.get("use_sliding_window") is False or (layers and not layers & _WINDOW_LAYERS):
            return None
        return _first_count(fields, _WINDOW_KEYS)

    @property
    def has_recurrent_layers(self) -> bool:
        """Whether some layers keep one running state, as Mamba's do, rather than keys and values for each token."""
        if layers := self._layer_types:
            return bool(layers & _RECURRENT_LAYERS)
        fields = self._language_model
        if isinstance(fields.get("attn_type_list"), list):
            return _MINIMAX_LINEAR in fields["attn_type_list"]
        return any(fields.get(key) for key in _RECURRENT_KEYS)

    def has_mistral_format(self) -> bool:
        """Return whether the weights and the tokenizer are also there in Mistral's own format."""
        if hub.is_fetched(self.folder):  # Those files are large, and we have not fetched them.
            return bool(hub.MISTRAL_FAMILY.search(self.model_type)) and (self.folder / hub.MISTRAL_CONFIG).is_file()
        has_tokenizer = (self.folder / "tekken.json").is_file() or any(self.folder.glob("tokenizer.model.v*"))
        return has_tokenizer and any(self.folder.glob("consolidated*.safetensors"))

    @property
    def _language_model(self) -> dict[str, Any]:
        """The fields of the language model, which a model that also sees images holds inside its own."""
        inner = (self.fields.get(key) for key in _LANGUAGE_MODEL_KEYS)
        return next((fields for fields in inner if isinstance(fields, dict)), self.fields)

    @property
    def _rope(self) -> dict[str, Any]:
        rope = self._language_model.get("rope_parameters") or self._language_model.get("rope_scaling")
        return rope if isinstance(rope, dict) else {}

    @property
    def _layer_types(self) -> set[str]:
        listed = (self._language_model.get(key) for key in _LAYER_KEYS)
        return {str(layer) for layers in listed if isinstance(layers, list) for layer in layers}


def _first_count(fields: dict[str, Any], keys: tuple[str, ...]) -> int | None:
    """Return the first of these fields that is a whole number above 0."""
    values = (fields.get(key) for key in keys)
    return next((value for value in values if type(value) is int and value > 0), None)

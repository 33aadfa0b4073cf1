"""Write an adapted checkpoint: the base's own tensors, in their own precision, with the new rows put in."""

import copy
import errno
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.output import FileContent
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.network import read_tensors
from vocabsmith.model.rows import NewRows
from vocabsmith.tokenizer.export import as_json
from vocabsmith.tokenizer.loading import read_config
from vocabsmith.tokenizer.patch_record import Patch, patch_folder_files, read_origin


def size_after(patch: Patch, rows: NewRows) -> int:
    """Spare rows are used first, and a matrix never shrinks."""
    return max(rows.old, max(patch.ids) + 1)


def stored_names(base: Checkpoint, network: Any) -> dict[str, str]:
    """Map the stored tensors that have a row for each token to their part in `NewRows`.

    They are known by their values, since transformers renames tensors as it loads them.
    """
    head = network.get_output_embeddings()
    parts = {"inputs": network.get_input_embeddings().weight, "outputs": head.weight, "bias": head.bias}
    own_name = {id(parameter): name for name, parameter in network.named_parameters()}
    names = {}
    for path in base.weight_files:
        for name, stored in read_tensors(path).items():
            equal = [
                part
                for part, loaded in parts.items()
                if loaded is not None and loaded.shape == stored.shape and torch.equal(stored.to(loaded), loaded)
            ]
            if equal:
                names[name] = next((part for part in equal if own_name[id(parts[part])].endswith(name)), equal[0])
    found = {id(parts[part]) for part in names.values()}
    if any(loaded is not None and id(loaded) not in found for loaded in parts.values()):
        raise VocabsmithError(
            f"{base.name}: stores its token rows in a form that we cannot extend. Save it anew with save_pretrained."
        )
    return names


def light_files(base: Checkpoint, patch: Patch, size: int) -> dict[str, bytes]:
    """All that `AutoTokenizer` reads."""
    config = copy.deepcopy(base.config)
    inner = config.get("text_config")
    for holder in (config, inner) if isinstance(inner, dict) else (config,):
        if "vocab_size" in holder or holder is (inner or config):
            holder["vocab_size"] = size
    settings = read_config(base.tokenizer) | read_config(patch.patched)
    return {
        "config.json": as_json(config),
        **patch_folder_files(base.tokenizer, patch.patched, settings, read_origin(patch.patched.folder)),
    }


def weight_files(base: Checkpoint, patch: Patch, rows: NewRows, names: Mapping[str, str]) -> dict[str, FileContent]:
    count = len(base.weight_files)
    shards = {
        "model.safetensors" if count == 1 else f"model-{number:05d}-of-{count:05d}.safetensors": path
        for number, path in enumerate(base.weight_files, 1)
    }
    index: dict[str, Any] = {"metadata": {"total_size": 0}, "weight_map": {}}

    def write_shard(source: Path, path: Path) -> None:
        tensors = read_tensors(source)
        for name in tensors.keys() & names.keys():
            tensors[name] = _with_rows(tensors[name], getattr(rows, names[name]), patch.ids, size_after(patch, rows))
        index["weight_map"] |= dict.fromkeys(tensors, path.name)
        index["metadata"]["total_size"] += sum(one.nbytes for one in tensors.values())
        try:
            save_file(tensors, path, {"format": "pt"})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from None
        shutil.copymode(path.with_name("config.json"), path)  # safetensors leaves it unreadable to others.

    files: dict[str, FileContent] = {name: partial(write_shard, source) for name, source in shards.items()}
    if count > 1:
        files["model.safetensors.index.json"] = lambda path: path.write_bytes(as_json(index))
    if (generation := base.folder / "generation_config.json").is_file():
        files[generation.name] = generation.read_bytes()
    return files


def _with_rows(stored: Tensor, new: Tensor, ids: list[int], size: int) -> Tensor:
    grown = stored.new_zeros((size, *stored.shape[1:]))
    grown[: len(stored)] = stored
    grown[len(stored) :] = stored.mean(0)  # For a gap in the ids. A row of zeros could be the likeliest token.
    grown[ids] = new.detach().to(stored)
    return grown

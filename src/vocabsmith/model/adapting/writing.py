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
from vocabsmith.model.adapting.rows import NewRows
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.network import read_tensors
from vocabsmith.tokenizer.export import as_json
from vocabsmith.tokenizer.loading import read_config
from vocabsmith.tokenizer.patch_record import Patch, patch_folder_files, read_origin


def find_row_tensors(base: Checkpoint, network: Any) -> dict[str, str]:
    """Map the name of each stored tensor that has a row for each token to the attribute of `NewRows` that extends it.

    The tensors are known by their values, since transformers renames them as it loads them.
    """
    head = network.get_output_embeddings()
    loaded = {"inputs": network.get_input_embeddings().weight, "outputs": head.weight}
    if head.bias is not None:
        loaded["bias"] = head.bias
    loaded_name = {id(parameter): name for name, parameter in network.named_parameters()}

    attribute_of = {}
    for path in base.weight_files:
        for name, stored in read_tensors(path).items():
            equal = [attribute for attribute, parameter in loaded.items() if _same_values(stored, parameter)]
            # An untied model may have two tables that are equal. Then the name decides.
            named_alike = [attribute for attribute in equal if loaded_name[id(loaded[attribute])].endswith(name)]
            if equal:
                attribute_of[name] = (named_alike or equal)[0]

    matched = {id(loaded[attribute]) for attribute in attribute_of.values()}  # Tied tables are one parameter.
    if any(id(parameter) not in matched for parameter in loaded.values()):
        raise VocabsmithError(
            f"{base.name}: stores its token rows in a form that we cannot extend. Save it anew with save_pretrained."
        )
    return attribute_of


def _same_values(stored: Tensor, loaded: Tensor) -> bool:
    return stored.shape == loaded.shape and torch.equal(stored.to(loaded), loaded)


def tokenizer_and_config_files(base: Checkpoint, patch: Patch, vocab_size: int) -> dict[str, bytes]:
    """Return the checkpoint's `config.json`, its tokenizer and the patch's record: all that `AutoTokenizer` reads."""
    config = copy.deepcopy(base.config)
    text_config = config.get("text_config")
    if text_config and isinstance(text_config, dict):  # The language model inside one that also sees images.
        text_config["vocab_size"] = vocab_size
    if not text_config or "vocab_size" in config:
        config["vocab_size"] = vocab_size
    tokenizer_config = read_config(base.tokenizer) | read_config(patch.patched)
    return {
        "config.json": as_json(config),
        **patch_folder_files(base.tokenizer, patch.patched, tokenizer_config, read_origin(patch.patched)),
    }


def weight_files(
    base: Checkpoint, patch: Patch, rows: NewRows, row_tensors: Mapping[str, str]
) -> dict[str, FileContent]:
    """Return the checkpoint's other files. `row_tensors` is from `find_row_tensors`.

    A shard is read only when it is written, so that one is in memory at a time. The files must be written in order,
    and after `config.json`: the index lists what the shards turned out to hold.
    """
    index: dict[str, Any] = {"metadata": {"total_size": 0}, "weight_map": {}}

    def write_shard(source: Path, path: Path) -> None:
        tensors = read_tensors(source)
        for name in tensors.keys() & row_tensors.keys():
            new_rows = getattr(rows, row_tensors[name])
            tensors[name] = _with_rows(tensors[name], new_rows, ids=patch.ids, size=rows.vocab_size)
        index["weight_map"] |= dict.fromkeys(tensors, path.name)
        index["metadata"]["total_size"] += sum(tensor.nbytes for tensor in tensors.values())
        try:
            save_file(tensors, path, {"format": "pt"})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from None
        shutil.copymode(path.with_name("config.json"), path)  # safetensors leaves it unreadable to others.

    files: dict[str, FileContent] = {}
    shard_count = len(base.weight_files)
    if shard_count == 1:
        files["model.safetensors"] = partial(write_shard, base.weight_files[0])
    else:
        for number, source in enumerate(base.weight_files, 1):
            files[f"model-{number:05d}-of-{shard_count:05d}.safetensors"] = partial(write_shard, source)
        files["model.safetensors.index.json"] = lambda path: path.write_bytes(as_json(index))
    generation_config = base.folder / "generation_config.json"
    if generation_config.is_file():
        files[generation_config.name] = generation_config.read_bytes()
    return files


def _with_rows(stored: Tensor, new_rows: Tensor, *, ids: list[int], size: int) -> Tensor:
    """Return a stored table grown to `size` rows, with the new ones at their ids."""
    grown = stored.new_zeros((size, *stored.shape[1:]))
    grown[: len(stored)] = stored
    grown[len(stored) :] = stored.mean(0)  # For a gap in the ids. A row of zeros could be the likeliest token.
    grown[ids] = new_rows.detach().to(stored)
    return grown

"""The stored tensors that have a row for each token, and how a patch's rows go into them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.model.adapting.rows import NewRows
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.network import quiet, read_tensors


@dataclass(frozen=True)
class TokenTables:
    """Where a checkpoint keeps its input rows, its output rows and their biases."""

    kinds: dict[str, str]  # By stored name: "inputs", "outputs" or "bias". A tied table is "inputs".
    inputs_name: str  # As transformers would store the two tables, whichever of them is stored.
    outputs_name: str

    @classmethod
    def of(cls, model: Checkpoint, network: Any) -> "TokenTables":
        """Find the tensors by their values, since transformers renames them as it loads them."""
        embedding = network.get_input_embeddings()
        head = network.get_output_embeddings()
        loaded = {"inputs": embedding.weight, "outputs": head.weight}
        if head.bias is not None:
            loaded["bias"] = head.bias
        loaded_name = {id(parameter): name for name, parameter in network.named_parameters()}

        kinds = {}
        for path in model.weight_files:
            for name, stored in read_tensors(path).items():
                equal = [kind for kind, parameter in loaded.items() if _same_values(stored, parameter)]
                # An untied model may have two tables that are equal. Then the name decides.
                named_alike = [kind for kind in equal if loaded_name[id(loaded[kind])].endswith(name)]
                if equal:
                    kinds[name] = (named_alike or equal)[0]

        matched = {id(loaded[kind]) for kind in kinds.values()}  # Tied tables are one parameter.
        if any(id(parameter) not in matched for parameter in loaded.values()):
            raise VocabsmithError(
                f"{model.name}: stores its token rows in a form that we cannot extend. "
                "Save it anew with save_pretrained."
            )
        return cls(kinds, *_stored_names(network, [embedding, head]))

    def with_rows(self, tensors: dict[str, Tensor], rows: NewRows) -> dict[str, Tensor]:
        """Return a shard's tensors with the new rows put in."""
        kinds = self.kinds
        if rows.unties:
            tensors, kinds = self._untied(tensors)
        grown = dict(tensors)
        for name in tensors.keys() & kinds.keys():
            if kinds[name] == "inputs":
                grown[name] = _with_rows(tensors[name], rows.inputs, rows.ids, rows.vocab_size)
            else:
                grown[name] = _with_rows(tensors[name], getattr(rows, kinds[name]), rows.written_ids, rows.vocab_size)
                grown[name][rows.unwritten_ids] = mean_row(tensors[name])
        return grown

    def _untied(self, tensors: dict[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, str]]:
        """Return a shard's tensors and their kinds, with the tied table once as each kind if this shard has it."""
        tied_names = [name for name, kind in self.kinds.items() if kind == "inputs"]
        inputs_name = next((name for name in tied_names if not name.endswith(self.outputs_name)), self.inputs_name)
        untied = {name: tensor for name, tensor in tensors.items() if name not in tied_names}
        if tied_names[0] in tensors:
            untied[inputs_name] = untied[self.outputs_name] = tensors[tied_names[0]]
        return untied, {**self.kinds, inputs_name: "inputs", self.outputs_name: "outputs"}


def mean_row(table: Tensor) -> Tensor:
    """Return the row for an id that the model must not write.

    Its logit is the mean of the others, whatever the model has read. So it is never the top choice, and never likelier
    than a uniform guess would make it. A row of zeros could be the likeliest of all.
    """
    return table.mean(0, dtype=torch.float32).to(table.dtype)


def _stored_names(network: Any, tables: Sequence[nn.Module]) -> Iterator[str]:
    """Yield the name that `save_pretrained` gives each table, which is the one that engines look for."""
    from transformers.core_model_loading import revert_weight_conversion

    # A loaded model knows only how the tensors in its files were renamed, and a tied head is not among them.
    with torch.device("meta"), quiet():
        never_loaded = type(network)(network.config)
    module_name = {module: name for name, module in network.named_modules()}
    for table in tables:
        yield from revert_weight_conversion(never_loaded, {f"{module_name[table]}.weight": torch.empty(0)})


def _same_values(stored: Tensor, loaded: Tensor) -> bool:
    return stored.shape == loaded.shape and torch.equal(stored.to(loaded), loaded)


def _with_rows(stored: Tensor, new_rows: Tensor, ids: list[int], size: int) -> Tensor:
    """Return a stored table grown to `size` rows, with the new ones at their ids."""
    grown = stored.new_zeros((size, *stored.shape[1:]))
    grown[: len(stored)] = stored
    grown[len(stored) :] = mean_row(stored)  # For a gap in the ids.
    grown[ids] = new_rows.detach().to(stored)
    return grown

"""Split a task that comes in one file. A split is the indexes of the training examples, and those of the test."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.common.extras import require
from vocabsmith.native import Array


def shuffled(count: int, seed: int = 0) -> Array:
    """Return the numbers below `count` in a random order.

    A task keeps the default seed, so that every arm and seed sees the same examples.
    """
    return np.argsort(np.random.PCG64(seed).random_raw(count), kind="stable")


def random_split(texts: Sequence[tuple[str, ...]]) -> tuple[list[int], list[int]]:
    """Keep a fifth of the distinct texts for the test. The copies of a text stay together."""
    distinct = list(dict.fromkeys(texts))
    held_out = {distinct[index] for index in shuffled(len(distinct))[: len(distinct) // 5]}
    train = [index for index, text in enumerate(texts) if text not in held_out]
    test = [index for index, text in enumerate(texts) if text in held_out]
    return train, test


def scaffolds(molecules: Sequence[str]) -> list[str | None]:
    """Return each molecule's rings and linkers (Bemis and Murcko, 1996), or None where RDKit cannot read its SMILES."""
    require("A scaffold split", "rdkit")
    from rdkit import Chem, rdBase
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    def scaffold_of(smiles: str) -> str | None:
        molecule = Chem.MolFromSmiles(smiles)
        return None if molecule is None else MurckoScaffoldSmiles(mol=molecule, includeChirality=False)

    with rdBase.BlockLogs():
        return [scaffold_of(smiles) for smiles in molecules]


def scaffold_split(molecule_scaffolds: Sequence[str | None]) -> tuple[list[int], list[int]]:
    """Split by scaffold, as MoleculeNet does (Wu et al., 2018).

    The commonest fill 80% for training, then 10% to validate, which we do not use, and the rest is the test. A
    molecule that could not be read is on neither side.
    """
    groups: dict[str, list[int]] = {}
    for index, scaffold in enumerate(molecule_scaffolds):
        if scaffold is not None:
            groups.setdefault(scaffold, []).append(index)
    total = sum(len(group) for group in groups.values())
    train: list[int] = []
    validation: list[int] = []
    test: list[int] = []
    for group in sorted(groups.values(), key=lambda group: (len(group), group[0]), reverse=True):
        if len(train) + len(group) <= 0.8 * total:
            train += group
        elif len(train) + len(validation) + len(group) <= 0.9 * total:
            validation += group
        else:
            test += group
    return sorted(train), sorted(test)

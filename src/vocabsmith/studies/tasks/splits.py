"""Split a task that comes in one file."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.common.extras import require
from vocabsmith.native import Array

Places = list[int]


def shuffled(count: int, seed: int = 0) -> Array:
    """A task keeps the default seed, so that every arm and seed sees the same examples."""
    return np.argsort(np.random.PCG64(seed).random_raw(count), kind="stable")


def random_split(texts: Sequence[tuple[str, ...]]) -> tuple[Places, Places]:
    """A fifth of the distinct texts is for the test. The copies of a text stay together."""
    distinct = list(dict.fromkeys(texts))
    held = {distinct[at] for at in shuffled(len(distinct))[: len(distinct) // 5]}
    return [at for at, one in enumerate(texts) if one not in held], [at for at, one in enumerate(texts) if one in held]


def scaffolds(molecules: Sequence[str]) -> list[str | None]:
    """Each molecule's rings and linkers (Bemis and Murcko, 1996), or None where RDKit cannot read it."""
    require("A scaffold split", "rdkit")
    from rdkit import Chem, rdBase
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    with rdBase.BlockLogs():
        parsed = map(Chem.MolFromSmiles, molecules)
        return [None if one is None else MurckoScaffoldSmiles(mol=one, includeChirality=False) for one in parsed]


def scaffold_split(cores: Sequence[str | None]) -> tuple[Places, Places]:
    """MoleculeNet's split (Wu et al., 2018): the commonest scaffolds fill 80%, then 10% to validate, then the test."""
    groups: dict[str, Places] = {}
    for at, core in enumerate(cores):
        if core is not None:
            groups.setdefault(core, []).append(at)
    total = sum(map(len, groups.values()))
    train, validation, test = list[int](), list[int](), list[int]()
    for group in sorted(groups.values(), key=lambda one: (len(one), one[0]), reverse=True):
        if len(train) + len(group) <= 0.8 * total:
            train += group
        elif len(train) + len(validation) + len(group) <= 0.9 * total:
            validation += group
        else:
            test += group
    return sorted(train), sorted(test)

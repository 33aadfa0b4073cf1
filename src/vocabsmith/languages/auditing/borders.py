"""How many token borders fall inside a syllable or an atom."""

import itertools
from collections.abc import Sequence

import numpy as np

from vocabsmith.inputs.domains import guess_domain
from vocabsmith.native import Array
from vocabsmith.tokenizer.loaded import Spans
from vocabsmith.tokenizer.whole_units import ATOMS, SYLLABLES, UNITS

_LOOKED_AT = 200


def unit_of(documents: Sequence[str]) -> str | None:
    """Which units a text has, by its first documents."""
    opening = [document[:10_000] for document in documents[:_LOOKED_AT]]
    if guess_domain([document.encode() for document in opening]) == "smiles":
        return ATOMS
    text = "".join(opening)
    return SYLLABLES if 5 * sum(map(len, UNITS[SYLLABLES].findall(text))) > len(text) else None


class Units:
    """Where the units of some documents lie."""

    def __init__(self, documents: Sequence[str], unit: str) -> None:
        text = "\n".join([*documents, ""])
        self._firsts = np.cumsum([0, *(len(document) + 1 for document in documents)])[:-1]
        spans = _flat([[found.span() for found in UNITS[unit].finditer(text)]])
        steps = np.bincount(spans[:, 0], minlength=len(text) + 1) - np.bincount(spans[:, 1], minlength=len(text) + 1)
        self._within = np.cumsum(steps) > 0  # By character.
        self._goes_on = self._within.copy()
        self._goes_on[spans[:, 0]] = False

    def borders(self, spans: Sequence[Spans]) -> tuple[Array, Array]:
        """By document: the borders between tokens that are inside a unit, and all of them."""
        lengths, flat = np.array(list(map(len, spans))), _flat(spans)
        document = np.repeat(np.arange(len(spans)), lengths)
        place = flat[1:, 0] + self._firsts[document[1:]]
        in_a_character = (flat[1:, 0] < flat[:-1, 1]) & self._within[place]
        inside = (self._goes_on[place] | in_a_character) & (document[1:] == document[:-1])
        return np.bincount(document[1:][inside], minlength=len(spans)), np.maximum(lengths - 1, 0)


def _flat(spans: Sequence[Spans]) -> Array:
    return np.fromiter(itertools.chain.from_iterable(itertools.chain.from_iterable(spans)), np.int64).reshape(-1, 2)

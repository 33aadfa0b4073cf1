"""The text that a report colours, where the user gave none."""

import re
from collections.abc import Sequence

import numpy as np

from vocabsmith.building.bpe.table import CountTable

_CHARACTERS = 240


def sample_of_documents(documents: Sequence[bytes]) -> str:
    """A stretch from the middle of the first documents, since the very start is often a title or a licence."""
    long_enough = [one for one in documents if len(one) >= _CHARACTERS / 2] or [max(documents, key=len)]
    document = long_enough[len(long_enough) // 2]
    if len(document) > 20 * _CHARACTERS:
        document = document[len(document) // 2 :][: 20 * _CHARACTERS].split(b"\n", 1)[-1] or document
    text = document[: 4 * _CHARACTERS + 4].decode(errors="ignore")
    return text if len(text) <= _CHARACTERS else re.sub(r"\s+\S{0,24}\Z", "", text[:_CHARACTERS])


def sample_of_table(ordered: CountTable) -> str:
    """A table has no sentences, so take pre-tokens from the commonest to the rare."""
    if not len(ordered.counts):
        return ""
    ranks = np.unique(np.geomspace(1, len(ordered.counts), 30).astype(np.int64)) - 1
    return b"".join(word[:_CHARACTERS] for word in ordered.take(ranks).to_dict()).decode(errors="ignore")[:_CHARACTERS]

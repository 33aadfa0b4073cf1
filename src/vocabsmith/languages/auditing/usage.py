"""Run a tokenizer over a text, and keep what adds up."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from vocabsmith.languages.auditing.borders import Units
from vocabsmith.languages.auditing.texts import Column
from vocabsmith.native import Array
from vocabsmith.tokenizer.loaded import LoadedTokenizer, Spans


class Usage:
    def __init__(self, tokenizer: LoadedTokenizer) -> None:
        self.tokenizer = tokenizer
        self.tokens, self.pre_tokens = Column(), Column()
        self.inner_borders, self.borders = Column(), Column()  # Filled only for a text that has units.
        self.changed_documents = 0
        self.lost: Counter[str] = Counter()
        self._counts = np.zeros(0, np.int64)

    def add(self, documents: Sequence[str], units: Units | None = None) -> None:
        tokenizer, unknown = self.tokenizer, self.tokenizer.unknown_id
        spans: list[Spans] = []
        ids, pre_tokens = tokenizer.encode(documents, spans if units else None)
        if units:
            inside, every = units.borders(spans)
            self.inner_borders.add(inside)
            self.borders.add(every)
        lengths = list(map(len, ids))
        counts = np.bincount(
            np.fromiter(itertools.chain.from_iterable(ids), np.int64, sum(lengths)), minlength=len(self._counts)
        )
        if unknown is not None:  # Or the letters of "<unk>" would stand in for letters that were lost.
            ids = [
                self._without_unknown(one, document) if unknown in one else one
                for one, document in zip(ids, documents, strict=True)
            ]
        for index, (document, back) in enumerate(zip(documents, tokenizer.decode(ids), strict=True)):
            if back != document and self._note_loss(document, back) and unknown is None:
                pre_tokens[index] = len(tokenizer.pre_tokens(document))  # The last ones may have left no token.
        counts[: len(self._counts)] += self._counts
        self._counts = counts
        self.tokens.add(lengths)
        self.pre_tokens.add(pre_tokens)

    @property
    def unknown_tokens(self) -> int:
        unknown = self.tokenizer.unknown_id
        return 0 if unknown is None else int(self._counts[unknown : unknown + 1].sum())

    def ordinary_counts(self) -> Array:
        """The count of each token that is not special."""
        return np.delete(self._counts, [index for index in self.tokenizer.special_ids if index < len(self._counts)])

    def _without_unknown(self, ids: list[int], document: str) -> list[int]:
        unknown = self.tokenizer.unknown_id
        spelled_out = self.tokenizer.decode([ids])[0] == document  # The text itself says "<unk>".
        return ids if spelled_out else [index for index in ids if index != unknown]

    def _note_loss(self, document: str, back: str) -> bool:
        """Canonically equivalent text is the same text, and a space put in front loses nothing."""
        document, back = (unicodedata.normalize("NFC", one) for one in (document, back))
        if back in (document, " " + document):
            return False
        self.changed_documents += 1
        self.lost.update(Counter(document) - Counter(back))
        return True

"""One text under two tokenizers, cut only where both have a token border."""

import itertools
from dataclasses import dataclass

import numpy as np

from vocabsmith.native import Array
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.patch_record import Patch


@dataclass(frozen=True)
class Aligned:
    """A *segment* runs from one shared border to the next. Most are one token that both tokenizers have.

    With `ab` new, `xaby` is `x a b y` and `x ab y`: `old_at` is 0 1 3 4 and `new_at` is 0 1 2 3.
    """

    text: str
    old: Array
    new: Array
    old_at: Array  # By border, both ends included: how many old tokens come before it,
    new_at: Array  # how many new ones,
    characters: Array  # and how many characters.

    @classmethod
    def of(cls, text: str, patch: Patch) -> "Aligned":
        (old, old_starts, old_at), (new, new_starts, new_at) = (
            _borders(text, tokenizer) for tokenizer in (patch.base, patch.patched)
        )
        characters, in_old, in_new = np.intersect1d(old_starts, new_starts, return_indices=True)
        return cls(text, old, new, old_at[in_old], new_at[in_new], characters)

    @property
    def segments(self) -> int:
        return len(self.characters) - 1

    @property
    def text_bytes(self) -> int:
        return len(self.text[self.characters[0] : self.characters[-1]].encode())

    def cut(self, first: int, last: int) -> "Aligned":
        """The part between two borders."""
        old_at, new_at = self.old_at[first : last + 1], self.new_at[first : last + 1]
        old, new = self.old[old_at[0] : old_at[-1]].copy(), self.new[new_at[0] : new_at[-1]].copy()
        return Aligned(
            self.text, old, new, old_at - old_at[0], new_at - new_at[0], self.characters[first : last + 1].copy()
        )

    def forward(self, border: int, tokens: int) -> int:
        """The furthest border that is within so many tokens in both spellings. It may be the same one."""
        return min(int(np.searchsorted(at, at[border] + tokens, "right")) - 1 for at in (self.old_at, self.new_at))

    def back(self, border: int, tokens: int) -> int:
        return max(int(np.searchsorted(at, at[border] - tokens)) for at in (self.old_at, self.new_at))

    def tiles(self, tokens: int) -> list[tuple[int, int]]:
        """Cover the text with windows. A segment that is longer than a window makes one of its own."""
        borders = [0]
        while borders[-1] < self.segments:
            borders.append(max(self.forward(borders[-1], tokens), borders[-1] + 1))
        return list(itertools.pairwise(borders))


def _borders(text: str, tokenizer: JsonTokenizer) -> tuple[Array, Array, Array]:
    """Return the ids, the characters at which a token starts afresh, and how many tokens come before each."""
    (encoding,) = tokenizer.encodings([text])
    spans = np.array(encoding.offsets, np.int32).reshape(-1, 2)
    reached = np.maximum.accumulate(spans[:, 1])
    clean = np.flatnonzero((spans[1:, 0] >= reached[:-1]) & (spans[1:, 0] > spans[:-1, 0]) & (spans[1:, 0] < len(text)))
    starts, before = np.r_[0, spans[clean + 1, 0], len(text)], np.r_[0, clean + 1, len(spans)]
    return np.array(encoding.ids, np.int32), starts, before

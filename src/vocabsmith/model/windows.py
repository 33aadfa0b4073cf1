"""One text under a patch's two tokenizers, cut only where both have a token border."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.patch_record import Patch


@dataclass(frozen=True)
class Aligned:
    """A text, or a window of it, in the base's spelling and in the patched one.

    A *border* is a place where both spellings start a token. Borders are numbered from 0, and include both ends. A
    *span* runs from one border to the next, and most spans are one token that both tokenizers have.

    With `ab` new, `xaby` is `x a b y` and `x ab y`. That is three spans: `base_borders` is 0 1 3 4, and
    `patched_borders` is 0 1 2 3.
    """

    text: str  # All of it, even in a window.
    base_ids: Array
    patched_ids: Array
    base_borders: Array  # For each border: how many of `base_ids` come before it,
    patched_borders: Array  # how many of `patched_ids`,
    character_borders: Array  # and how many characters of `text`.

    @classmethod
    def of(cls, text: str, patch: Patch) -> "Aligned":
        """Encode a text with both tokenizers, and find the borders that they share."""
        base = _spell(text, patch.base)
        patched = _spell(text, patch.patched)
        shared, in_base, in_patched = np.intersect1d(base.characters, patched.characters, return_indices=True)
        return cls(
            text=text,
            base_ids=base.ids,
            patched_ids=patched.ids,
            base_borders=base.tokens[in_base],
            patched_borders=patched.tokens[in_patched],
            character_borders=shared,
        )

    @property
    def span_count(self) -> int:
        """The number of spans, which is also the number of the last border."""
        return len(self.character_borders) - 1

    @property
    def text_bytes(self) -> int:
        return len(self.text[self.character_borders[0] : self.character_borders[-1]].encode())

    def cut(self, first: int, last: int) -> "Aligned":
        """Return the window between two borders. It is a copy, so it does not keep the whole text's arrays alive."""
        base_borders = self.base_borders[first : last + 1]
        patched_borders = self.patched_borders[first : last + 1]
        return Aligned(
            text=self.text,
            base_ids=self.base_ids[base_borders[0] : base_borders[-1]].copy(),
            patched_ids=self.patched_ids[patched_borders[0] : patched_borders[-1]].copy(),
            base_borders=base_borders - base_borders[0],
            patched_borders=patched_borders - patched_borders[0],
            character_borders=self.character_borders[first : last + 1].copy(),
        )

    def before(self, replaced_ids: Sequence[int]) -> "Aligned":
        """Cut it short before any old token that a patch has replaced, which the adapted model cannot write."""
        replaced = np.flatnonzero(np.isin(self.base_ids, replaced_ids))
        if not len(replaced):
            return self
        return self.cut(0, int(np.searchsorted(self.base_borders, replaced[0], "right")) - 1)

    def spans_of(self, ids: Sequence[int]) -> tuple[Array, Array]:
        """Return each of these ids that stands in the patched spelling, in order, and the span that it stands in."""
        positions = np.flatnonzero(np.isin(self.patched_ids, ids))
        return self.patched_ids[positions], np.searchsorted(self.patched_borders, positions, "right") - 1

    def border_after(self, border: int, tokens: int) -> int:
        """Return the last border that is at most `tokens` after `border` in both spellings. It may be `border`."""
        return min(
            int(np.searchsorted(borders, borders[border] + tokens, "right")) - 1
            for borders in (self.base_borders, self.patched_borders)
        )

    def border_before(self, border: int, tokens: int) -> int:
        """Return the first border that is at most `tokens` before `border` in both spellings. It may be `border`."""
        return max(
            int(np.searchsorted(borders, borders[border] - tokens))
            for borders in (self.base_borders, self.patched_borders)
        )

    def tiles(self, tokens: int) -> list[tuple[int, int]]:
        """Return the first and last border of each of the windows of `tokens` that cover the text.

        A span that is longer than that makes a window of its own.
        """
        borders = [0]
        while borders[-1] < self.span_count:
            borders.append(max(self.border_after(borders[-1], tokens), borders[-1] + 1))
        return list(itertools.pairwise(borders))


class _Spelling(NamedTuple):
    """A text under one tokenizer, with the places where it can be cut, both ends included."""

    ids: Array
    characters: Array  # For each place: how many characters come before it,
    tokens: Array  # and how many tokens.


def _spell(text: str, tokenizer: JsonTokenizer) -> _Spelling:
    """Encode a text, and find where it can be cut. Two tokens that share a character's bytes cannot be parted."""
    (encoding,) = tokenizer.encodings([text])
    offsets = np.array(encoding.offsets, np.int32).reshape(-1, 2)
    starts = offsets[:, 0]
    reached = np.maximum.accumulate(offsets[:, 1])
    starts_afresh = (starts[1:] >= reached[:-1]) & (starts[1:] > starts[:-1]) & (starts[1:] < len(text))
    fresh_tokens = np.flatnonzero(starts_afresh) + 1
    return _Spelling(
        ids=np.array(encoding.ids, np.int32),
        characters=np.r_[0, starts[fresh_tokens], len(text)],
        tokens=np.r_[0, fresh_tokens, len(offsets)],
    )

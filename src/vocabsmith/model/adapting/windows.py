"""The windows that rows are trained on: a stretch of the data, or some snippets of it with a copy to be read back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vocabsmith.model.windows import Aligned
from vocabsmith.native import Array

_SHARE_BEFORE = 0.4  # The share of a window that comes before the token that it was chosen for.
_SNIPPET_MARGIN = 6  # A snippet has up to so many spans on each side of its token.
_WHOLE_COPIES = 0.5  # The share of the copies that start before the token. The others start inside it.

# What stands between a text and its copy. The gate's own cue is left out, so that its test is not the lesson.
COPY_CUES = ("\n", "\n\n", "\n> ", "\nCopy:\n", '\nIt says "', "\n```\n", " | ", "\nOnce more: ")


@dataclass(frozen=True)
class ReadBack:
    """Snippets in the patched spelling, and then a copy of each in the base's."""

    shown: Array  # Ids of the patched tokenizer,
    copy: Array  # and of the base, which may be ids that the patch has replaced.
    asked: Array  # The places in `copy` of the pieces that stood in a new token.


Window = Aligned | ReadBack


class Snippet(NamedTuple):
    """A few spans of a text, and the number of the one that holds the token that they were cut for."""

    text: Aligned
    span: int


def span_of(text: Aligned, token: int) -> int:
    """Return the number of the span that holds the patched spelling's token number `token`."""
    return min(int(np.searchsorted(text.patched_borders, token, "right")), text.span_count) - 1


def window_around(text: Aligned, span: int, *, tokens: int, longest: int) -> Aligned:
    """Return a window of about `tokens`, and at most `longest`, over a span."""
    earliest = text.border_before(span, int(tokens * _SHARE_BEFORE))
    # A token of many pieces widens its window, or nothing after it would show how it was read.
    pieces = int(text.base_borders[span + 1] - text.base_borders[span])
    tokens = min(max(tokens, pieces + tokens // 2), longest)
    last = max(text.border_after(earliest, tokens), span + 1)
    return text.cut(text.border_before(last, tokens), last)


def snippet_around(text: Aligned, span: int, random: np.random.Generator) -> Snippet:
    """Cut out a span, with a random few on each side."""
    before, after = random.integers(1, _SNIPPET_MARGIN + 1, 2).tolist()
    first = max(span - before, 0)
    return Snippet(text.cut(first, min(span + 1 + after, text.span_count)), span - first)


def read_back(snippets: Sequence[Snippet], cues: Sequence[Array], random: np.random.Generator) -> ReadBack:
    """Show the snippets, and then copy them in another order, each up to the end of its token.

    A reply may quote any part of a token, so a copy may start at any piece but the last. Its first piece is the hint,
    and is not asked for. With `abc` new, `x abc y` gives `x a b c`, `a b c` or `b c`.
    """
    copy: list[int] = []
    asked: list[int] = []
    for number in random.permutation(len(snippets)):
        text, span = snippets[number]
        first_piece, stop = text.base_borders[span : span + 2].tolist()
        if random.random() < _WHOLE_COPIES:
            start = max(first_piece - int(random.integers(1, 4)), 0)
        else:
            start = int(random.integers(first_piece, max(stop - 1, first_piece + 1)))
        copy.extend(cues[int(random.integers(len(cues)))])
        asked.extend(len(copy) + piece - start for piece in range(max(first_piece, start + 1), stop))
        copy.extend(text.base_ids[start:stop])
    shown = np.concatenate([snippet.text.patched_ids for snippet in snippets])
    return ReadBack(shown=shown, copy=np.array(copy), asked=np.array(asked, np.int64))


def length_of(window: Window) -> int:
    """Return the number of tokens that the model reads in a window, under the patch."""
    if isinstance(window, ReadBack):
        return len(window.shown) + len(window.copy)
    return len(window.patched_ids)

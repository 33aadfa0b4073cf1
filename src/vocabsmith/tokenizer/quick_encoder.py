"""Encode much text quickly: cut it with our scanner, and have the tokenizer's model encode each distinct piece once.

It gives the ids that `tokenizers` gives. It takes only the byte-level pipelines that it knows, and the tests hold the
two equal on each of those.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vocabsmith.common.cache import cached
from vocabsmith.native import Array, grown
from vocabsmith.native.utf8 import END, END_BYTE
from vocabsmith.tokenizer import bytelevel
from vocabsmith.tokenizer.classes import class_table, every_character
from vocabsmith.tokenizer.isolate import SortedStrings, mark_matches
from vocabsmith.tokenizer.patterns import PATTERNS
from vocabsmith.tokenizer.scan import GRAMMARS, Grammar, cut_around
from vocabsmith.tokenizer.table import PADDING, Tally, copy_runs

Stage = Mapping[str, Any]

_MOST_MEMORY = 1 << 26  # Of the table of pieces. Past it, the table starts anew.


class QuickEncoder:
    """Encodes texts that the tokenizer's normalizer leaves as they are."""

    def __init__(self, backend: Any, grammar: Grammar, *, splits_digits: bool) -> None:
        self._model = backend.model
        self._normalizer = backend.normalizer
        self._grammar = grammar
        added = backend.get_added_tokens_decoder()
        self._added_ids = {token.content.encode(): token_id for token_id, token in added.items()}
        # The library cuts these out in this order, and runs its regex on what is left between them.
        rounds = [
            [token.content for token in added.values() if not token.normalized],
            [token.content for token in added.values() if token.normalized],
            list(_digits()) if splits_digits else [],
        ]
        self._rounds = [SortedStrings.of(map(str.encode, strings)) for strings in rounds if strings]
        self._forget()

    @classmethod
    def of(cls, backend: Any, normalizers: Sequence[Stage], pre_tokenizers: Sequence[Stage]) -> "QuickEncoder | None":
        """Return the encoder for one of the library's tokenizers, or None if its pipeline is not one that we know."""
        # Every part of a text in NFC is in NFC too, so it does not matter where the library cuts before normalizing.
        if any(stage["type"] != "NFC" for stage in normalizers):
            return None
        if backend.encode_special_tokens:  # They are then spelled out, and not cut out.
            return None
        for token in backend.get_added_tokens_decoder().values():
            if token.lstrip or token.rstrip or token.single_word or not _is_kept(backend.normalizer, token.content):
                return None
        splits_digits = list(pre_tokenizers[:1]) == [{"type": "Digits", "individual_digits": True}]
        pattern = _pattern_name(pre_tokenizers[1:] if splits_digits else pre_tokenizers)
        if pattern is None:
            return None
        return cls(backend, GRAMMARS[pattern], splits_digits=splits_digits)

    def takes(self, text: str) -> bool:
        return _is_kept(self._normalizer, text)

    def encode(self, texts: Sequence[str]) -> list[Array]:
        """Return each text's ids. All must be texts that it `takes`."""
        if self._pieces.memory > _MOST_MEMORY:
            self._forget()
        data = np.frombuffer(bytearray(END_BYTE.join([*map(str.encode, texts), PADDING])), np.uint8)
        borders = self._cut(data, len(data) - len(PADDING))
        numbers = self._pieces.number_pieces(data, borders)
        self._encode_new_pieces()

        starts = self._id_borders[numbers]
        id_borders = np.zeros(len(numbers) + 1, np.int64)
        np.cumsum(self._id_borders[numbers + 1] - starts, out=id_borders[1:])
        ids = np.empty(id_borders[-1], np.int32)
        copy_runs(self._ids, starts, id_borders, ids)
        text_ends = id_borders[:-1][data[borders[:-1]] == END].tolist()
        return [ids[start:stop] for start, stop in itertools.pairwise([0, *text_ends])]

    def _forget(self) -> None:
        """Start with no piece known. Piece `i` has the ids `_ids[_id_borders[i]:_id_borders[i + 1]]`."""
        self._pieces = Tally()
        self._encoded = 0
        self._id_borders = np.zeros(1, np.int64)
        self._ids = np.empty(0, np.int32)

    def _cut(self, data: Array, stop: int) -> Array:
        """Return the borders of the pieces: added tokens, single digits, pre-tokens, and the END after each text."""
        match_lengths = np.zeros(len(data), np.int32)
        for strings in self._rounds:
            mark_matches(strings, data, stop, match_lengths)
        borders = np.empty(stop + 1, np.int64)
        pieces = cut_around(data, stop, match_lengths, class_table(), self._grammar, borders)
        return borders[: pieces + 1]

    def _encode_new_pieces(self) -> None:
        encoded = [self._encode_piece(piece) for piece in self._pieces.pieces_from(self._encoded)]
        used = int(self._id_borders[self._encoded])
        ends = used + np.cumsum(list(map(len, encoded)), dtype=np.int64)
        new_ids = list(itertools.chain.from_iterable(encoded))
        self._ids = grown(self._ids, used + len(new_ids), used)
        self._ids[used : used + len(new_ids)] = new_ids
        first = self._encoded + 1
        self._id_borders = grown(self._id_borders, first + len(ends), first)
        self._id_borders[first : first + len(ends)] = ends
        self._encoded += len(encoded)

    def _encode_piece(self, piece: bytes) -> list[int]:
        if piece == END_BYTE:
            return []
        if piece in self._added_ids:  # No pre-token spells one, since they were all cut out first.
            return [self._added_ids[piece]]
        return [token.id for token in self._model.tokenize(bytelevel.spell(piece))]


def _is_kept(normalizer: Any, text: str) -> bool:
    """Whether a normalizer, which is NFC or None, leaves a text as it is."""
    return normalizer is None or text.isascii() or bool(normalizer.normalize_str(text) == text)


def _pattern_name(stages: Sequence[Stage]) -> str | None:
    """Return the name of the pattern by which these stages cut before they spell bytes. None if they do otherwise."""
    if not stages or stages[-1]["type"] != "ByteLevel" or stages[-1].get("add_prefix_space", True):
        return None
    if stages[-1].get("use_regex", True):
        return "gpt2" if len(stages) == 1 else None
    if len(stages) != 2 or stages[0]["type"] != "Split":
        return None
    split = stages[0]
    # The named patterns match every character, so these two ways of splitting give the same.
    if (split["behavior"], split.get("invert")) not in (("Isolated", False), ("Removed", True)):
        return None
    return next((name for name, regex in PATTERNS.items() if split["pattern"] == {"Regex": regex}), None)


@functools.cache
def _digits() -> str:
    """Return the characters that the `Digits` stage cuts out. It follows another Unicode version than the regexes."""
    import tokenizers

    def ask_tokenizers() -> bytes:
        # The runs are of digits and of other characters in turn, and the first starts with NUL.
        runs = tokenizers.pre_tokenizers.Digits(individual_digits=False).pre_tokenize_str(every_character())
        return "".join(run for run, _ in runs[1::2]).encode()

    return cached("digits", tokenizers.__version__, ask_tokenizers).decode()

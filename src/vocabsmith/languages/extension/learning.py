"""Add entries to a vocabulary: missing bytes, then missing characters, then the merges of continued BPE."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vocabsmith.building.bpe.continued import continue_merging, words_of
from vocabsmith.languages.extension.vocabulary import Vocabulary
from vocabsmith.languages.extension.words import ScriptFilter
from vocabsmith.tokenizer.options import MAX_TOKEN_BYTES

_SPARE = 1000  # Merges beyond those wanted, in place of any that we pass over.


def learn(
    vocabulary: Vocabulary, words: Mapping[str, int], script: ScriptFilter, free_ids: Sequence[int], *, replacing: bool
) -> dict[str, tuple[int, ...]]:
    """Give as many of the free ids as there are tokens for. Return each new token with its pieces in old ids."""
    model, new = vocabulary.model(), dict[str, tuple[int, ...]]()
    missing = vocabulary.missing_bytes(in_text_only=replacing)
    for token, index in zip([*missing, *_missing_characters(vocabulary, words, script)], free_ids, strict=False):
        new[token] = () if token in missing else tuple(piece.id for piece in model.tokenize(token))
        vocabulary.ids[token] = index
        if len(token) == 1:  # `<0x41>` stands for a byte only alone, so it can be no part of a merge.
            vocabulary.ordinary.append(token)
    model = vocabulary.model() if new else model

    spelled: dict[int, str | None] = {vocabulary.ids[token]: token for token in vocabulary.ordinary}
    runs = Counter[tuple[int, ...]]()
    for word, count in words.items():
        for run in script.runs(word, vocabulary, model, spelled):
            runs[run] += count
    lengths = np.ones(max(vocabulary.ids.values()) + 1, np.int32)
    for index in {index for run in runs for index in run}:
        lengths[index] = len(vocabulary.data(spelled[index] or ""))
    old_pieces = {vocabulary.ids[token]: pieces for token, pieces in new.items()}
    merges = continue_merging(words_of(runs), lengths, limit=len(free_ids) + _SPARE, max_length=MAX_TOKEN_BYTES)
    for number, merge in enumerate(merges, len(lengths)):
        if len(new) == len(free_ids):
            break
        left, right = spelled[merge.left], spelled[merge.right]
        # An old token that no merge reached must stay so, or old merges would follow. All built on it goes too.
        if left is None or right is None or left + right in vocabulary.ids:
            spelled[number] = None
            continue
        spelled[number] = token = left + right
        vocabulary.ids[token] = free_ids[len(new)]
        vocabulary.merges.append((left, right))
        new[token] = tuple(old for piece in merge.pieces for old in old_pieces.get(piece, (piece,)))
    return new


def _missing_characters(vocabulary: Vocabulary, words: Mapping[str, int], script: ScriptFilter) -> Iterator[str]:
    """A SentencePiece-style model merges characters, and spells those that it lacks in bytes."""
    counts = Counter[str]()
    for word, count in () if vocabulary.byte_level else words.items():
        for character in word:
            counts[character] += count
    ranked = sorted(counts, key=lambda character: (-counts[character], character))
    return (one for one in ranked if counts[one] > 1 and one not in vocabulary.ids and script.holds(one))

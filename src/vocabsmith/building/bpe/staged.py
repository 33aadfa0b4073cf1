"""BPE in stages: first join each string of some lists into one token, and only then merge as usual."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vocabsmith.building.bpe.merge import Merges, Words, learn_merges, learn_stage


def learn_in_stages(
    stages: Sequence[Words],
    words: Words,
    held_out: Sequence[Words],
    *,
    base_size: int,
    limit: int,
    max_length: int,
) -> tuple[Merges, int]:
    """Learn up to `limit` merges, from each stage in turn and then from `words`. Also return how many the stages took.

    Within a stage, a pair is merged even if it occurs only once. Every later text goes through each stage's merges as
    the finished tokenizer would, so the counts stay exact.
    """
    token_lengths = [1] * base_size
    learned: list[Merges] = []
    waiting = [*stages, words, *held_out]
    for _ in stages:
        stage, *later_texts = waiting
        merges, waiting = learn_stage(stage, later_texts, np.array(token_lengths), limit=limit, max_length=max_length)
        limit -= len(merges.pairs)
        for left, right in merges.pairs.tolist():
            token_lengths.append(token_lengths[left] + token_lengths[right])
        # The rows are those of the later stages, then the corpus, then the held-out texts.
        corpus_row = len(later_texts) - len(held_out) - 1
        rows = merges.held_out_applied
        learned.append(replace(merges, applied=rows[corpus_row], held_out_applied=rows[corpus_row + 1 :]))

    merged_words, *merged_held_out = waiting
    learned.append(
        learn_merges(
            merged_words,
            merged_held_out,
            base_size=len(token_lengths),
            limit=limit,
            max_length=max_length,
            lengths=np.array(token_lengths),
        )
    )
    return _concatenate(learned), len(token_lengths) - base_size


def _concatenate(parts: Sequence[Merges]) -> Merges:
    return Merges(
        pairs=np.concatenate([part.pairs for part in parts]),
        applied=np.concatenate([part.applied for part in parts]),
        held_out_applied=np.concatenate([part.held_out_applied for part in parts], axis=1),
        out_of_pairs=parts[-1].out_of_pairs,
    )

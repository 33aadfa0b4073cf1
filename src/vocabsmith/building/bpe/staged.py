"""BPE that keeps units whole: merge each character, then each unit, and only then anything else.

Characters go first because a merge of bytes from two of them would also apply across the border of a unit.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vocabsmith.building.bpe.merge import Merges, Words, learn_merges, learn_stage, spell_out
from vocabsmith.building.bpe.table import CountTable
from vocabsmith.tokenizer.scheme import Scheme


def unit_tables(table: CountTable, unit: re.Pattern[str]) -> list[CountTable]:
    """Count the units' characters, and the units."""
    units, characters = Counter[str](), Counter[str]()
    for word, count in table.to_dict().items():
        for found in unit.findall(word.decode(errors="ignore")):
            units[found] += count
    for found, count in units.items():
        for character in found:
            characters[character] += count
    return [CountTable.of({text.encode(): count for text, count in one.items()}) for one in (characters, units)]


def learn_in_stages(
    stages: Sequence[CountTable],
    words: Words,
    held_out: Sequence[Words],
    scheme: Scheme,
    *,
    limit: int,
    max_length: int,
) -> tuple[Merges, int]:
    """Also return how many merges the stages took. Within them, a pair is merged even if it occurs only once.

    Every later text goes through each stage's merges as the finished tokenizer would, so the log's counts stay exact.
    """
    waiting = [*(spell_out(table, scheme) for table in stages), words, *held_out]
    lengths, learned = [1] * scheme.base_size, list[Merges]()
    for _ in stages:
        room = limit - (len(lengths) - scheme.base_size)
        merges, waiting = learn_stage(waiting[0], waiting[1:], np.array(lengths), limit=room, max_length=max_length)
        for left, right in merges.pairs.tolist():
            lengths.append(lengths[left] + lengths[right])
        of_corpus, *of_held_out = merges.held_out_applied[-1 - len(held_out) :]
        rows = np.array(of_held_out, np.int64).reshape(len(held_out), len(of_corpus))
        learned.append(replace(merges, applied=of_corpus, held_out_applied=rows))
    taken = len(lengths) - scheme.base_size
    last = learn_merges(
        waiting[0],
        waiting[1:],
        base_size=len(lengths),
        limit=limit - taken,
        max_length=max_length,
        lengths=np.array(lengths),
    )
    learned.append(last)
    pairs, applied = np.concatenate([one.pairs for one in learned]), np.concatenate([one.applied for one in learned])
    return Merges(
        pairs, applied, np.concatenate([one.held_out_applied for one in learned], 1), last.out_of_pairs
    ), taken

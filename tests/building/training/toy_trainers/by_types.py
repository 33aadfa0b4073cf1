"""BPE by types: each distinct pre-token has one vote, however often it occurs."""

from dataclasses import replace

from vocabsmith.building.bpe.merge import learn_merges
from vocabsmith.building.training.trainers.base import Trainer


class TypeTrainer(Trainer):
    name = "by_types"
    flag = "--by-types"

    def is_chosen(self):
        return self.options.by_types

    def learn(self, counts, size):
        types = replace(counts.words, counts=counts.words.counts.clip(max=1))
        measured = [counts.words, *counts.held_out_words]  # The corpus goes along too, for its true counts.
        base_size = counts.scheme.base_size
        merges = learn_merges(
            types, measured, base_size=base_size, limit=size - base_size, max_length=self.options.max_token_bytes
        )
        applied = merges.held_out_applied
        return counts.vocabulary_of(replace(merges, applied=applied[0], held_out_applied=applied[1:]))

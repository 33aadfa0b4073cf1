"""A trainer that needs each input's own table, and has a check, a note and a warning of its own."""

from dataclasses import replace

from vocabsmith import VocabsmithError
from vocabsmith.building.bpe.merge import learn_merges, spell_out
from vocabsmith.building.training.trainers.base import Trainer


class FirstInputTrainer(Trainer):
    """BPE in which only the first input has a say."""

    name = "first_input"
    flag = "--first-input"
    needs_input_tables = True

    def is_chosen(self):
        return self.options.first_input

    def check(self, scheme):
        if not scheme.byte_level:
            raise VocabsmithError("--first-input is only for text.")

    def learn(self, counts, size):
        first = spell_out(counts.input_tables[0], counts.scheme)
        base_size = counts.scheme.base_size
        merges = learn_merges(
            first, [counts.words, *counts.held_out_words], base_size=base_size, limit=size - base_size, max_length=256
        )
        applied = merges.held_out_applied
        notes = {"bytes": [table.total_bytes for table in counts.input_tables]}
        return counts.vocabulary_of(replace(merges, applied=applied[0], held_out_applied=applied[1:]), notes)

    @staticmethod
    def warnings(run, size):
        return [f"At {size}, of inputs of {run.vocabulary.notes['bytes']} bytes."]

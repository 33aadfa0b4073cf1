"""Plain BPE."""

from typing import Any

from vocabsmith.building.bpe.merge import learn_merges
from vocabsmith.building.training.trainers.base import Trainer, TrainingCounts
from vocabsmith.building.training.vocabulary import TrainedVocabulary


class PlainTrainer(Trainer):
    """Merges the commonest pair, again and again, until no pair occurs twice."""

    name = "plain"
    flag = ""

    def is_chosen(self) -> bool:
        return False  # No option asks for it: it is the default.

    def settings(self) -> dict[str, Any]:
        return {}  # A signature that names no trainer is of plain BPE.

    def learn(self, counts: TrainingCounts, size: int) -> TrainedVocabulary:
        base_size = counts.scheme.base_size
        merges = learn_merges(
            counts.words,
            counts.held_out_words,
            base_size=base_size,
            limit=size - base_size,
            max_length=self.options.max_token_bytes,
        )
        return counts.vocabulary_of(merges)

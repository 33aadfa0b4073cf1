"""Which texts a model's new tokens were made from, and which were kept back to judge them."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar

import orjson

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import count_of
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.passages import Passage, PassageSet
from vocabsmith.tokenizer.loading import read_json
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.workload.split import split

Text = TypeVar("Text", Passage, Conversation)

FILE = "seen.json"


@dataclass
class Seen:
    """Each is a set of digests."""

    mined: set[str] = field(default_factory=set)  # Conversations.
    training: set[str] = field(default_factory=set)  # Passages that `adapt` could draw from,
    trained: set[str] = field(default_factory=set)  # and the documents that it did draw.
    held_out: set[str] = field(default_factory=set)  # Passages.
    corpora: set[str] = field(default_factory=set)  # Those that `extend` learned from.

    @classmethod
    def load(cls, folder: Path | None) -> "Seen":
        """From an adapted checkpoint or a patch. What another tool made records nothing."""
        if folder and (folder / FILE).is_file():
            stored = read_json(folder / FILE)
            if stored.get("format_version") != 1:
                raise VocabsmithError(f"{folder / FILE}: has a format version that we do not read. Upgrade.")
            lists = {name: stored.get(name, []) for name in asdict(cls())}
            if not all(isinstance(some, list) and all(isinstance(one, str) for one in some) for some in lists.values()):
                raise VocabsmithError(f"{folder / FILE}: is not whole. Copy the model again, or delete this file.")
            return cls(**{name: set(some) for name, some in lists.items()})
        seen = cls()
        if folder and (folder / "result.json").is_file():
            result = read_json(folder / "result.json")
            with contextlib.suppress(LookupError, TypeError):
                seen.corpora = {one["sha256"] for one in result["signature"]["inputs"] if one["role"] == "corpus"}
                seen.mined, seen.held_out = set(result["split"]["mined"]), set(result["split"]["held_out"])
        return seen

    @classmethod
    def of(cls, models: Sequence[Checkpoint], patch: Path | None = None) -> "Seen":
        """All that any of them has seen. A base may itself have been adapted."""
        stored = [path.parent for model in models if (path := model.find(FILE))]
        records = [vars(cls.load(folder)) for folder in (*stored, patch)]
        return cls(**{name: set().union(*(one[name] for one in records)) for name in records[0]})

    def to_json(self) -> bytes:
        return orjson.dumps({"format_version": 1, **{name: sorted(one) for name, one in asdict(self).items()}})

    def for_training(self, passages: PassageSet, holdout: float) -> list[Passage]:
        """Keep to the split for the texts that it knows. Of the others, hold out the last part, and record that."""
        items = passages.items
        unknown = [one for one in items if not (self.was_used(one.digest) or one.digest in self.held_out)]
        if holdout and len(unknown) > 1:
            conversations = [one.conversation for one in unknown if one.conversation]
            with contextlib.suppress(VocabsmithError):  # There is only one task to split.
                if conversations:
                    self.held_out.update(split(conversations, holdout, None).record.held_out)
                else:
                    self.held_out.update(one.digest for one in unknown[-max(int(holdout * len(unknown)), 1) :])
        kept = [one for one in items if one.digest not in self.held_out]
        if not kept:
            raise VocabsmithError(
                f"{passages.name}: all of it is held out, so none is left to train on. Give the traces that were mined."
            )
        self.training.update(one.digest for one in kept)
        return kept

    def was_used(self, digest: str) -> bool:
        return digest in self.mined or digest in self.training

    def unused(self, texts: list[Text]) -> list[Text]:
        """Where some of these texts were held out, leave out the side that was not."""
        if not any(one.digest in self.held_out for one in texts):
            return texts
        return [one for one in texts if not self.was_used(one.digest)] or texts

    def warnings(self, passages: PassageSet, judged: list[Passage]) -> Iterator[str]:
        of_all = f"of the {count_of(len(judged), 'text')} judged in {passages.name}"
        if mined := sum(one.digest in self.mined for one in judged):
            yield f"{mined:,} {of_all} were used in mining, so the figures are not held out."
        if trained := sum(
            one.digest in self.training or any(digest in self.trained for _, digest in one.documents) for one in judged
        ):
            yield f"{trained:,} {of_all} were used in adapting, so the figures flatter the model."
        if passages.sha256 in self.corpora:
            yield f"The new tokens were learned from {passages.name}. Give another text for figures that are held out."


def unrecorded(base: Checkpoint, models: Sequence[Checkpoint]) -> Iterator[str]:
    for model in models:
        if not model.find(FILE) and model.tokenizer.backend.get_vocab() != base.tokenizer.backend.get_vocab():
            yield f"{model.name} has no {FILE}, so it is not known whether these texts are held out from it."

"""Which texts a model's new tokens were made from, and which were kept back to judge them."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import orjson

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import count_of
from vocabsmith.common.results import deserialize
from vocabsmith.inputs.reading import FileReading, Reading, changed_readings
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.passages import Passage, PassageSet
from vocabsmith.tokenizer.loading import read_json
from vocabsmith.tokenizer.patch_record import read_origin
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.workload.split import split

Text = TypeVar("Text", Passage, Conversation)

FILE = "seen.json"
_DIGEST_SETS = ("mined", "training", "trained", "held_out", "corpora")


@dataclass
class Seen:
    """What `seen.json` holds: the digests of the texts, and how their files were read."""

    mined: set[str] = field(default_factory=set)  # Conversations.
    training: set[str] = field(default_factory=set)  # Passages that `adapt` could draw from,
    trained: set[str] = field(default_factory=set)  # and the documents that it did draw.
    held_out: set[str] = field(default_factory=set)  # Passages.
    corpora: set[str] = field(default_factory=set)  # The corpora and files that `extend` learned from.
    readings: dict[str, Reading] = field(default_factory=dict)  # Of the files that were split, by their hashes.

    @classmethod
    def load(cls, folder: Path | None) -> "Seen":
        """Read an adapted checkpoint's file, or else a patch's record. What another tool made records nothing."""
        if folder and (folder / FILE).is_file():
            return cls._from_file(folder / FILE)
        origin = read_origin(folder)
        seen = cls(corpora=set(origin.corpora))
        if origin.split:
            seen.mined, seen.held_out = set(origin.split.mined), set(origin.split.held_out)
            seen.readings = dict(origin.readings)
        return seen

    @classmethod
    def _from_file(cls, path: Path) -> "Seen":
        stored = read_json(path)
        if stored.get("format_version") != 1:
            raise VocabsmithError(f"{path}: has a format version that we do not read. Upgrade.")
        try:
            return deserialize(cls, stored)
        except ValueError:
            raise VocabsmithError(f"{path}: is not whole. Copy the model again, or delete this file.") from None

    @classmethod
    def of(cls, models: Sequence[Checkpoint], patch: Path | None = None) -> "Seen":
        """Return all that any of the models, or the patch, has seen. A base may itself have been adapted."""
        folders = [path.parent for model in models if (path := model.find(FILE))]
        seen = cls()
        for record in map(cls.load, (*folders, patch)):
            for name in _DIGEST_SETS:
                getattr(seen, name).update(getattr(record, name))
            seen.readings |= record.readings
        return seen

    def to_json(self) -> bytes:
        digests = {name: sorted(getattr(self, name)) for name in _DIGEST_SETS}
        return orjson.dumps({"format_version": 1, **digests, "readings": dict(sorted(self.readings.items()))})

    def may_lack_readings(self, file_hashes: Mapping[str, str]) -> bool:
        """Whether it records some texts, and knows none of these files by its hash."""
        knows_a_file = any(sha256 in self.readings or sha256 in self.corpora for sha256 in file_hashes.values())
        return bool(self.training or self.corpora) and not knows_a_file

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
        self.readings |= {file.sha256: file.reading for file in passages.files}
        return kept

    def was_used(self, digest: str) -> bool:
        return digest in self.mined or digest in self.training

    def unused(self, texts: list[Text]) -> list[Text]:
        """Where some of these texts were held out, leave out the side that was not."""
        if not any(one.digest in self.held_out for one in texts):
            return texts
        return [one for one in texts if not self.was_used(one.digest)] or texts

    def reading_warnings(self, files: Sequence[FileReading], texts: Sequence[Passage | Conversation]) -> list[str]:
        """Warn of files that were read otherwise than before, if that has made texts that the record does not know."""
        if all(self.was_used(text.digest) or text.digest in self.held_out for text in texts):
            return []
        return changed_readings(files, self.readings)

    def warnings(self, passages: PassageSet, judged: list[Passage]) -> Iterator[str]:
        of_all = f"of the {count_of(len(judged), 'text')} judged in {passages.name}"
        if mined := sum(one.digest in self.mined for one in judged):
            yield f"{mined:,} {of_all} were used in mining, so the figures are not held out."
        if trained := sum(
            one.digest in self.training or any(digest in self.trained for _, digest in one.documents) for one in judged
        ):
            yield f"{trained:,} {of_all} were used in adapting, so the figures flatter the model."
        yield from self.reading_warnings(passages.files, passages.items)
        if passages.sha256 in self.corpora or any(file.sha256 in self.corpora for file in passages.files):
            yield f"The new tokens were learned from {passages.name}. Give another text for figures that are held out."


def unrecorded(base: Checkpoint, models: Sequence[Checkpoint]) -> Iterator[str]:
    for model in models:
        if not model.find(FILE) and model.tokenizer.backend.get_vocab() != base.tokenizer.backend.get_vocab():
            yield f"{model.name} has no {FILE}, so it is not known whether these texts are held out from it."

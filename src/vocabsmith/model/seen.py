"""`seen.json`: which texts a model's new tokens were made from, and which were kept back to judge them."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import orjson

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import count_of
from vocabsmith.common.results import deserialize
from vocabsmith.inputs.reading import FileReading, Reading, changed_readings
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.overlap import earlier_prompt_digests, line_digests, trained_line_digests
from vocabsmith.model.passages import Excerpt, Passage, PassageSet
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.loading import read_json
from vocabsmith.tokenizer.patch_record import read_origin
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.workload.split import split

AnyText = TypeVar("AnyText", Passage, Conversation)

SEEN_FILE = "seen.json"
_FORMAT_VERSION = 1
_REQUIRED_KEYS = {"mined", "training", "trained", "held_out", "corpora"}  # An older file may lack the others.


@dataclass
class Seen:
    """The content of `seen.json`. Each set holds digests or hashes, and the names of the fields are its keys."""

    mined: set[str] = field(default_factory=set)  # Conversations,
    not_drawn: set[str] = field(default_factory=set)  # and those on that side of the split that a sample left out.
    training: set[str] = field(default_factory=set)  # Passages that `adapt` could draw from,
    trained: set[str] = field(default_factory=set)  # and the documents that it did draw.
    held_out: set[str] = field(default_factory=set)  # Passages.
    corpora: set[str] = field(default_factory=set)  # The corpora and files that `extend` learned from.
    trained_lines: set[str] = field(default_factory=set)  # The long lines in `adapt`'s windows.
    training_prompts: set[str] = field(default_factory=set)  # The earlier prompts of the conversations in `training`.
    two_formats: set[str] = field(default_factory=set)  # Files that were used in two formats, such as log and text.
    readings: dict[str, Reading] = field(default_factory=dict)  # Of the files that were split, by their hashes.
    origin_unknown: bool = False  # Some of the new tokens came from a patch that did not say what it was made from.
    lines_unknown: bool = False  # An older record knows some files only as whole documents, and not by their lines.

    @classmethod
    def of(cls, models: Sequence[Checkpoint]) -> "Seen":
        """Return all that any of the models has seen. A base may itself have been adapted."""
        seen = cls()
        for model in models:
            if path := model.find(SEEN_FILE):
                seen.add(cls._read(path))
        return seen

    @classmethod
    def of_patch(cls, patched: JsonTokenizer) -> "Seen":
        """Return what a patch's tokens were made from. The patch may be the tokenizer of an adapted checkpoint."""
        folder = patched.folder
        if folder and (folder / SEEN_FILE).is_file():
            return cls._read(folder / SEEN_FILE)
        origin = read_origin(patched)
        if origin.split is None:
            return cls(corpora=set(origin.corpora), origin_unknown=not origin.corpora)
        return cls(
            mined=set(origin.split.mined),
            not_drawn=set(origin.split.not_drawn),
            held_out=set(origin.split.held_out),
            corpora=set(origin.corpora),
            # `extend` makes no split, so its way of reading a corpus binds no one.
            readings={sha256: reading for sha256, reading in origin.readings.items() if sha256 not in origin.corpora},
        )

    @classmethod
    def _read(cls, path: Path) -> "Seen":
        stored = read_json(path)
        if stored.get("format_version") != _FORMAT_VERSION:
            raise VocabsmithError(f"{path}: has a format version that we do not read. Upgrade.")
        if stored.keys() >= _REQUIRED_KEYS:
            with contextlib.suppress(ValueError):
                seen = deserialize(cls, stored)
                if "trained_lines" not in stored:  # A passage that is a single document has that document's digest.
                    seen.lines_unknown = bool((seen.trained & seen.training) - seen.mined)
                return seen
        raise VocabsmithError(f"{path}: is not whole. Copy the model again, or delete this file.")

    def to_json(self) -> bytes:
        content = {
            "format_version": _FORMAT_VERSION,
            **{name: sorted(digests) for name, digests in self._digest_sets().items()},
            "readings": dict(sorted(self.readings.items())),
            "origin_unknown": self.origin_unknown,
            "lines_unknown": self.lines_unknown,
        }
        return orjson.dumps(content)

    def _digest_sets(self) -> dict[str, set[str]]:
        values = {entry.name: getattr(self, entry.name) for entry in dataclasses.fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, set)}

    def add(self, later: "Seen") -> None:
        """Add all that a later record holds."""
        for name, digests in later._digest_sets().items():
            getattr(self, name).update(digests)
        for sha256, reading in later.readings.items():
            self._record_reading(sha256, reading)
        self.origin_unknown |= later.origin_unknown
        self.lines_unknown |= later.lines_unknown

    def _record_reading(self, sha256: str, reading: Reading) -> None:
        """Keep a file's latest reading. After a change of format, no part of the file is held out from both uses."""
        if self.readings.get(sha256, reading).format != reading.format:
            self.two_formats.add(sha256)
        self.readings[sha256] = reading

    def was_used(self, digest: str) -> bool:
        """Whether a passage or a conversation was mined, or was among those that `adapt` drew from."""
        return digest in self.mined or digest in self.training

    def _knows(self, digest: str) -> bool:
        return self.was_used(digest) or digest in self.not_drawn or digest in self.held_out

    def split_for_training(self, passages: PassageSet, holdout: float) -> list[Passage]:
        """Return the passages to train on, and record both sides of the split.

        A text that the record knows stays on its side. Of the others, the last `holdout` share is held out.
        """
        unknown = [passage for passage in passages.items if not self._knows(passage.digest)]
        self.held_out.update(_digests_to_hold_out(unknown, holdout))
        kept = [passage for passage in passages.items if passage.digest not in self.held_out]
        if not kept:
            raise VocabsmithError(
                f"{passages.name}: all of it is held out, so none is left to train on. Give the traces that were mined."
            )
        for passage in kept:
            self.training.add(passage.digest)
            if passage.conversation:
                self.training_prompts.update(earlier_prompt_digests(passage.conversation))
        for file in passages.files:
            self._record_reading(file.sha256, file.reading)
        return kept

    def record_training(self, passages: PassageSet, excerpts: Sequence[Excerpt]) -> None:
        """Record the documents and the lines of one set that stood in training windows."""
        for excerpt in excerpts:
            self.trained.update(excerpt.document_digests())
        held_out = [passage for passage in passages.items if passage.digest in self.held_out]
        self.trained_lines |= trained_line_digests(excerpts, held_out)

    def unused(self, texts: list[AnyText]) -> list[AnyText]:
        """Return the texts to judge on: if some of them were held out, those that were not used, and else all."""
        if not any(text.digest in self.held_out for text in texts):
            return texts
        other_side = self.not_drawn - self.held_out  # These may share a task with a mined one.
        return [text for text in texts if not (self.was_used(text.digest) or text.digest in other_side)] or texts

    def reading_warnings(self, files: Sequence[FileReading], texts: Sequence[Passage | Conversation]) -> list[str]:
        """Warn of files that were read otherwise than before, if that has made texts that the record does not know."""
        if all(self._knows(text.digest) for text in texts):
            return []
        return changed_readings(files, self.readings)

    def known_leaks(self, passages: PassageSet, judged: Sequence[Passage]) -> Iterator[str]:
        """Say each way in which the texts that were judged, out of one set, are known not to be held out."""
        mined = sum(passage.digest in self.mined for passage in judged)
        trained = sum(self._was_trained_on(passage, passages) for passage in judged)
        not_mined = [passage for passage in judged if passage.digest not in self.mined]
        others = [passage for passage in not_mined if not self._was_trained_on(passage, passages)]
        overlapping = sum(self._holds_a_trained_line(passage) for passage in others)
        copies = sum(self._copies_a_used_conversation(passage) for passage in others)

        of_all = f"of the {count_of(len(judged), 'text')} judged in {passages.name}"
        if mined:
            yield f"{mined:,} {of_all} were used in mining, so the figures are not held out."
        if trained:
            yield f"{trained:,} {of_all} were used in adapting, so the figures flatter the model."
        if overlapping:
            yield f"{overlapping:,} {of_all} hold lines that were used in adapting, so the figures flatter the model."
        if copies:
            yield (
                f"{copies:,} {of_all} are longer or shorter copies of conversations that were used in mining or "
                "adapting, so the figures are not held out."
            )
        if any(file.sha256 in self.two_formats for file in passages.files):
            yield (
                f"{passages.name} was split in two ways when the model was made, since it was read in two formats. "
                "Give another text for figures that are held out."
            )
        if self._is_corpus_of_extend(passages):
            yield f"The new tokens were learned from {passages.name}. Give another text for figures that are held out."

    def possible_leaks(self, passages: PassageSet, judged: Sequence[Passage]) -> Iterator[str]:
        """Say each reason for which the record cannot tell whether the texts that were judged are held out."""
        trained = any(self._was_trained_on(passage, passages) for passage in judged)
        if self.lines_unknown and not trained and any(self._is_unknown_plain_text(passage) for passage in judged):
            yield (
                f"The model's {SEEN_FILE} is of an older kind, which knows a file that was trained on only as a whole. "
                f"So it is not known whether {passages.name} is held out. Adapt again to settle that."
            )
        yield from self.reading_warnings(passages.files, passages.items)

    def _was_trained_on(self, passage: Passage, passages: PassageSet) -> bool:
        if passages.as_one_file is not None and passages.as_one_file.digest in self.trained:
            return True
        return passage.digest in self.training or any(document.digest in self.trained for document in passage.documents)

    def _is_unknown_plain_text(self, passage: Passage) -> bool:
        return passage.conversation is None and not self._knows(passage.digest)

    def _holds_a_trained_line(self, passage: Passage) -> bool:
        """Whether plain text holds a line that was trained on, as part of a document or as a whole one.

        A conversation is not asked, since unrelated ones quote the same files and tool results.
        """
        if passage.conversation is not None:
            return False
        return any(digest in self.trained_lines or digest in self.trained for digest in line_digests(passage.text))

    def _copies_a_used_conversation(self, passage: Passage) -> bool:
        """Whether a conversation is the start of one that was used, or goes on from one."""
        if passage.conversation is None:
            return False
        if passage.digest in self.training_prompts:
            return True
        return any(self.was_used(digest) for digest in earlier_prompt_digests(passage.conversation))

    def _is_corpus_of_extend(self, passages: PassageSet) -> bool:
        hashes = {passages.sha256, *(file.sha256 for file in passages.files)}
        if passages.as_one_file is not None:
            hashes.add(passages.as_one_file.sha256)
        return not hashes.isdisjoint(self.corpora)


def _digests_to_hold_out(passages: Sequence[Passage], holdout: float) -> Sequence[str]:
    """Return the digests of the last `holdout` share of the passages. Conversations are split as `mine` splits them."""
    if not holdout or len(passages) < 2:
        return ()
    conversations = [passage.conversation for passage in passages if passage.conversation]
    if not conversations:
        count = max(int(holdout * len(passages)), 1)
        return [passage.digest for passage in passages[-count:]]
    try:
        return split(conversations, holdout, None).record.held_out
    except VocabsmithError:  # There is only one task to split.
        return ()


def missing_record_warnings(base: Checkpoint, models: Sequence[Checkpoint]) -> Iterator[str]:
    """Warn of each model that has new tokens, and does not say what they were made from."""
    for model in models:
        if model.tokenizer.backend.get_vocab() == base.tokenizer.backend.get_vocab():
            continue
        if not model.find(SEEN_FILE):
            yield f"{model.name} has no {SEEN_FILE}, so it is not known whether these texts are held out from it."
        elif Seen.of([model]).origin_unknown:
            yield (
                f"{model.name} was adapted to a patch that does not say what it was made from, so it is not known "
                "whether these texts are held out from that patch."
            )

"""What readers yield, what they are told, and where they note what they did not take."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import count_of
from vocabsmith.native.utf8 import END_BYTE

BATCH_BYTES = 1 << 19


class Batch(NamedTuple):
    """Documents in valid UTF-8, each followed by END. The first may be the rest of one left unfinished before."""

    text: bytes
    size: int  # How many ENDs there are.
    unfinished: bytes = b""
    place: str = ""  # Of the unfinished one.

    @classmethod
    def of(cls, documents: list[bytes], unfinished: bytes = b"", place: str = "") -> "Batch":
        return cls(END_BYTE.join([*documents, b""]), len(documents), unfinished, place)

    @property
    def document_bytes(self) -> int:
        return len(self.text) - self.size + len(self.unfinished)

    def documents(self) -> list[bytes]:
        return self.text.split(END_BYTE)[:-1]


@dataclass
class Ledger:
    """An account of one pass over the input, so that nothing is left out silently."""

    skip_bad: bool
    blank: int = 0
    skipped: int = 0
    _counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    _firsts: dict[tuple[str, str], str] = field(default_factory=dict)

    def note(self, noun: str, what: str, place: str, number: int = 1) -> None:
        """Note an event. All of one kind become one warning, with the first place."""
        self._counts[noun, what] += number
        self._firsts.setdefault((noun, what), place)

    def bad(self, place: str, problem: str, remedy: str) -> None:
        """Stop at a record that cannot be read, or count it under --skip-bad."""
        if not self.skip_bad:
            raise VocabsmithError(f"{place}: {problem}. {remedy}, or pass --skip-bad.")
        self.skipped += 1
        self.note("bad record", "skipped", f"{place}: {problem}")

    def add(self, later: "Ledger") -> None:
        self.blank, self.skipped = self.blank + later.blank, self.skipped + later.skipped
        self._counts.update(later._counts)
        self._firsts = later._firsts | self._firsts

    def warnings(self) -> list[str]:
        return [
            f"{count_of(number, noun)} {what} ({'the first: ' * (number > 1)}{self._firsts[noun, what]})."
            for (noun, what), number in self._counts.items()
        ]

    def drop_blank(self, documents: list[bytes]) -> list[bytes]:
        kept = list(itertools.filterfalse(bytes.isspace, filter(None, documents)))
        self.blank += len(documents) - len(kept)
        return kept


def batched(documents: Iterable[bytes], ledger: Ledger) -> Iterator[Batch]:
    waiting: list[bytes] = []
    size = 0
    for document in documents:
        waiting.append(document)
        size += len(document) + 8
        if size >= BATCH_BYTES:
            yield Batch.of(ledger.drop_blank(waiting))
            waiting, size = [], 0
    yield Batch.of(ledger.drop_blank(waiting))


def finished(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same documents, in batches that leave none unfinished."""
    held: list[bytes] = []
    for batch in batches:
        if batch.size:
            yield Batch(b"".join([*held, batch.text]), batch.size)
            held = []
        held.append(batch.unfinished)
        if sum(map(len, held)) > limits.RECORD_BYTES:
            raise VocabsmithError(
                f"{batch.place}: the document is {limits.over(limits.RECORD_BYTES)}. Break it into lines."
            )


def whole_documents(batches: Iterable[Batch]) -> Iterator[bytes]:
    return (document for batch in finished(batches) for document in batch.documents())

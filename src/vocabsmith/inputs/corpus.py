"""A corpus: files or Python objects, read as one stream of documents."""

import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.batch import Batch, Ledger, batched, whole_documents
from vocabsmith.inputs.domains import declared_domains, guess_domain
from vocabsmith.inputs.fields import FieldPicker
from vocabsmith.inputs.options import CorpusLike, ReadOptions
from vocabsmith.inputs.reader import check_options, read_source
from vocabsmith.inputs.reading import Reading
from vocabsmith.inputs.sources import Source, as_places, find_sources, public_names
from vocabsmith.inputs.spool import Spool
from vocabsmith.inputs.streams import open_content


@dataclass
class Account:
    """What one whole pass over a corpus read."""

    ledger: Ledger
    documents: int = 0
    bytes: int = 0
    readings: dict[str, Reading] = field(default_factory=dict)  # By file name.
    _text_hash: Any = field(default_factory=hashlib.sha256)

    @property
    def sha256(self) -> str:
        """The hash of the documents, each followed by the byte 0xFF. Format and compression do not enter it."""
        return str(self._text_hash.hexdigest())

    def add(self, batch: Batch) -> None:
        self._text_hash.update(batch.text)
        self._text_hash.update(batch.unfinished)
        self.documents += batch.size
        self.bytes += batch.document_bytes


class Corpus:
    def __init__(self, name: str, items: Sequence[Source] | Iterator[Any], options: ReadOptions) -> None:
        check_options(options)
        self.name, self.options, self._items = name, options, items
        self.account = Account(Ledger(options.skip_bad))  # Complete once the first pass has ended.
        self.notes: list[str] = []
        self._advance: progress.Advance = lambda _: None
        self._first_pass: Iterator[Batch] | None = self._read(self.account)
        self._opening: list[Batch] = []
        self._spool: Spool | None = None
        sizes = [source.size for source in items] if isinstance(items, Sequence) else [None]
        self._stored_bytes = None if None in sizes else sum(filter(None, sizes))

    @classmethod
    def of(cls, corpus: CorpusLike, options: ReadOptions, name: str | None = None) -> "Corpus":
        places = as_places(corpus)
        if not isinstance(places, list):
            return cls(name or "the iterable", places, options)
        notes: list[str] = []
        made = cls.of_sources(name or public_names(places), find_sources(places, notes), options)
        made.notes[:0] = notes
        return made

    @classmethod
    def of_sources(cls, name: str, sources: Iterable[Source], options: ReadOptions) -> "Corpus":
        """Sorted, so that the order of the arguments changes neither a sample nor a signature."""
        made = cls(name, sorted(sources, key=lambda source: source.name), options)
        if twice := [one.name for one, other in itertools.pairwise(made.sources) if one.name == other.name]:
            made.notes.append(f"{twice[0]} was named more than once, and counts each time.")
        return made

    def _read_ahead(self, size: int) -> None:
        while self._first_pass and sum(len(one.text) + len(one.unfinished) for one in self._opening) < size:
            if (batch := next(self._first_pass, None)) is None:
                break
            self._opening += [batch] * bool(batch.size or batch.unfinished)

    def is_empty(self) -> bool:
        self._read_ahead(1)
        return not self._opening

    def opening(self, size: int = 1) -> list[bytes]:
        """Return the first documents, of `size` bytes or more, the last perhaps cut short, without using them up."""
        self._read_ahead(size)
        if not self._opening:
            raise VocabsmithError(" ".join([f"{self.name}: holds no documents.", *self.warnings(), "Give some text."]))
        return list(filter(None, whole_documents([*self._opening, Batch.of([b""])])))

    def declared_domains(self) -> dict[str, str]:
        return declared_domains(self.account.readings)

    @property
    def sources(self) -> Sequence[Source]:
        return self._items if isinstance(self._items, Sequence) else ()

    def is_file(self, path: str) -> bool:
        return [os.path.abspath(source.name) for source in self.sources] == [os.path.abspath(path)]

    def guess_domain(self) -> str:
        return guess_domain(self.opening())

    def warnings(self) -> list[str]:
        return [*self.notes, *self.account.ledger.warnings()]

    def batches(self, label: str, *, again: bool = False) -> Iterator[Batch]:
        """Read it all. Pass `again` if another pass will follow: a stream is then kept in a temporary file."""
        with progress.task(label, self._stored_bytes, "bytes") as self._advance:
            if self._first_pass:
                self.opening()
                batches, self._first_pass = itertools.chain(self._opening, self._first_pass), None
                yield from self._spooling(batches) if again and self._stored_bytes is None else batches
            elif self._spool:
                yield from self._spool.batches(self._advance)
            else:
                yield from self._read(account := Account(Ledger(self.options.skip_bad)))
                if account.sha256 != self.account.sha256:
                    raise VocabsmithError(f"{self.name}: changed while it was being read. Run again on a still copy.")

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _read(self, account: Account) -> Iterator[Batch]:
        for batch in self._read_items(account):
            account.add(batch)
            yield batch

    def _read_items(self, account: Account) -> Iterator[Batch]:
        ledger = account.ledger
        if not isinstance(self._items, Sequence):
            picker = FieldPicker(self.name, "item", self.options, ledger)
            for batch in batched(picker.documents(enumerate(self._items, 1)), ledger):
                self._advance(len(batch.text))
                yield batch
            return
        for source in self._items:
            with open_content(source, lambda amount: self._advance(amount)) as content:
                yield from read_source(source, content, self.options, ledger, account.readings)

    def _spooling(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        self._spool = Spool(self.name)
        for batch in batches:
            self._spool.add(batch)
            yield batch

"""Batches kept in a temporary file, to be read again."""

import os
import pickle
import tempfile
from collections.abc import Iterator

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.progress import Advance
from vocabsmith.inputs.batch import Batch


class BatchSpool:
    """A temporary file of batches. Add them all, then read them any number of times, then close it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.bytes = 0  # Of the documents that were added.

    def add(self, batch: Batch) -> None:
        try:
            pickle.dump(batch, self._file)
            self._file.flush()
        except OSError as error:
            raise VocabsmithError(
                f"{self._name}: cannot be kept for a second pass ({error.strerror}). Point TMPDIR at a larger disk."
            ) from None
        self.bytes += batch.document_bytes

    def batches(self, advance: Advance = lambda _: None) -> Iterator[Batch]:
        """Yield the batches in the order in which they were added. `advance` is told the stored size of each."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        while self._file.tell() < size:
            start = self._file.tell()
            yield pickle.load(self._file)
            advance(self._file.tell() - start)

    def close(self) -> None:
        self._file.close()

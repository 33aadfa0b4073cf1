"""A seeded sample of a corpus, in two passes and flat memory.

Each document draws a random key, and the sample is the documents with the lowest keys that fit. The first pass learns
how many bytes each key stands for. A long document takes part in pieces, so one chromosome can be sampled too.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vocabsmith.inputs.batch import Batch
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.native import Array
from vocabsmith.tokenizer.scheme import Scheme

_KEYS = 1 << 16
_LONGEST_PIECE = 1 << 13
_SHORTEST_PIECE = 256


class Sampler:
    """Draws samples of up to `most` bytes. With one seed, a smaller sample lies within a larger one."""

    def __init__(self, corpus: Corpus, scheme: Scheme, seed: int, most: int | None = None) -> None:
        self._corpus, self._scheme, self._seed = corpus, scheme, seed
        self._piece = _LONGEST_PIECE if most is None else min(max(most // 16, _SHORTEST_PIECE), _LONGEST_PIECE)
        by_key = np.zeros(_KEYS, np.int64)
        for _, keys, sizes in self._keyed(corpus.batches("Measuring", again=True)):
            np.add.at(by_key, keys, sizes)
        self._up_to_key = np.cumsum(by_key)
        self.total_bytes = int(self._up_to_key[-1])
        self.documents = 0  # In the last sample drawn.

    def draw(self, max_bytes: int, label: str) -> Iterator[Batch]:
        self.documents = 0
        for (batch,) in self.draw_layers([max_bytes], label):
            self.documents += batch.size
            yield batch

    def draw_layers(self, ascending: Sequence[int], label: str) -> Iterator[list[Batch]]:
        """Draw several samples in one pass. Yield, side by side, what each adds to the one before."""
        last_keys = np.searchsorted(self._up_to_key, ascending, "right")
        rooms = np.array(ascending) - np.concatenate([[0], self._up_to_key])[last_keys]
        for documents, keys, sizes in self._keyed(self._corpus.batches(label)):
            layers = np.searchsorted(last_keys, keys, "right")
            for index in np.flatnonzero(np.isin(keys, last_keys)):  # The key at a sample's edge fits only in part.
                fits = (last_keys == keys[index]) & (rooms >= sizes[index])
                if fits.any():
                    layers[index] = fits.argmax()
                    rooms[fits] -= sizes[index]
            members = (np.flatnonzero(layers == layer).tolist() for layer in range(len(ascending)))
            yield [Batch.of([documents[index] for index in indices]) for indices in members]

    def _keyed(self, batches: Iterable[Batch]) -> Iterator[tuple[list[bytes], Array, Array]]:
        random = np.random.PCG64(self._seed)  # Its raw stream is the same in every NumPy, however it is batched.
        for documents in self._in_pieces(batches):
            keys = (random.random_raw(len(documents)) % _KEYS).astype(np.int64)
            yield documents, keys, np.fromiter(map(len, documents), np.int64, len(documents))

    def _in_pieces(self, batches: Iterable[Batch]) -> Iterator[list[bytes]]:
        held = b""
        for batch in batches:
            if documents := batch.documents():
                documents, held = [held + documents[0], *documents[1:]], b""
            if max(map(len, documents), default=0) > self._piece:
                documents = [piece for document in documents for piece in self._cut(document)]
            *ready, held = self._cut(held + batch.unfinished)
            yield documents + ready

    def _cut(self, document: bytes) -> Iterator[bytes]:
        start = 0
        while len(document) - start > self._piece:
            stop = start + self._piece
            while document[stop] & 0xC0 == 0x80:
                stop -= 1
            stop = start + (self._scheme.safe_cut(document[start:stop]) or stop - start)
            yield document[start:stop]
            start = stop
        yield document[start:]

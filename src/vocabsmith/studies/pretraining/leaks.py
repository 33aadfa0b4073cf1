"""Find held-out sentences in a pre-training corpus, as it streams by."""

import re
from collections.abc import Iterable, Iterator, Mapping

from vocabsmith.inputs.batch import Batch

_SENTENCE_END = re.compile(rb"(?:[.!?]|%b)\s+|[\r\n\xff]" % "।|。".encode())
_SHORTEST = 30  # In bytes. A shorter sentence may well occur twice by chance.


class Leaks:
    def __init__(self, texts: Mapping[str, Iterable[str]]) -> None:
        self._texts = {
            name: {one for one in _sentences("\n".join(text).encode()) if len(one) >= _SHORTEST}
            for name, text in texts.items()
        }
        self._wanted, self._found = set[bytes]().union(*self._texts.values()), set[bytes]()

    def watch(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if self._wanted:
                self._found |= self._wanted.intersection(_sentences(batch.text))
            yield batch

    def warnings(self) -> Iterator[str]:
        for name, sentences in self._texts.items():
            if found := len(sentences & self._found):
                yield f"{name}: {found:,} of {len(sentences):,} held-out sentences are in the pre-training corpus."


def _sentences(text: bytes) -> Iterator[bytes]:
    return (one.strip(b" .!?").removesuffix("।".encode()) for one in _SENTENCE_END.split(text))

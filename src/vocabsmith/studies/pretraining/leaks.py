"""Find held-out sentences in a pre-training corpus, as it streams by."""

import re
from collections.abc import Iterable, Iterator, Mapping

from vocabsmith.inputs.batch import Batch

_DANDA = "।".encode()
_IDEOGRAPHIC_STOP = "。".encode()
# A stop with space after it, a line's end, or the byte that ends a document in a batch.
_SENTENCE_END = re.compile(rb"(?:[.!?]|%b|%b)\s+|[\r\n\xff]" % (_DANDA, _IDEOGRAPHIC_STOP))
_SHORTEST_BYTES = 30  # A shorter sentence may well occur twice by chance.


class Leaks:
    """Looks for the sentences of some held-out texts, each given as its documents, in the batches that it watches."""

    def __init__(self, texts: Mapping[str, Iterable[str]]) -> None:
        self._sentences_of_text: dict[str, set[bytes]] = {}
        self._held_out: set[bytes] = set()
        self._leaked: set[bytes] = set()
        for name, documents in texts.items():
            text = "\n".join(documents).encode()
            sentences = {sentence for sentence in _sentences(text) if len(sentence) >= _SHORTEST_BYTES}
            self._sentences_of_text[name] = sentences
            self._held_out |= sentences

    def watch(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield the batches unchanged, and note the held-out sentences in them."""
        for batch in batches:
            if self._held_out:
                self._leaked |= self._held_out.intersection(_sentences(batch.text))
            yield batch

    def warnings(self) -> list[str]:
        """Return a line for each text that has leaked into the batches so far."""
        lines = []
        for name, sentences in self._sentences_of_text.items():
            leaked = len(sentences & self._leaked)
            if leaked:
                lines.append(
                    f"{name}: {leaked:,} of {len(sentences):,} held-out sentences are in the pre-training corpus."
                )
        return lines


def _sentences(text: bytes) -> Iterator[bytes]:
    """Yield each sentence without its closing stop."""
    return (sentence.strip(b" .!?").removesuffix(_DANDA) for sentence in _SENTENCE_END.split(text))

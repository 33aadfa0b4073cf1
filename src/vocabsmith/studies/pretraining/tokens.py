"""A tokenized corpus on disk, and an endless shuffled stream of its ids. Neither is held in memory.

The unit that is shuffled is the passage: a few documents in a row. Passages are cut by bytes, so every tokenizer of a
corpus has the same ones, and a seed puts them in the same order.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.output import write_folder
from vocabsmith.common.results import step_json
from vocabsmith.inputs.batch import Batch
from vocabsmith.native import Array
from vocabsmith.studies.pretraining.settings import END
from vocabsmith.studies.tasks.splits import shuffled

_PASSAGE_BYTES = 2048
_PASSAGE = np.dtype([("tokens", "<i8"), ("bytes", "<i8"), ("part", "<i8")])


def open_tokenizer(folder: Path) -> Any:
    """Text that spells a special token stays text."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True
    return tokenizer


def write_tokens(
    folder: Path, tokenizer: Any, parts: Mapping[str, Iterable[Batch]], warnings: Iterable[str] = ()
) -> None:
    """Each document is followed by the end token. The batches hold whole documents. `warnings` is read after them."""
    kind = np.dtype("<u2" if tokenizer.get_vocab_size() <= 1 << 16 else "<u4")
    passages: list[Array] = []

    def write_ids(path: Path) -> None:
        with open(path, "wb") as file:
            for part, batches in enumerate(parts.values()):
                for documents in _in_groups(batches):
                    encodings = tokenizer.encode_batch_fast(
                        [one.decode() for one in documents], add_special_tokens=False
                    )
                    ids = [[*one.ids, END] for one in encodings]
                    file.write(np.fromiter(chain.from_iterable(ids), kind).tobytes())
                    passages.append(_passages(list(map(len, ids)), list(map(len, documents)), part))
        if not passages:
            raise VocabsmithError("no document fits in the sample. Raise its size in bytes.")

    def write_summary(path: Path) -> None:
        totals = {name: sum(int(some[name].sum()) for some in passages) for name in ("tokens", "bytes")}
        path.write_bytes(
            step_json("tokens", {"warnings": list(warnings), "id_type": kind.str, "parts": list(parts), **totals})
        )

    files = {"ids.bin": write_ids, "passages.bin": lambda path: path.write_bytes(np.concatenate(passages).tobytes())}
    write_folder(folder, {**files, "result.json": write_summary})


def _in_groups(batches: Iterable[Batch]) -> Iterator[list[bytes]]:
    waiting: list[bytes] = []
    size = 0
    for document in chain.from_iterable(batch.documents() for batch in batches):
        waiting.append(document)
        if (size := size + len(document)) >= 512 * _PASSAGE_BYTES:
            yield waiting
            waiting, size = [], 0
    if waiting:
        yield waiting


def _passages(tokens: Sequence[int], sizes: Sequence[int], part: int) -> Array:
    _, firsts = np.unique((np.cumsum(sizes) - sizes) // _PASSAGE_BYTES, return_index=True)
    passages = np.zeros(len(firsts), _PASSAGE)
    passages["tokens"], passages["bytes"] = np.add.reduceat(tokens, firsts), np.add.reduceat(sizes, firsts)
    passages["part"] = part
    return passages


class Stream:
    """The passages in a seeded order. At its end it starts over."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._origin = folder, seed
        stored = orjson.loads((folder / "result.json").read_bytes())
        self._parts: list[str] = stored["parts"]
        self._ids = np.memmap(folder / "ids.bin", stored["id_type"], "r")
        passages = np.fromfile(folder / "passages.bin", _PASSAGE)
        order = shuffled(len(passages), seed)
        self._starts = (np.cumsum(passages["tokens"]) - passages["tokens"])[order]
        self._passages = passages[order]
        self._borders = np.concatenate([[0], np.cumsum(self._passages["tokens"])])
        self.length = int(self._borders[-1])

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process maps the file itself."""
        return Stream, self._origin

    def read(self, start: int, count: int) -> list[int]:
        ids: list[int] = []
        while len(ids) < count:
            at = (start + len(ids)) % self.length
            index = int(np.searchsorted(self._borders, at, "right")) - 1
            first = self._starts[index] + at - self._borders[index]
            ids += self._ids[first : first + min(count - len(ids), self._borders[index + 1] - at)].tolist()
        return ids

    def bytes_in(self, tokens: int) -> dict[str, int]:
        """The source bytes of each part among the first so many tokens. The last passage counts in proportion."""
        passes, rest = divmod(tokens, self.length)
        seen = self._passages["bytes"] * (
            passes + np.clip((rest - self._borders[:-1]) / self._passages["tokens"], 0, 1)
        )
        totals = np.bincount(self._passages["part"], seen, len(self._parts))
        return {name: round(float(total)) for name, total in zip(self._parts, totals, strict=True)}

    def tokens_beside(self, other: "Stream", tokens: int) -> int:
        """How many of our tokens cover the same text as the first `tokens` of another tokenizer's stream."""
        passes, rest = divmod(tokens, other.length)
        return passes * self.length + round(float(np.interp(rest, other._borders, self._borders)))

"""A tokenized corpus on disk, and an endless shuffled stream of its ids. Neither is held in memory.

The unit that is shuffled is the passage: a few documents in a row. Passages are cut by bytes, so every tokenizer of a
corpus has the same ones, and a seed puts them in the same order.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.output import write_folder
from vocabsmith.common.results import deserialize, step_json
from vocabsmith.inputs.batch import Batch
from vocabsmith.native import Array
from vocabsmith.studies.pretraining.settings import END
from vocabsmith.studies.tasks.splits import shuffled

_PASSAGE_BYTES = 2048
_GROUP_BYTES = 512 * _PASSAGE_BYTES  # So much text is encoded in one call.
_PASSAGE = np.dtype([("tokens", "<i8"), ("bytes", "<i8"), ("part", "<i8")])  # A row of passages.bin.


@dataclass(frozen=True, kw_only=True)
class TokensResult:
    """The `result.json` of a tokenized corpus."""

    warnings: list[str]
    id_type: str  # The NumPy type of ids.bin.
    parts: list[str]  # A passage's `part` is an index into these names.
    tokens: int
    bytes: int


def open_tokenizer(folder: Path) -> Any:
    """Load a folder's tokenizer so that text which spells a special token stays text."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True
    return tokenizer


def write_tokens(
    folder: Path, tokenizer: Any, parts: Mapping[str, Iterable[Batch]], warnings: Callable[[], list[str]] = list
) -> None:
    """Tokenize the named parts of a corpus into a folder, with the end token after each document.

    The batches hold whole documents. `warnings` is called once they have all been read.
    """
    id_type = np.dtype("<u2" if tokenizer.get_vocab_size() <= 1 << 16 else "<u4")
    passages_by_group: list[Array] = []

    def write_ids(path: Path) -> None:
        with open(path, "wb") as file:
            for part, batches in enumerate(parts.values()):
                for documents in _in_groups(batches):
                    texts = [document.decode() for document in documents]
                    encodings = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
                    rows = [[*encoding.ids, END] for encoding in encodings]
                    file.write(np.fromiter(chain.from_iterable(rows), id_type).tobytes())
                    passages_by_group.append(_passages(documents, rows, part))
        if not passages_by_group:
            raise VocabsmithError("no document fits in the sample. Raise its size in bytes.")

    def write_passages(path: Path) -> None:
        path.write_bytes(np.concatenate(passages_by_group).tobytes())

    def write_result(path: Path) -> None:
        result = TokensResult(
            warnings=warnings(),
            id_type=id_type.str,
            parts=list(parts),
            tokens=sum(int(passages["tokens"].sum()) for passages in passages_by_group),
            bytes=sum(int(passages["bytes"].sum()) for passages in passages_by_group),
        )
        path.write_bytes(step_json("tokens", asdict(result)))

    # The files are written in this order, and the later two describe the first.
    write_folder(folder, {"ids.bin": write_ids, "passages.bin": write_passages, "result.json": write_result})


def _in_groups(batches: Iterable[Batch]) -> Iterator[list[bytes]]:
    """Yield the documents in groups of about `_GROUP_BYTES`, however they were batched."""
    group: list[bytes] = []
    size = 0
    for batch in batches:
        for document in batch.documents():
            group.append(document)
            size += len(document)
            if size >= _GROUP_BYTES:
                yield group
                group = []
                size = 0
    if group:
        yield group


def _passages(documents: Sequence[bytes], rows: Sequence[list[int]], part: int) -> Array:
    """Return the passages of a group of documents, whose ids are `rows`.

    Documents that start in the same `_PASSAGE_BYTES` make one passage. Those of 1500, 1000 and 300 bytes start at 0,
    1500 and 2500, so the first two are one passage, and the third is the next.
    """
    sizes = [len(document) for document in documents]
    starts = np.cumsum(sizes) - sizes
    _, first_documents = np.unique(starts // _PASSAGE_BYTES, return_index=True)
    passages = np.zeros(len(first_documents), _PASSAGE)
    passages["tokens"] = np.add.reduceat([len(row) for row in rows], first_documents)
    passages["bytes"] = np.add.reduceat(sizes, first_documents)
    passages["part"] = part
    return passages


class TokenStream:
    """The ids of a folder that `write_tokens` wrote, with its passages in a seeded order. At its end it starts over."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._folder = folder
        self._seed = seed
        stored = deserialize(TokensResult, orjson.loads((folder / "result.json").read_bytes()))
        self._parts = stored.parts
        self._ids = np.memmap(folder / "ids.bin", stored.id_type, "r")
        passages = np.fromfile(folder / "passages.bin", _PASSAGE)
        order = shuffled(len(passages), seed)
        self._passages = passages[order]
        self._starts_in_file = (np.cumsum(passages["tokens"]) - passages["tokens"])[order]
        # Where each passage starts in the stream, and then where the last one ends.
        self._borders = np.concatenate([[0], np.cumsum(self._passages["tokens"])])
        self.length = int(self._borders[-1])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the folder's name, so that another process maps the file itself."""
        return TokenStream, (self._folder, self._seed)

    def read(self, start: int, count: int) -> list[int]:
        """Return `count` ids from a position in the stream, across as many passages as that takes."""
        ids: list[int] = []
        while len(ids) < count:
            position = (start + len(ids)) % self.length
            passage = int(np.searchsorted(self._borders, position, "right")) - 1
            first = self._starts_in_file[passage] + position - self._borders[passage]
            taken = min(count - len(ids), self._borders[passage + 1] - position)
            ids += self._ids[first : first + taken].tolist()
        return ids

    def bytes_in(self, tokens: int) -> dict[str, int]:
        """Return the source bytes of each part among the first `tokens`. The last passage counts in proportion."""
        passes, rest = divmod(tokens, self.length)
        share_in_last_pass = np.clip((rest - self._borders[:-1]) / self._passages["tokens"], 0, 1)
        seen = self._passages["bytes"] * (passes + share_in_last_pass)
        totals = np.bincount(self._passages["part"], weights=seen, minlength=len(self._parts))
        return {name: round(float(total)) for name, total in zip(self._parts, totals, strict=True)}

    def tokens_beside(self, other: "TokenStream", tokens: int) -> int:
        """Return how many of our tokens cover the same text as the first `tokens` of another tokenizer's stream."""
        passes, rest = divmod(tokens, other.length)
        return passes * self.length + round(float(np.interp(rest, other._borders, self._borders)))

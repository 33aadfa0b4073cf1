"""One training run, and `merge_log.json`, the file that keeps it so that any size can be written later."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from vocabsmith.building.bpe.log import MergeLog
from vocabsmith.building.counting.result import CorpusSummary
from vocabsmith.building.training.result import Repeat
from vocabsmith.building.training.sizing import Rules
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Signature, deserialize
from vocabsmith.native import Array
from vocabsmith.tokenizer.scheme import Scheme, make_scheme

LOG_FILE = "merge_log.json"
_KIND, _VERSION = "merge_log", 1


@dataclass(frozen=True)
class HeldOut:
    name: str
    per: str
    units: float  # Words, or hundreds of characters.
    base_tokens: int  # Before any merge.
    applied: Array

    def tokens_after(self, merges: int) -> int:
        return self.base_tokens - int(self.applied[:merges].sum())


@dataclass(frozen=True)
class TrainingRun:
    scheme: Scheme
    log: MergeLog
    out_of_pairs: bool
    searched: bool  # It went over the whole range of sizes, and did not stop at one that the user gave.
    corpus: CorpusSummary
    held_out: tuple[HeldOut, ...]
    rules: Rules
    scaling_law_size: int | None
    stability: tuple[Repeat, ...]
    sample_text: str
    warnings: tuple[str, ...]  # About the input.
    signature: Signature
    whole_from: int | None = None  # Under --keep-whole, the size at which the merges inside units end.

    def to_bytes(self) -> bytes:
        content = {"kind": _KIND, "format_version": _VERSION, **asdict(self)}
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def load_run(place: str | os.PathLike[str]) -> TrainingRun:
    path = Path(place, LOG_FILE) if os.path.isdir(place) else Path(place)
    remedy = "Give a folder that `vocabsmith train` wrote."
    try:
        stored = orjson.loads(path.read_bytes())
        if stored.pop("kind", None) != _KIND:
            raise ValueError("it is another kind of file")
        if (version := stored.pop("format_version")) > _VERSION:
            raise VocabsmithError(f"{path}: has format version {version}, which is newer than we read. Upgrade.")
        return _from_stored(stored)
    except OSError as error:
        raise VocabsmithError(f"{path}: {error.strerror}. {remedy}") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise VocabsmithError(f"{path}: is not a whole merge log ({error}). {remedy}") from None


def _from_stored(stored: dict[str, Any]) -> TrainingRun:
    scheme = make_scheme(**stored["scheme"])
    arrays = {name: np.array(values, np.int64) for name, values in stored["log"].items()}
    log = MergeLog(arrays["base_counts"], arrays["pairs"].reshape(len(arrays["applied"]), 2), arrays["applied"])
    made = np.arange(scheme.base_size, log.size)[:, None]
    if len(log.base_counts) != scheme.base_size or ((log.pairs < 0) | (log.pairs >= made)).any():
        raise ValueError("a merge names a token that does not exist yet")
    if log.base_counts.ndim != 1 or log.applied.ndim != 1 or (next(log.counts_at([log.size])) < 0).any():
        raise ValueError("its counts do not add up")
    held_out = [{**one, "applied": np.array(one["applied"], np.int64).reshape(-1)} for one in stored["held_out"]]
    if any(len(one["applied"]) != len(log.applied) or not one["units"] > 0 for one in held_out):
        raise ValueError("a held-out text has the wrong counts")
    return deserialize(
        TrainingRun, {**stored, "scheme": orjson.loads(orjson.dumps(scheme)), "log": vars(log), "held_out": held_out}
    )

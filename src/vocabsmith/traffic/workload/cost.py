"""How long a server takes. Cached tokens are not free, because the fresh ones attend to them."""

import math
from dataclasses import dataclass
from pathlib import Path

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.native import Array
from vocabsmith.tokenizer.loading import read_json
from vocabsmith.traffic.workload.options import LARGEST_BLOCK

_TERMS = ("request_ms", "token_ms", "attention_ms")


@dataclass(frozen=True)
class Profile:
    """What a request costs on one engine and machine.

    Milliseconds of prefill = `request_ms` + `token_ms` · fresh + `attention_ms` · fresh · (cached + fresh / 2).
    """

    name: str
    request_ms: float
    token_ms: float
    attention_ms: float
    block_size: int | None = None  # The server's own, if it was measured.
    decode_ms: float | None = None  # For each output token after the first, which prefill gives.

    def milliseconds(self, cached: Array, fresh: Array) -> Array:
        """Return the prefill time of requests with so many cached and fresh tokens."""
        return self.request_ms + fresh * (self.token_ms + self.attention_ms * (cached + fresh / 2))

    def marginal(self, lengths: Array) -> Array:
        """Return what the last fresh token of prompts of these lengths costs."""
        return self.token_ms + self.attention_ms * lengths


# VocabPerf gives two points: 52 ms at 2,724 tokens and 200 ms at 8,168. We take them as uncached, with no fixed cost.
DEFAULT_PROFILE = Profile(
    name="the default, fitted to VocabPerf's two figures for Qwen2.5-Coder-0.5B on an L4",
    request_ms=0,
    token_ms=0.01639,
    attention_ms=1.982e-6,
)


def load_profile(path: PathLike | None) -> Profile:
    """Read the file that `profile` or a user wrote. Without one, return the default."""
    if path is None:
        return DEFAULT_PROFILE
    stored = read_json(Path(path))
    if stored.get("format_version", 1) != 1:
        raise VocabsmithError(f"{path}: has format version {stored['format_version']}, which we do not read. Upgrade.")
    terms = {term: float(stored[term]) for term in _TERMS if _is_time(stored.get(term))}
    if len(terms) < len(_TERMS) or terms["token_ms"] == terms["attention_ms"] == 0:
        raise VocabsmithError(
            f"{path}: is not a prefill profile. Give {', '.join(_TERMS)} as numbers, none below 0 and not all 0."
        )
    block_size, decode_ms = stored.get("block_size"), stored.get("decode_ms")
    if block_size is not None and not (type(block_size) is int and 1 <= block_size <= LARGEST_BLOCK):
        raise VocabsmithError(
            f"{path}: its block_size is not a whole number from 1 to {LARGEST_BLOCK:,}. Mend it, or leave it out."
        )
    if decode_ms is not None and not _is_time(decode_ms):
        raise VocabsmithError(f"{path}: its decode_ms is not a number of at least 0. Mend it, or leave it out.")
    return Profile(
        name=str(stored.get("name", Path(path).stem)),
        request_ms=terms["request_ms"],
        token_ms=terms["token_ms"],
        attention_ms=terms["attention_ms"],
        block_size=block_size,
        decode_ms=None if decode_ms is None else float(decode_ms),
    )


def _is_time(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf

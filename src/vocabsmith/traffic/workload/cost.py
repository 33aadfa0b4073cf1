"""How long prefill takes. Cached tokens are not free, because the fresh ones attend to them."""

import math
from dataclasses import dataclass
from pathlib import Path

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.native import Array
from vocabsmith.tokenizer.loading import read_json

_TERMS = ("request_ms", "token_ms", "attention_ms")


@dataclass(frozen=True)
class Profile:
    """Milliseconds = `request_ms` + `token_ms` · fresh + `attention_ms` · fresh · (cached + fresh / 2)."""

    name: str
    request_ms: float
    token_ms: float
    attention_ms: float

    def milliseconds(self, cached: Array, fresh: Array) -> Array:
        return self.request_ms + fresh * (self.token_ms + self.attention_ms * (cached + fresh / 2))

    def marginal(self, lengths: Array) -> Array:
        """What the last fresh token of prompts of these lengths costs."""
        return self.token_ms + self.attention_ms * lengths


# VocabPerf gives two points: 52 ms at 2,724 tokens and 200 ms at 8,168. We take them as uncached, with no fixed cost.
DEFAULT_PROFILE = Profile(
    "the default, fitted to VocabPerf's two figures for Qwen2.5-Coder-0.5B on an L4", 0, 0.01639, 1.982e-6
)


def load_profile(path: PathLike | None) -> Profile:
    if path is None:
        return DEFAULT_PROFILE
    stored = read_json(Path(path))
    if stored.get("format_version", 1) != 1:
        raise VocabsmithError(f"{path}: has format version {stored['format_version']}, which we do not read. Upgrade.")
    terms = [stored.get(term) for term in _TERMS]
    numbers = [float(term) for term in terms if isinstance(term, int | float) and 0 <= term < math.inf]
    if len(numbers) < len(terms) or not any(numbers[1:]):
        raise VocabsmithError(
            f"{path}: is not a prefill profile. Give {', '.join(_TERMS)} as numbers, none below 0 and not all 0."
        )
    return Profile(str(stored.get("name", Path(path).stem)), *numbers)

"""Make a letters-only pre-tokenizer mark-aware, and change nothing else."""

import re
from collections.abc import Iterator
from typing import Any

from vocabsmith.tokenizer.loaded import stages
from vocabsmith.tokenizer.patterns import PATTERNS

# A joiner counts only after a mark, so that text without marks is cut exactly as before.
_MARK = r"\p{M}[\u200c\u200d]?"
_PARTS = re.compile(r"\\p\{L\}|\\pL|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]")


def repair_regex(regex: str) -> str:
    """Widen each `\\p{L}`, and each class that holds it. A negated class stays, so marks still follow emoji."""

    def widened(found: re.Match[str]) -> str:
        part = found[0]
        is_word = not part.startswith("[^") and (r"\p{L}" in part or r"\pL" in part)
        return f"(?:{part}|{_MARK})" if is_word else part

    return _PARTS.sub(widened, regex)


def repair_pre_tokenizer(pre_tokenizer: dict[str, Any] | None) -> dict[str, Any]:
    return {"type": "Sequence", "pretokenizers": [new for stage in stages(pre_tokenizer) for new in _repaired(stage)]}


def _repaired(stage: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if stage["type"] == "Split" and "Regex" in stage["pattern"]:
        yield {**stage, "pattern": {"Regex": repair_regex(stage["pattern"]["Regex"])}}
    elif stage["type"] == "ByteLevel" and stage.get("use_regex", True):
        if stage.get("add_prefix_space"):  # After the split, `ByteLevel` would put a space before every piece.
            yield {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}
        regex = repair_regex(PATTERNS["gpt2"])
        yield {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}
        yield {**stage, "use_regex": False, "add_prefix_space": False}
    else:
        yield stage

"""The named pre-tokenization patterns.

Each is spelled so that `tokenizers` and tiktoken read it alike, and each has a twin in `scan`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.tokenizer.deadline import in_time

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def _like_gpt2(word: str) -> str:
    return rf"'s|'t|'re|'ve|'m|'ll|'d| ?{word}+| ?\p{{N}}+| ?[^\s\p{{L}}\p{{N}}]+|\s+(?!\S)|\s+"


def _like_llama3(word: str, number: str) -> str:
    return rf"{_CONTRACTION}|{_LEAD}{word}+|{number}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"


PATTERNS = {
    # Vowel signs are marks, and Sinhala, Malayalam and Persian spell words with the joiners U+200C and U+200D.
    "marks": _like_llama3(r"[\p{L}\p{M}\u200c\u200d]", r"\p{N}{1,3}"),
    "gpt2": _like_gpt2(r"\p{L}"),
    "gpt2-marks": _like_gpt2(r"[\p{L}\p{M}]"),
    "llama3": _like_llama3(r"\p{L}", r"\p{N}{1,3}"),
    "qwen2": _like_llama3(r"\p{L}", r"\p{N}"),
    # OpenAI writes `{1,3}+` and `$`, which `tokenizers` would read as a repetition and as the end of a line.
    "cl100k": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*+"
        r"|\s++\z|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "o200k": (
        rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
        rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
    ),
}


@contextmanager
def guarded(name: str) -> Iterator[None]:
    """Report a failure inside `tokenizers`, such as a regex past its backtracking limit, as our own error."""
    try:
        yield
    except BaseException as error:
        if type(error) is not Exception and type(error).__name__ != "PanicException":  # It raises just these two.
            raise
        raise VocabsmithError(f"{name}: the tokenizer failed on this text ({error}). Check its pipeline.") from None


def splitter(regex: str, behavior: str = "isolated", *, invert: bool = False) -> Any:
    """Return the `tokenizers` pre-tokenizer that cuts by a regex."""
    from tokenizers import Regex, pre_tokenizers

    try:
        return pre_tokenizers.Split(Regex(regex), behavior, invert=invert)
    except Exception as error:  # `tokenizers` raises nothing narrower.
        raise VocabsmithError(f"the pattern {regex} is not a valid regex ({error}). Mend it, or name one.") from None


def cut_by(regex: str, texts: Sequence[str], behavior: str = "isolated") -> Iterator[list[str]]:
    """Each text's pieces under a user's own regex, within the time limit."""
    from tokenizers import Tokenizer, models

    cutter, name = Tokenizer(models.WordLevel({"": 0}, "")), f"the pattern {regex}"
    cutter.pre_tokenizer = splitter(regex, behavior)
    with guarded(name):
        encodings = in_time(name, texts, lambda: cutter.encode_batch(texts))
    return ([text[start:stop] for start, stop in one.offsets] for text, one in zip(texts, encodings, strict=True))


def from_tiktoken(regex: str) -> str:
    """Respell a regex of tiktoken's so that `tokenizers` reads it the same way."""
    # Escapes and classes are matched only so that nothing inside them is touched.
    parts = r"\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\d+(?:,\d*)?\}\+|[$^]"
    anchors = {"$": r"\z", "^": r"\A"}
    return re.sub(parts, lambda found: found[0][:-1] if found[0][0] == "{" else anchors.get(found[0], found[0]), regex)


def resolve_pattern(pattern: str) -> str:
    """Return the name of a pattern that has one, and any other regex as it is."""
    for name, regex in PATTERNS.items():
        if pattern == name or from_tiktoken(pattern) == regex:
            return name
    # A misspelt name is a valid regex that matches next to nothing, and would train a useless tokenizer.
    if re.fullmatch(r"(\w[\w.-]*)?", pattern):
        raise VocabsmithError(f"there is no pattern named {pattern!r}. Give a regex, or one of: {', '.join(PATTERNS)}.")
    splitter(pattern)
    return pattern

"""Make a letters-only pre-tokenizer mark-aware, and change nothing else."""

import re
from collections.abc import Iterator
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.progress import notice
from vocabsmith.inputs.batch import Batch
from vocabsmith.languages.extension.measuring import measure_change
from vocabsmith.languages.extension.options import ExtendOptions
from vocabsmith.languages.extension.vocabulary import BpeVocabulary
from vocabsmith.metrics.units import per_unit
from vocabsmith.tokenizer.loaded import JsonTokenizer, stages
from vocabsmith.tokenizer.patterns import PATTERNS
from vocabsmith.tokenizer.reach import always_cut
from vocabsmith.tokenizer.word_class import LETTERS_ONLY, word_class

# A joiner counts only after a mark, so that text without marks is cut exactly as before.
_MARK = r"\p{M}[\u200c\u200d]?"
# In a regex: the class of letters, any other escape, or a whole class in brackets.
_ESCAPE_OR_CLASS = re.compile(r"\\p\{L\}|\\pL|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]")

_WORTH_REPAIRING = 1.2  # The floor as it is, over the floor after a repair.


def repair_if_asked(base: JsonTokenizer, opening: Batch, options: ExtendOptions) -> tuple[JsonTokenizer, list[str]]:
    """Return the base with the pattern that it will have, and warnings about that choice.

    That is `base` itself unless `--repair-marks` changes it. `opening` is the corpus's first lines, on which we tell
    a user who did not ask for a repair what one would gain.
    """
    if word_class(base) != LETTERS_ONLY:
        if options.repair_marks:
            return base, [f"{base.name} is not letters-only, so there was nothing to repair."]
        return base, []

    spec = {**base.spec, "pre_tokenizer": repair_pre_tokenizer(base.spec.get("pre_tokenizer"))}
    repaired = JsonTokenizer(name=base.name, sha256=base.sha256, folder=None, spec=spec)
    repair_works = word_class(repaired) != LETTERS_ONLY
    if options.repair_marks:
        if not repair_works:
            raise VocabsmithError(
                f"{base.name}: its words are not a plain \\p{{L}}, so we cannot repair them. Drop --repair-marks."
            )
        return repaired, []
    if not repair_works:
        return base, []

    floors = measure_change([opening], base, repaired, name="", role="corpus", seed=options.seed)
    if floors.floor_before < _WORTH_REPAIRING * floors.floor_after:
        return base, []
    warning = (
        "Its pattern cuts this language at every vowel sign, so on the corpus's first lines it cannot go under "
        f"{floors.floor_before:.2f} tokens {per_unit(floors.per)}. "
        f"--repair-marks lowers that floor to {floors.floor_after:.2f}."
    )
    notice(f"Before learning: {warning}")
    return base, [warning]


def repair_regex(regex: str) -> str:
    """Let a mark stand wherever a regex takes a letter: `\\p{L}+` becomes `(?:\\p{L}|MARK)+`.

    A class that holds `\\p{L}` is widened too. A negated class stays, so marks still follow emoji.
    """

    def widen(match: re.Match[str]) -> str:
        part = match[0]
        takes_letters = not part.startswith("[^") and (r"\p{L}" in part or r"\pL" in part)
        return f"(?:{part}|{_MARK})" if takes_letters else part

    return _ESCAPE_OR_CLASS.sub(widen, regex)


def repair_pre_tokenizer(pre_tokenizer: dict[str, Any] | None) -> dict[str, Any]:
    """Return the `pre_tokenizer` of a `tokenizer.json` with the regex of each stage repaired."""
    repaired = []
    for stage in stages(pre_tokenizer):
        if stage["type"] == "Split" and "Regex" in stage["pattern"]:
            repaired.append({**stage, "pattern": {"Regex": repair_regex(stage["pattern"]["Regex"])}})
        elif stage["type"] == "ByteLevel" and stage.get("use_regex", True):
            repaired += _repair_byte_level(stage)
        else:
            repaired.append(stage)
    return {"type": "Sequence", "pretokenizers": repaired}


def _repair_byte_level(stage: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the stages that stand for a `ByteLevel`. GPT-2's regex is built into it, so a `Split` has to take over."""
    if stage.get("add_prefix_space"):  # After the split, `ByteLevel` would put a space before every piece.
        yield {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}
    regex = repair_regex(PATTERNS["gpt2"])
    yield {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}
    yield {**stage, "use_regex": False, "add_prefix_space": False}


def tokens_cut_by_repair(base: JsonTokenizer, repaired: JsonTokenizer, vocabulary: BpeVocabulary) -> list[str]:
    """Return the old tokens, still in `vocabulary`, that the repaired pattern always cuts and the base's did not."""
    old_tokens = base.spec["model"]["vocab"]
    may_hold_marks = [
        token for token in vocabulary.ordinary if token in old_tokens and not vocabulary.data(token).isascii()
    ]
    return [token for token in always_cut(repaired, may_hold_marks) if not always_cut(base, [token])]

"""Say in words what holds a tokenizer back on a text, and what mends it. `docs/audit.md` explains the thresholds."""

import shlex
from dataclasses import replace

from vocabsmith.common.printable import count_of
from vocabsmith.languages.auditing.result import AuditRow, TokenizerFacts
from vocabsmith.metrics.units import WORD, Extent, per_unit
from vocabsmith.tokenizer.word_class import LETTERS_ONLY

LOSSY, PATTERN, DATA, FINE = "lossy", "held-by-pattern", "short-of-data", "fine"
PROBLEMS = (LOSSY, PATTERN, DATA)

_SHATTERED, _FEWEST_MARKS = 1.2, 0.02
_HIGH_FLOOR, _PINNED = 1.5, 1.25
_FAR_ABOVE = 1.75
_UNSPACED_LETTERS, _HAN = 45, 85  # Tokens per 100 characters.


def diagnose(row: AuditRow, facts: TokenizerFacts, extent: Extent, place: str) -> AuditRow:
    """`place` is the tokenizer as the user named it, for the command."""
    shattered = (
        facts.word_class == LETTERS_ONLY
        and extent.marks >= _FEWEST_MARKS * extent.characters
        and row.floor >= _SHATTERED * row.marks_floor
    )
    pinned = row.floor >= _HIGH_FLOOR * row.marks_floor and row.fertility <= _PINNED * row.floor
    if row.per == WORD:
        enough = _FAR_ABOVE * row.marks_floor
    else:
        enough = _UNSPACED_LETTERS + (_HAN - _UNSPACED_LETTERS) * extent.han_share
    found = {
        LOSSY: not row.lossless,
        PATTERN: shattered or pinned,
        DATA: row.fertility > max(enough, _PINNED * row.floor),
    }
    problems = tuple(problem for problem in PROBLEMS if found[problem])

    sentences = [f"{row.text}: {row.tokenizer} needs {row.fertility:.2f} tokens {per_unit(row.per)}."]
    if found[LOSSY]:
        sentences.append(_loss(row))
    if found[PATTERN]:
        cause = "cuts words at their vowel signs and other marks" if shattered else "cuts this text finely"
        sentences.append(
            f"Its pre-tokenizer {cause}, so no amount of training data can bring it under {row.floor:.2f}. "
            f"The `marks` pattern lowers that floor to {row.marks_floor:.2f}."
        )
    elif found[DATA]:
        sentences.append(
            f"Its pattern allows {row.floor:.2f}, so it has too few tokens for this text: more data would help."
        )
    elif not problems:
        sentences.append(f"Its floor is {row.floor:.2f}, and nothing is lost.")
    return replace(
        row,
        diagnosis=next(iter(problems), FINE),
        problems=problems,
        explanation=" ".join(sentences),
        remedy=_remedy(problems, facts, shattered, place),
    )


def _loss(row: AuditRow) -> str:
    losses = [count_of(row.unknown_tokens, "unknown token")] * bool(row.unknown_tokens)
    if row.lost_characters:
        losses.append(f"{count_of(row.lost_characters, 'character')} lost, such as {', '.join(row.lost_examples[:3])}")
    how = "; ".join(losses) or "only the spacing differs"
    return f"It does not give back {count_of(row.changed_documents, 'document')} ({how})."


def _remedy(problems: tuple[str, ...], facts: TokenizerFacts, shattered: bool, place: str) -> str | None:
    if not problems:
        return None
    status = {check.name: check.status for check in facts.checks}
    mends_loss = LOSSY not in problems or status.get("missing-bytes") == "fail"
    if facts.model_type == "BPE" and mends_loss and (shattered or PATTERN not in problems):
        return f"vocabsmith extend CORPUS -t {shlex.quote(place)} --add 8000{' --repair-marks' * shattered} -o DIR"
    return "vocabsmith train CORPUS --pattern marks -o DIR"

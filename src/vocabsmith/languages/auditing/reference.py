"""Choose the reference: the text, usually English, whose tokens the cost of its translations is measured against."""

import re
from collections.abc import Sequence

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.languages.auditing.measuring import MeasuredText

_ENGLISH_TAG = re.compile(r"(?<![a-z])(en|eng|english)(?![a-z])", re.IGNORECASE)


def resolve_reference(reference: str, texts: Sequence[Corpus]) -> str:
    """Return the name of the text that `--reference` means, which it may give as a name or as a path."""
    names = [text.name for text in texts]
    if reference in names:
        return reference
    for text in texts:
        if text.is_file(reference):
            return text.name
    raise VocabsmithError(f"--reference {reference} is none of the texts. Give one of: {', '.join(names)}.")


def choose_reference(texts: Sequence[MeasuredText], name: str | None) -> tuple[MeasuredText | None, list[str]]:
    """Return the text of that name, or else the English one, with warnings about the costs that cannot be given."""
    candidates = _parallel_english(texts) if name is None else [text for text in texts if text.name == name]
    if not candidates:
        return None, []
    if name is None and len(candidates) > 1:
        return None, ["Several texts are named as English. Choose one with --reference to get costs."]

    reference = candidates[0]
    unmatched = [text.name for text in texts if not text.is_parallel_to(reference)]
    if unmatched:
        warning = f"No cost is given for {', '.join(unmatched)}: the lines do not match those of {reference.name}."
        return reference, [warning]
    return reference, []


def _parallel_english(texts: Sequence[MeasuredText]) -> list[MeasuredText]:
    """Return the texts that are named as English, have more than one line, and are parallel to another text."""
    english = [text for text in texts if _ENGLISH_TAG.search(text.name)]
    if len(english) > 1:  # As with `news.en-de.de` and `news.en-de.en`, where the last tag is the file's own.
        english = [text for text in english if _ENGLISH_TAG.fullmatch(re.split(r"[._-]", text.name)[-1])]

    def has_translation(text: MeasuredText) -> bool:
        return any(other is not text and text.is_parallel_to(other) for other in texts)

    return [text for text in english if text.sizes.lines > 1 and has_translation(text)]

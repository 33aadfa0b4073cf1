"""One string under several tokenizers."""

import hashlib
import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Fingerprint, Result, sign
from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.tokenizer.pieces import group_by_character
from vocabsmith.tokenizer.word_class import word_class


@dataclass(frozen=True)
class CodePoint:
    character: str
    code: str
    category: str
    name: str


@dataclass(frozen=True)
class Cutting:
    """`pre_tokens` and `pieces` each join to the string. A piece is a token, or the tokens that share a character."""

    name: str
    word_class: str
    ids: tuple[int, ...]
    tokens: tuple[str, ...]
    pre_tokens: tuple[str, ...]
    pieces: tuple[str, ...]
    piece_tokens: tuple[int, ...]
    decoded: str


@dataclass(frozen=True, kw_only=True, repr=False)
class ShowResult(Result):
    """A string as pre-tokens and tokens. `docs/audit.md` describes the fields."""

    text: str
    code_points: tuple[CodePoint, ...]
    tokenizers: tuple[Cutting, ...]


def show_string(text: str, tokenizers: Sequence[LoadedTokenizer]) -> ShowResult:
    if not isinstance(text, str) or not text or any(unicodedata.category(one) == "Cs" for one in text):
        raise VocabsmithError("the string is empty or is not valid Unicode. Give some text, in a UTF-8 terminal.")
    cuttings = tuple(_cut(text, tokenizer) for tokenizer in tokenizers)
    inputs = [Fingerprint(one.name, "tokenizer", one.sha256) for one in tokenizers]
    return ShowResult(
        kind="show",
        warnings=tuple(f"{one.name} decodes it as {one.decoded!r}." for one in cuttings if one.decoded != text),
        signature=sign({}, [*inputs, Fingerprint("the string", "text", hashlib.sha256(text.encode()).hexdigest())]),
        text=text,
        code_points=tuple(
            CodePoint(one, f"U+{ord(one):04X}", unicodedata.category(one), unicodedata.name(one, "")) for one in text
        ),
        tokenizers=cuttings,
    )


def _cut(text: str, tokenizer: LoadedTokenizer) -> Cutting:
    tokens = tokenizer.tokens(text)
    groups = (list(group) for _, group in itertools.groupby(tokens, key=lambda token: token.pre_token))
    pre_tokens = group_by_character(text, [(group[0].start, group[-1].stop) for group in groups])
    pieces = group_by_character(text, [(token.start, token.stop) for token in tokens])
    ids = [token.id for token in tokens]
    return Cutting(
        name=tokenizer.name,
        word_class=word_class(tokenizer),
        ids=tuple(ids),
        tokens=tuple(token.token for token in tokens),
        pre_tokens=tuple(piece for piece, _ in pre_tokens),
        pieces=tuple(piece for piece, _ in pieces),
        piece_tokens=tuple(count for _, count in pieces),
        decoded=tokenizer.decode([ids])[0],
    )

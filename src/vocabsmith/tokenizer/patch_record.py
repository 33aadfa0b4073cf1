"""How one tokenizer differs from the one that it was made from. Mined and extended ones are alike in this."""

from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.languages.extension.vocabulary import SPACE_SIGN
from vocabsmith.tokenizer.loaded import JsonTokenizer


@dataclass(frozen=True)
class TokenChanges:
    base: JsonTokenizer
    patched: JsonTokenizer
    pieces: dict[int, list[int]]  # Each new or replaced id, with the base's ids for its text. A restored byte has none.

    @classmethod
    def of(cls, base: JsonTokenizer, patched: JsonTokenizer) -> "TokenChanges":
        old, new = base.backend.get_vocab(), patched.backend.get_vocab()
        changed = {index: token for token, index in new.items() if old.get(token) != index}
        if any(token in old for token in changed.values()) or len(new) - len(changed) < min(len(old) / 10, 256):
            raise VocabsmithError(
                f"{patched.name}: does not keep the ids of {base.name}. Give a patch that was made from that tokenizer."
            )
        if len(new) < len(old):
            raise VocabsmithError(f"{patched.name}: has fewer tokens than {base.name}. Give the base model first.")
        added = patched.backend.get_added_tokens_decoder()
        pieces = {index: _pieces(base, token, index in added) for index, token in sorted(changed.items())}
        return cls(base, patched, pieces)

    @property
    def ids(self) -> list[int]:
        return list(self.pieces)

    def text(self, index: int) -> str:
        return self.patched.text_of([index])


def _pieces(base: JsonTokenizer, token: str, is_literal: bool) -> list[int]:
    if is_literal and (base.byte_level or base.backend.token_to_id(SPACE_SIGN) is None):
        return base.ids([token])[0]
    # The model alone, since a SentencePiece-style pipeline would put a space in front.
    return [one.id for one in base.backend.model.tokenize(token.replace(" ", SPACE_SIGN))]

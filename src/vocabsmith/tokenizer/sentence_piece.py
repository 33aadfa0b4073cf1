"""A SentencePiece model, as a loaded tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass

from vocabsmith.tokenizer.hub import Unavailable
from vocabsmith.tokenizer.loaded import INNER_SIGN, SIGN_WORDS, LoadedTokenizer, Spans, Token, number_by_sign


@dataclass
class SentencePieceTokenizer(LoadedTokenizer):
    """One that SentencePiece itself runs, since no conversion keeps all of its behaviour."""

    data: bytes

    def __post_init__(self) -> None:
        from sentencepiece import SentencePieceProcessor

        try:
            self.backend = SentencePieceProcessor(model_proto=self.data)
            self.pieces: list[str] = self.backend.id_to_piece(list(range(self.backend.get_piece_size())))
            if not self.pieces:
                raise ValueError("no pieces")
        except (RuntimeError, ValueError, OSError, IndexError):
            message = f"{self.name}: is not a tokenizer.json, a SentencePiece model or a rank file. Give one of those."
            raise Unavailable("unreadable", message) from None
        self._cuts_at_sign = not any(map(INNER_SIGN.search, self.pieces))

    @property
    def model_type(self) -> str:
        return "SentencePiece"

    @property
    def vocab_size(self) -> int:
        return len(self.pieces)

    @property
    def unknown_id(self) -> int | None:
        return int(self.backend.unk_id())

    @property
    def special_ids(self) -> list[int]:
        return [
            index
            for index in range(len(self.pieces))
            if self.backend.is_control(index) or self.backend.is_unknown(index)
        ]

    @property
    def patterns(self) -> list[str]:
        return []

    def encode(self, texts: Sequence[str], spans: list[Spans] | None = None) -> tuple[list[list[int]], list[int]]:
        if spans is not None:
            spans += ([(token.start, token.stop) for token in self.tokens(text)] for text in texts)
        return self.ids(texts), [len(self.pre_tokens(text)) for text in texts]

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        return list(self.backend.encode(list(texts)))

    def decode(self, ids: Sequence[list[int]]) -> list[str]:
        return [self.backend.decode(one) if one else "" for one in ids]

    def pre_tokens(self, text: str) -> list[str]:
        normal = self.backend.normalize(text)
        return SIGN_WORDS.findall(normal) if self._cuts_at_sign else [normal] * bool(normal)

    def tokens(self, text: str) -> list[Token]:
        found = self.backend.encode(text, return_type="offset_mapping")
        tokens = [
            Token(index, self.pieces[index], span[0], span[1], 0)
            for index, span in zip(found["ids"], found["offsets"], strict=True)
        ]
        for at in reversed(range(len(tokens) - 1)):  # Only the last byte of a character is given its span.
            if self.backend.is_byte(tokens[at].id) and tokens[at].start == tokens[at].stop:
                tokens[at] = tokens[at]._replace(stop=tokens[at + 1].stop)
        return number_by_sign(tokens) if self._cuts_at_sign else tokens

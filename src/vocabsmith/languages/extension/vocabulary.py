"""A BPE tokenizer's vocabulary and merges, open for changes."""

import hashlib
from collections.abc import Collection
from typing import Any

import orjson

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.tokenizer import bytelevel
from vocabsmith.tokenizer.loaded import SPACE_SIGN, JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.reach import merge_pairs, ordinary_tokens


def check_extensible(base: LoadedTokenizer) -> JsonTokenizer:
    if isinstance(base, JsonTokenizer) and base.model_type == "BPE":
        model = base.spec["model"]
        marked = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
        if not marked and (base.byte_level or SPACE_SIGN in model["vocab"]):
            return base
    remedy = (
        "Give its tokenizer.json" if base.model_type == "SentencePiece" else "Train a new one with `vocabsmith train`"
    )
    raise VocabsmithError(
        f"{base.name}: this {base.model_type} tokenizer cannot be extended; only byte-level and SentencePiece-style "
        f"BPE in a tokenizer.json can. {remedy}."
    )


class Vocabulary:
    def __init__(self, base: JsonTokenizer) -> None:
        self._spec, self.byte_level = base.spec, base.byte_level
        # Added tokens are pinned in the vocabulary, or their ids would move when it grows.
        self.ids: dict[str, int] = base.backend.get_vocab()
        self.merges = merge_pairs(base)
        self.ordinary = list(ordinary_tokens(base))

    def data(self, token: str) -> bytes:
        """The bytes of text that a token stands for."""
        if self.byte_level and bytelevel.ALPHABET.issuperset(token):
            return bytelevel.unspell(token)
        return token.replace(SPACE_SIGN, " ").encode()

    def text(self, token: str) -> str:
        return self.data(token).decode(errors="replace")

    def missing_bytes(self, *, in_text_only: bool = False) -> list[str]:
        """With `in_text_only`, not those that UTF-8 never uses: they are not worth another token's id."""
        if not (self.byte_level or self._spec["model"].get("byte_fallback")):
            return []
        wanted = (byte for byte in range(256) if not (in_text_only and byte in bytelevel.NEVER_IN_UTF8))
        tokens = (bytelevel.token_of(byte, byte_level=self.byte_level) for byte in wanted)
        return [token for token in tokens if token not in self.ids]

    def remove(self, tokens: Collection[str]) -> None:
        self.ids = {token: index for token, index in self.ids.items() if token not in tokens}
        self.merges = [(left, right) for left, right in self.merges if left + right not in tokens]
        self.ordinary = [token for token in self.ordinary if token not in tokens]

    def model(self) -> Any:
        """The BPE model alone, which cuts one pre-token."""
        from tokenizers.models import BPE

        kept = {key: self._spec["model"].get(key) for key in ("unk_token", "byte_fallback", "ignore_merges")}
        return BPE(self.ids, self.merges, **{key: value for key, value in kept.items() if value})

    def tokenizer(self, name: str) -> JsonTokenizer:
        vocab = dict(sorted(self.ids.items(), key=lambda item: item[1]))
        spec = {**self._spec, "model": {**self._spec["model"], "type": "BPE", "vocab": vocab, "merges": self.merges}}
        spec["added_tokens"] = spec.get("added_tokens") or []
        return JsonTokenizer(name, hashlib.sha256(orjson.dumps(spec)).hexdigest(), None, spec)

"""Tokens of a BPE vocabulary that no text can give."""

import codecs
import re
from collections.abc import Iterable, Iterator

from vocabsmith.tokenizer import bytelevel
from vocabsmith.tokenizer.loaded import JsonTokenizer

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
# What may stand around a token so that it falls inside one pre-token: a run of spaces needs to end, say.
_AROUND = [(before, after) for after in ("", "a", "\n", "!") for before in ("", " ", "!", "a", "A", "中", "\n", "1")]


def ordinary_tokens(tokenizer: JsonTokenizer) -> Iterator[str]:
    """The vocabulary in the order of its ids, less the tokens that come from elsewhere than merging."""
    model = tokenizer.spec["model"]
    others = {token["content"] for token in tokenizer.spec.get("added_tokens") or ()} | {model.get("unk_token")}
    for token in sorted(model["vocab"], key=model["vocab"].get):
        if token not in others and not (model.get("byte_fallback") and _BYTE_TOKEN.fullmatch(token)):
            yield token


def merge_pairs(tokenizer: JsonTokenizer) -> list[tuple[str, str]]:
    """The merges, which a file may hold as "a b" or as ["a", "b"]."""
    merges = (one.split(" ") if isinstance(one, str) else one for one in tokenizer.spec["model"]["merges"])
    return [(left, right) for left, right in merges if left != "#version:"]


def not_reached_by_merges(tokenizer: JsonTokenizer) -> list[str]:
    """Tokens that the model does not return when it is given their own string and has to merge it."""
    spec, model = tokenizer.spec["model"], tokenizer.backend.model
    prefix, suffix = spec.get("continuing_subword_prefix") or "", spec.get("end_of_word_suffix") or ""
    if prefix or suffix:  # The model would add these to a token's string, so we ask only that some merge makes it.
        made = {left + right.removeprefix(prefix) for left, right in merge_pairs(tokenizer)}
        bare = ((token, token.removeprefix(prefix).removesuffix(suffix)) for token in ordinary_tokens(tokenizer))
        return [token for token, text in bare if len(text) > 1 and token not in made]
    looked_up, model.ignore_merges = model.ignore_merges, False
    try:
        return [
            token for token in ordinary_tokens(tokenizer) if [one.value for one in model.tokenize(token)] != [token]
        ]
    finally:
        model.ignore_merges = looked_up


def always_cut(tokenizer: JsonTokenizer, tokens: Iterable[str]) -> list[str]:
    """Byte-level tokens that the pre-tokenizer cuts in every context that we try."""
    pre_tokenizer = tokenizer.backend.pre_tokenizer
    if not tokenizer.byte_level or pre_tokenizer is None or tokenizer.spec["model"].get("end_of_word_suffix"):
        return []

    def can_be_whole(text: str) -> bool:
        spelled = bytelevel.spell(text.encode())
        cuttings = (pre_tokenizer.pre_tokenize_str(before + text + after) for before, after in _AROUND)
        return any(spelled in piece for pieces in cuttings for piece, _ in pieces)

    spelled = (token for token in tokens if bytelevel.ALPHABET.issuperset(token))
    texts = {token: text for token in spelled if len(text := _whole_characters(token)) > 1}
    tokenizer.vet(list(texts.values()))
    return [token for token, text in texts.items() if not can_be_whole(text)]


def _whole_characters(token: str) -> str:
    """A token's text less the parts of characters at its ends."""
    data = bytelevel.unspell(token).lstrip(bytes(range(0x80, 0xC0)))
    try:
        return codecs.utf_8_decode(data, "strict", False)[0]
    except UnicodeDecodeError:
        return ""

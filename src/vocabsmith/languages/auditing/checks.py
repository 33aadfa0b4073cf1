"""Faults in a tokenizer's own files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vocabsmith.common.printable import count_of
from vocabsmith.tokenizer import bytelevel, reach
from vocabsmith.tokenizer.auto import disagreements, load_auto
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.sentence_piece import SentencePieceTokenizer

CHECKS = ("unreachable", "missing-bytes", "colliding-ids", "auto-tokenizer")

_EXAMPLES = 10
_PROBES = ("नेपाली භාෂාව", "In 2024, 1234567 cost $3.50.", "a  1\n\n\tb   22 ", "I'M größe ±0.5 e\u0301", "中文，ไทย 😀")


@dataclass(frozen=True)
class TokenizerCheck:
    name: str
    status: str  # "pass", "fail" or "skipped".
    count: int
    examples: tuple[str, ...]
    detail: str


def run_checks(tokenizer: LoadedTokenizer, documents: Sequence[str]) -> tuple[TokenizerCheck, ...]:
    return _unreachable(tokenizer), _missing_bytes(tokenizer), _colliding_ids(tokenizer), _auto(tokenizer, documents)


def _found(name: str, faults: Sequence[str], detail: str) -> TokenizerCheck:
    return TokenizerCheck(
        name, "fail" if faults else "pass", len(faults), tuple(faults[:_EXAMPLES]), detail * bool(faults)
    )


def _skipped(name: str, why: str) -> TokenizerCheck:
    return TokenizerCheck(name, "skipped", 0, (), why)


def _unreachable(tokenizer: LoadedTokenizer) -> TokenizerCheck:
    if not isinstance(tokenizer, JsonTokenizer) or tokenizer.model_type != "BPE":
        return _skipped("unreachable", "it has no list of merges")
    unmerged, cut = (
        reach.not_reached_by_merges(tokenizer),
        reach.always_cut(tokenizer, reach.ordinary_tokens(tokenizer)),
    )
    causes = [f"no merges lead to {count_of(len(unmerged), 'token')}"] * bool(unmerged)
    if unmerged and tokenizer.spec["model"].get("ignore_merges"):
        causes[0] += " (each can still match a whole pre-token)"
    causes += [f"the pre-tokenizer always cuts {count_of(len(cut), 'token')}"] * bool(cut)
    return _found("unreachable", list(dict.fromkeys(unmerged + cut)), "; ".join(causes))


def _missing_bytes(tokenizer: LoadedTokenizer) -> TokenizerCheck:
    if isinstance(tokenizer, SentencePieceTokenizer) and "<0x41>" in tokenizer.pieces:
        return _found("missing-bytes", [], "")  # SentencePiece refuses a model that has only some.
    if not isinstance(tokenizer, JsonTokenizer) or not (
        tokenizer.byte_level or tokenizer.spec["model"].get("byte_fallback")
    ):
        return _skipped("missing-bytes", "it is not built on bytes")
    spellings = (bytelevel.token_of(byte, byte_level=tokenizer.byte_level) for byte in range(256))
    missing = [byte for byte, token in enumerate(spellings) if tokenizer.backend.model.token_to_id(token) is None]
    real = len(set(missing) - bytelevel.NEVER_IN_UTF8)
    detail = f"it lacks {count_of(len(missing), 'byte')}, of which {real} can occur in UTF-8"
    return _found("missing-bytes", [f"0x{byte:02X}" for byte in missing], detail)


def _colliding_ids(tokenizer: LoadedTokenizer) -> TokenizerCheck:
    if not isinstance(tokenizer, JsonTokenizer):
        return _found("colliding-ids", [], "")  # An id is a place in a list.
    vocab, added = tokenizer.spec["model"]["vocab"], tokenizer.spec.get("added_tokens") or ()
    owners = defaultdict(set)
    for token, index in vocab.items() if isinstance(vocab, dict) else ((one[0], at) for at, one in enumerate(vocab)):
        owners[index].add(token)
    moved = []
    for token in added:
        loaded_as = tokenizer.backend.token_to_id(token["content"])
        for index in {token["id"], loaded_as}:
            owners[index].add(token["content"])
        if loaded_as != token["id"]:
            moved.append(f"{token['content']!r} is stored as {token['id']} and loads as {loaded_as}")
    shared = [f"{index}: {', '.join(map(repr, sorted(tokens)))}" for index, tokens in owners.items() if len(tokens) > 1]
    return _found(
        "colliding-ids",
        shared + moved,
        f"{count_of(len(shared), 'id')} with several tokens; {len(moved)} moved on loading",
    )


def _auto(tokenizer: LoadedTokenizer, documents: Sequence[str]) -> TokenizerCheck:
    if tokenizer.folder is None:
        return _skipped("auto-tokenizer", "it has no folder with a config")
    auto = load_auto(tokenizer.folder)
    if isinstance(auto, str):
        return _skipped("auto-tokenizer", f"AutoTokenizer does not load it: {auto}")
    texts = [*_PROBES, *documents]
    differing = disagreements(auto, texts, tokenizer.ids(texts))
    detail = f"AutoTokenizer, as {type(auto).__name__}, gives other ids for {len(differing)} of {len(texts)} texts"
    return _found("auto-tokenizer", [text[:80] for text in differing], detail)

"""A patch: literal strings appended to a tokenizer as added tokens, with every old id unchanged."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.tokenizer import bytelevel
from vocabsmith.tokenizer.export import added_token, as_json
from vocabsmith.tokenizer.loaded import JsonTokenizer, stages

# These belong to the class that we replace, or would bring back the old added tokens.
_DROPPED_SETTINGS = (
    "auto_map",
    "add_prefix_space",
    "vocab_size",
    "tokenizer_file",
    "vocab_file",
    "merges_file",
    "backend",
)


def patched(base: JsonTokenizer, literals: Sequence[str], name: str) -> JsonTokenizer:
    """Return the base with these literals as its last ids.

    No literal may be a token already: `tokenizers` would give it no new id.
    """
    first_id = max(base.backend.get_vocab().values()) + 1
    added = [added_token(token_id, literal, special=False) for token_id, literal in enumerate(literals, first_id)]
    spec = {**base.spec, "added_tokens": [*(base.spec.get("added_tokens") or ()), *added]}
    spec["decoder"] = bytelevel.guarded_decoder(list(stages(spec.get("decoder"))), literals)
    digest = hashlib.sha256(repr((base.sha256, list(literals))).encode()).hexdigest()
    tokenizer = JsonTokenizer(name, digest, folder=None, spec=spec)
    if _added_ids_moved(tokenizer) and isinstance(spec["model"]["vocab"], dict):
        # After a gap in the ids, a loader numbers added tokens anew unless the vocabulary itself holds them.
        pinned = {token["content"]: token["id"] for token in spec["added_tokens"]}
        model = {**spec["model"], "vocab": spec["model"]["vocab"] | pinned}
        tokenizer = JsonTokenizer(name, digest, folder=None, spec={**spec, "model": model})
    if _added_ids_moved(tokenizer):
        raise VocabsmithError(
            f"{base.name}: its added tokens do not load with the ids that it stores. Run `vocabsmith audit` on it."
        )
    return tokenizer


def without_literals(tokenizer: JsonTokenizer, base: JsonTokenizer, ids: Collection[int]) -> JsonTokenizer:
    """Return a patched tokenizer less some of the literals that it adds to its base. The others become its last ids."""
    special = {token["content"] for token in tokenizer.spec["added_tokens"] if token["special"]}
    literals = {text: token_id for text, token_id in added_literals(base, tokenizer).items() if text not in special}
    model = tokenizer.spec["model"]
    if isinstance(model["vocab"], dict):
        model = {**model, "vocab": {token: number for token, number in model["vocab"].items() if token not in literals}}
    added = [token for token in tokenizer.spec["added_tokens"] if token["content"] not in literals]
    spec = {**tokenizer.spec, "added_tokens": added, "model": model, "decoder": base.spec.get("decoder")}
    bare = JsonTokenizer(tokenizer.name, tokenizer.sha256, folder=None, spec=spec)
    return patched(bare, [text for text, token_id in literals.items() if token_id not in ids], tokenizer.name)


def _added_ids_moved(tokenizer: JsonTokenizer) -> bool:
    """Return whether an added token was loaded with another id than the file gives it."""
    return any(
        tokenizer.backend.token_to_id(token["content"]) != token["id"] for token in tokenizer.spec["added_tokens"]
    )


def patch_files(tokenizer: JsonTokenizer, base_config: Mapping[str, Any]) -> dict[str, bytes]:
    """Return a patched tokenizer's `tokenizer.json` and config.

    They go together: an old `added_tokens_decoder` beside a new `tokenizer.json` would undo the patch.
    """
    config = {key: value for key, value in base_config.items() if key not in _DROPPED_SETTINGS}
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    config["added_tokens_decoder"] = {
        str(token["id"]): {key: value for key, value in token.items() if key != "id"}
        for token in tokenizer.spec["added_tokens"]
    }
    return {"tokenizer.json": as_json(tokenizer.spec), "tokenizer_config.json": as_json(config)}


def added_literals(base: JsonTokenizer, other: JsonTokenizer) -> dict[str, int]:
    """Return the ids of the added tokens that `other` has and `base` lacks, by their text and in order."""
    added = other.backend.get_added_tokens_decoder()
    literals = {}
    for token_id in sorted(added):
        if base.backend.token_to_id(added[token_id].content) is None:
            literals[added[token_id].content] = token_id
    return literals

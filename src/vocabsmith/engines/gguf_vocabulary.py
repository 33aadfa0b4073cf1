"""The tokenizer's part of a GGUF. llama.cpp runs no `tokenizer.json`, so this is the nearest that it can do."""

import re

import gguf

from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.tokenizer.config import chat_templates, special_tokens
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.loading import read_config
from vocabsmith.tokenizer.patterns import PATTERNS

# llama.cpp knows pre-tokenizers only by name.
_PRE_TOKENIZERS = {
    (PATTERNS["gpt2"],): "gpt-2",
    ("Digits", PATTERNS["gpt2"]): "smollm",
    (PATTERNS["llama3"],): "llama-bpe",
    (PATTERNS["qwen2"],): "qwen2",
    (PATTERNS["o200k"],): "gpt-4o",
}
_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


def vocabulary_kind(tokenizer: JsonTokenizer) -> str | None:
    if tokenizer.model_type != "BPE":
        return None
    return "gpt2" if tokenizer.byte_level else "llama" if tokenizer.spec["model"].get("byte_fallback") else None


def add_vocabulary(writer: gguf.GGUFWriter, model: Checkpoint, size: int) -> None:
    tokenizer, kind = model.tokenizer, vocabulary_kind(model.tokenizer)
    added = tokenizer.backend.get_added_tokens_decoder()
    names, types = [], []
    for index in range(size):
        name = added[index].content if index in added else tokenizer.backend.id_to_token(index)
        names.append(f"[unused {index}]" if name is None else name)
        if name is None:
            types.append(gguf.TokenType.UNUSED)
        elif index in added:
            types.append(gguf.TokenType.CONTROL if added[index].special else gguf.TokenType.USER_DEFINED)
        else:
            types.append(gguf.TokenType.BYTE if kind == "llama" and _BYTE.fullmatch(name) else gguf.TokenType.NORMAL)
    merges = [one.split(" ") if isinstance(one, str) else one for one in tokenizer.spec["model"]["merges"]]
    writer.add_tokenizer_model(str(kind))
    writer.add_token_list(names)
    writer.add_token_types(types)
    if kind == "gpt2":
        writer.add_tokenizer_pre(_PRE_TOKENIZERS.get(tuple(tokenizer.patterns), "gpt-2"))
        writer.add_token_merges([" ".join(pair) for pair in merges] or ["Ā Ā"])  # It will not load an empty list.
    else:
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_token_scores([-float(ranks.get(name, len(merges))) for name in names])
    config = read_config(tokenizer)
    roles = {role: tokenizer.backend.token_to_id(text) for role, text in special_tokens(config).items()}
    for role, add in (("bos_token", writer.add_bos_token_id), ("eos_token", writer.add_eos_token_id)):
        if roles.get(role) is not None:
            add(roles[role])
    writer.add_add_bos_token(model.bos_prefix == [roles.get("bos_token")])
    if template := chat_templates(config).get("default"):
        writer.add_chat_template(template)

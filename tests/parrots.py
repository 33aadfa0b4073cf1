"""Models that answer every chat with one text, so that a test knows each reply's ids on a real engine."""

import json
import shutil

import torch
from safetensors.torch import save_file
from support import load
from tiny import make_model, tensors_of

import vocabsmith

REPLY = "THOUGHT: é fix the bug."  # Its tokens all differ, and two of them share a character.
IN_THE_REPLY = " fix the bug"
IN_OBSERVATIONS = "<returncode>0</returncode>\n<output>"


def make_parrot(folder, tokenizer, written, *, suppressed=()):
    """Save a model whose next token depends only on the last. After any other token, it starts on `written`."""
    assert len(set(written)) == len(written) < 32
    make_model(folder, tokenizer, tie_word_embeddings=False)
    tensors = {name: torch.zeros_like(tensor) for name, tensor in tensors_of(folder).items()}
    tensors["model.norm.weight"] += 1
    embeddings, head = tensors["model.embed_tokens.weight"], tensors["lm_head.weight"]
    embeddings[:, 0] = 1
    for place, token in enumerate(written):
        embeddings[token] = torch.eye(32)[place + 1]
        head[token, place] = 10
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    settings = {"eos_token_id": written[-1], "suppress_tokens": list(suppressed)}
    (folder / "generation_config.json").write_text(json.dumps(settings))
    return folder


def reply_ids(tokenizer):
    return load(tokenizer).encode(REPLY + "<|im_end|>").ids


def patched_parrot(folder, base, log, literals, *, writes_them=False):
    """Save the base's parrot with a patch of these literals. It goes on writing the base's ids, unless told."""
    patch = folder.with_name(f"{folder.name}-patch")
    vocabsmith.mine(log, patch, tokenizer=base, literals=literals, holdout=0.45, report=False)
    new_ids = range(load(base).get_vocab_size(), load(patch).get_vocab_size())
    assert len(new_ids) == len(literals)
    make_parrot(folder, patch, reply_ids(patch if writes_them else base), suppressed=new_ids)
    shutil.copy(patch / "patch.json", folder)
    return folder

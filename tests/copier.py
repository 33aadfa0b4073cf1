"""A scripted model that does nothing but copy, so that a test can say what each new row tells it."""

import json
from types import SimpleNamespace

import torch
from support import load


class Copier:
    """Predicts what followed the longest earlier match of the end of its context.

    It reads a new id as the old ids in `meanings`, and as nothing if it is not there. `swaps` maps an id that it would
    predict to the one that it predicts in its place. It keeps no cache.
    """

    device = torch.device("cpu")
    generation_config = SimpleNamespace(eos_token_id=None)

    def __init__(self, rows, old_rows, meanings=None, swaps=None):
        self.rows, self.old_rows, self.meanings, self.swaps = rows, old_rows, meanings or {}, swaps or {}

    def forward(self, input_ids, logits_to_keep, use_cache):
        logits = torch.zeros(len(input_ids), logits_to_keep, self.rows)
        logits[..., self.old_rows :] = -30
        for row, ids in enumerate(input_ids.tolist()):
            read = [self.as_text(token_id) for token_id in ids]
            text = "".join(read[: len(ids) - logits_to_keep])
            for position, piece in enumerate(read[len(ids) - logits_to_keep :]):
                text += piece
                if (copied := self.next_id(text)) is not None:
                    logits[row, position, copied] = 10
                    logits[row, position, self.swaps.get(copied, copied)] = 12
        return SimpleNamespace(logits=logits)

    __call__ = forward

    def state_dict(self, keep_vars):
        return {"swaps": torch.tensor(list(self.swaps.items()))}

    def get_input_embeddings(self):
        return None

    get_output_embeddings = get_input_embeddings

    def as_text(self, token_id):
        """Ids stand as characters, which are quick to search."""
        return "".join(map(chr, self.meanings.get(token_id, ()) if token_id >= self.old_rows else [token_id]))

    @staticmethod
    def next_id(text):
        for length in (24, 12, 8, 6, 4, 3, 2, 1):
            if (start := text.rfind(text[-length:], 0, len(text) - 1)) >= 0 and len(text) > length:
                return ord(text[start + length])
        return None


def use_copiers(monkeypatch, base, adapted, *, reads, swaps=None):
    """Have `gate` run copiers in place of two checkpoints. The adapted one reads each new token as `reads(text)`."""
    old, new = load(base), load(adapted)
    old_rows, rows = old.get_vocab_size(), new.get_vocab_size()
    meanings = {token_id: old.encode(reads(new.decode([token_id]))).ids for token_id in range(old_rows, rows)}

    def load_network(checkpoint, *_):
        if checkpoint.folder == base:
            return Copier(old_rows, old_rows)
        return Copier(rows, old_rows, meanings, swaps)

    monkeypatch.setattr("vocabsmith.model.gating.gate.load_network", load_network)


def suppress(folder, ids):
    """Say which ids a checkpoint is meant never to write."""
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": list(ids)}))
    return folder

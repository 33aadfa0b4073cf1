"""The bits that a causal model spends on each document of a held-out text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from vocabsmith.common import progress
from vocabsmith.common.output import write_folder
from vocabsmith.common.results import step_json
from vocabsmith.model.network import quiet
from vocabsmith.studies.pretraining.objectives import IGNORED
from vocabsmith.studies.pretraining.settings import END, PAD
from vocabsmith.studies.pretraining.tokens import open_tokenizer
from vocabsmith.studies.pretraining.trainer import padded

_TOKENS_A_PASS = 2048

Window = tuple[int, list[int], list[int]]  # The document's number, inputs, and labels.


def score_texts(folder: Path, *, checkpoint: Path, texts: Mapping[str, Sequence[str]]) -> None:
    with quiet():
        network = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, local_files_only=True)
    network, tokenizer = network.to("cuda" if torch.cuda.is_available() else "cpu").eval(), open_tokenizer(checkpoint)
    bits = {}
    for name, documents in texts.items():
        encodings = tokenizer.encode_batch_fast(list(documents), add_special_tokens=False)
        bits[name] = document_bits(network, [one.ids for one in encodings])
    write_folder(folder, {"result.json": step_json("held_out", {"bits": bits})})


@torch.no_grad()
def document_bits(network: Any, documents: Sequence[list[int]]) -> list[float]:
    """A document follows an end token, as in training. Its own end stands for no byte, and is not scored."""
    context = network.config.max_position_embeddings
    windows = sorted(_windows(documents, context), key=lambda one: len(one[1]))
    bits, at_once = [0.0] * len(documents), max(_TOKENS_A_PASS // context, 1)
    with progress.task("Scoring", len(windows), "windows") as advance:
        for start in range(0, len(windows), at_once):
            numbers, inputs, labels = map(list, zip(*windows[start : start + at_once], strict=True))
            logits = network(padded(inputs, PAD).to(network.device), use_cache=False).logits.float()
            targets = padded(labels, IGNORED).to(network.device)
            losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
            for number, nats in zip(numbers, losses.view_as(targets).sum(1).tolist(), strict=True):
                bits[number] += nats / math.log(2)
            advance(len(numbers))
    return bits


def _windows(documents: Sequence[list[int]], context: int) -> Iterator[Window]:
    """Each token is scored once, and after the first window with half a context or more before it."""
    for number, ids in enumerate(documents):
        inputs, done = [END, *ids], 0
        while done < len(ids):
            start = max(done - context // 2, 0)
            stop = min(start + context, len(ids))
            yield number, inputs[start:stop], [IGNORED] * (done - start) + ids[done:stop]
            done = stop

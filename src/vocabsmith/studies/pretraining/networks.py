"""The three kinds of model, as transformers builds them, and their checkpoints."""

import shutil
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import transformers
from tokenizers import Tokenizer, processors

from vocabsmith.common.output import DRAFT, write_folder
from vocabsmith.studies.pretraining.settings import CAUSAL, DENOISING, END, MASKED, PAD, SPECIAL_TOKENS, START, Shape

# How a text, and a pair of texts, are framed for fine-tuning. A causal model is read at its last token.
_FRAMES = {
    MASKED: ("<s> $A </s>", "<s> $A </s> $B </s>"),
    CAUSAL: ("</s> $A </s>", "</s> $A </s> $B </s>"),
    DENOISING: ("$A </s>", "$A </s> $B </s>"),
}


def build(shape: Shape, vocab_size: int) -> Any:
    """With random weights. Input and output embeddings are tied in each kind."""
    shared = {"vocab_size": vocab_size, "max_position_embeddings": shape.context, "tie_word_embeddings": True}
    shared |= {"pad_token_id": PAD, "bos_token_id": START, "eos_token_id": END}
    # The usual 0.02 suits a width near 1,000. A narrow model started there is slow to learn to attend.
    spread = max(0.02, (0.4 / shape.width) ** 0.5)
    if shape.kind == DENOISING:
        side = {"layers": shape.layers, "attention_heads": shape.heads, "ffn_dim": 4 * shape.width}
        sides = {f"{name}_{key}": value for name in ("encoder", "decoder") for key, value in side.items()}
        config = transformers.MBartConfig(
            d_model=shape.width, dropout=shape.dropout, init_std=spread, decoder_start_token_id=END, **sides, **shared
        )
        return transformers.MBartForConditionalGeneration(config)
    stack = {"hidden_size": shape.width, "num_hidden_layers": shape.layers, "num_attention_heads": shape.heads}
    stack |= {"initializer_range": spread, **shared}  # type: ignore[dict-item]
    if shape.kind == CAUSAL:  # Three matrices of 8/3 the width have as many weights as two of four times.
        config = transformers.LlamaConfig(
            intermediate_size=round(shape.width / 3) * 8, attention_dropout=shape.dropout, **stack
        )
        return transformers.LlamaForCausalLM(config)
    dropouts = {"hidden_dropout_prob": shape.dropout, "attention_probs_dropout_prob": shape.dropout}
    config = transformers.BertConfig(intermediate_size=4 * shape.width, type_vocab_size=1, **dropouts, **stack)
    return transformers.BertForMaskedLM(config)


def write_checkpoint(folder: Path, network: Any, kind: str, tokenizer: Path, files: Mapping[str, bytes]) -> None:
    """An ordinary Hugging Face checkpoint, whose tokenizer frames a text as fine-tuning does."""
    framing = Tokenizer.from_file(str(tokenizer / "tokenizer.json"))
    specials = [(SPECIAL_TOKENS[one], one) for one in (START, END)]
    framing.post_processor = processors.TemplateProcessing(*_FRAMES[kind], special_tokens=specials)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder.parent) as saved:
        network.save_pretrained(saved)
        framing.save(str(Path(saved, "tokenizer.json")))
        shutil.copy(tokenizer / "tokenizer_config.json", saved)
        write_folder(
            folder, {**{one.name: partial(shutil.move, one) for one in sorted(Path(saved).iterdir())}, **files}
        )

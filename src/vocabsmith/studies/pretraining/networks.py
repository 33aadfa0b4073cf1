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
_TEMPLATES = {
    MASKED: ("<s> $A </s>", "<s> $A </s> $B </s>"),
    CAUSAL: ("</s> $A </s>", "</s> $A </s> $B </s>"),
    DENOISING: ("$A </s>", "$A </s> $B </s>"),
}


def build(shape: Shape, vocab_size: int) -> Any:
    """Return a network with random weights. In each kind, the input and output embeddings are tied."""
    common = {
        "vocab_size": vocab_size,
        "max_position_embeddings": shape.context,
        "tie_word_embeddings": True,
        "pad_token_id": PAD,
        "bos_token_id": START,
        "eos_token_id": END,
    }
    builders = {MASKED: _bert, CAUSAL: _llama, DENOISING: _mbart}
    return builders[shape.kind](shape, common)


def _bert(shape: Shape, common: Mapping[str, int]) -> Any:
    config = transformers.BertConfig(
        hidden_size=shape.width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        intermediate_size=4 * shape.width,
        type_vocab_size=1,
        hidden_dropout_prob=shape.dropout,
        attention_probs_dropout_prob=shape.dropout,
        initializer_range=_initial_deviation(shape),
        **common,
    )
    return transformers.BertForMaskedLM(config)


def _llama(shape: Shape, common: Mapping[str, int]) -> Any:
    config = transformers.LlamaConfig(
        hidden_size=shape.width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        # Three matrices of 8/3 the width have as many weights as two of four times.
        intermediate_size=round(shape.width / 3) * 8,
        attention_dropout=shape.dropout,
        initializer_range=_initial_deviation(shape),
        **common,
    )
    return transformers.LlamaForCausalLM(config)


def _mbart(shape: Shape, common: Mapping[str, int]) -> Any:
    config = transformers.MBartConfig(
        d_model=shape.width,
        encoder_layers=shape.layers,
        encoder_attention_heads=shape.heads,
        encoder_ffn_dim=4 * shape.width,
        decoder_layers=shape.layers,
        decoder_attention_heads=shape.heads,
        decoder_ffn_dim=4 * shape.width,
        decoder_start_token_id=END,
        dropout=shape.dropout,
        init_std=_initial_deviation(shape),
        **common,
    )
    return transformers.MBartForConditionalGeneration(config)


def _initial_deviation(shape: Shape) -> float:
    """Return the standard deviation of the first weights.

    The usual 0.02 suits a width near 1,000. A narrow model started there is slow to learn to attend.
    """
    return max(0.02, float((0.4 / shape.width) ** 0.5))


def write_checkpoint(
    folder: Path, network: Any, *, kind: str, tokenizer: Path, other_files: Mapping[str, bytes]
) -> None:
    """Write an ordinary Hugging Face checkpoint, whose tokenizer frames a text as fine-tuning does."""
    single, pair = _TEMPLATES[kind]
    special_tokens = [(SPECIAL_TOKENS[token_id], token_id) for token_id in (START, END)]
    framing = Tokenizer.from_file(str(tokenizer / "tokenizer.json"))
    framing.post_processor = processors.TemplateProcessing(single=single, pair=pair, special_tokens=special_tokens)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder.parent) as draft:
        network.save_pretrained(draft)
        framing.save(str(Path(draft, "tokenizer.json")))
        shutil.copy(tokenizer / "tokenizer_config.json", draft)
        moves = {file.name: partial(shutil.move, file) for file in sorted(Path(draft).iterdir())}
        write_folder(folder, {**moves, **other_files})

"""Pre-train one model from random weights, and write its checkpoint."""

from pathlib import Path

from transformers import set_seed

from vocabsmith import team
from vocabsmith.model.network import quiet
from vocabsmith.pretraining.networks import build, write_checkpoint
from vocabsmith.pretraining.objectives import Blocks, Predictor, collate
from vocabsmith.pretraining.settings import Pretraining, Shape
from vocabsmith.pretraining.tokens import Stream
from vocabsmith.pretraining.trainer import device_name, fit
from vocabsmith.results import step_json


def pretrain(
    folder: Path, *, tokenizer: Path, tokens: Path, vocab_size: int, shape: Shape, schedule: Pretraining, seed: int
) -> None:
    stream = Stream(tokens, seed)
    blocks = Blocks(stream, shape, vocab_size, schedule.steps * schedule.batch_size, seed)
    with quiet():
        set_seed(seed)
        network = build(shape, vocab_size)
        losses = fit(Predictor(network, shape.kind), blocks, collate, schedule, seed, "Pre-training")
        figures = {
            "parameters": network.num_parameters(),
            "steps": schedule.steps,
            "tokens": blocks.tokens,
            "bytes": stream.bytes_in(blocks.tokens),
            "passes": blocks.tokens / stream.length,
            "flops": shape.flops(schedule.tokens(shape), vocab_size),
            "losses": losses,
            "device": device_name(network),
        }
        if team.is_first():
            write_checkpoint(folder, network, shape.kind, tokenizer, {"result.json": step_json("pretrained", figures)})

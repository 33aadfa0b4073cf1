"""Pre-train one model from random weights, and write its checkpoint."""

from pathlib import Path

from transformers import set_seed

from vocabsmith.common import distributed
from vocabsmith.common.results import step_json
from vocabsmith.model.network import quiet
from vocabsmith.studies.pretraining.networks import build, write_checkpoint
from vocabsmith.studies.pretraining.objectives import Blocks, Predictor, collate
from vocabsmith.studies.pretraining.settings import Pretraining, Shape
from vocabsmith.studies.pretraining.tokens import Stream
from vocabsmith.studies.pretraining.trainer import device_name, fit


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
        if distributed.is_first():
            write_checkpoint(folder, network, shape.kind, tokenizer, {"result.json": step_json("pretrained", figures)})

"""Pre-train one model from random weights, and write its checkpoint."""

from dataclasses import asdict
from pathlib import Path

from transformers import set_seed

from vocabsmith.common import distributed
from vocabsmith.common.results import step_json
from vocabsmith.model.network import quiet
from vocabsmith.studies.pretraining.networks import build, write_checkpoint
from vocabsmith.studies.pretraining.objectives import Blocks, Predictor, collate
from vocabsmith.studies.pretraining.steps import PretrainJob, PretrainResult
from vocabsmith.studies.pretraining.tokens import TokenStream
from vocabsmith.studies.pretraining.trainer import device_name, fit


def pretrain(job: PretrainJob, folder: Path) -> None:
    """Train the job's model, and write its checkpoint and a `PretrainResult` to the folder."""
    stream = TokenStream(job.tokens, job.seed)
    block_count = job.schedule.steps * job.schedule.batch_size
    blocks = Blocks(stream, job.shape, vocab_size=job.vocab_size, count=block_count, seed=job.seed)
    with quiet():
        set_seed(job.seed)
        network = build(job.shape, job.vocab_size)
        learner = Predictor(network, job.shape.kind)
        losses = fit(learner, blocks, collate, job.schedule, seed=job.seed, label="Pre-training")
        if not distributed.is_first():
            return
        result = PretrainResult(
            parameters=network.num_parameters(),
            steps=job.schedule.steps,
            tokens=blocks.tokens,
            bytes=stream.bytes_in(blocks.tokens),
            passes=blocks.tokens / stream.length,
            flops=job.flops,
            losses=losses,
            device=device_name(network),
        )
        files = {"result.json": step_json("pretrained", asdict(result))}
        write_checkpoint(folder, network, kind=job.shape.kind, tokenizer=job.tokenizer, other_files=files)

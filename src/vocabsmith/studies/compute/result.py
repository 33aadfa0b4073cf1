"""The result of `study compute`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vocabsmith.common.results import Result, Signature
from vocabsmith.metrics.intervals import Interval, mean_interval, ratio_interval
from vocabsmith.native import Array
from vocabsmith.studies.compute.design import ComputeDesign
from vocabsmith.studies.pretraining.settings import Shape
from vocabsmith.studies.sizes.result import Score, mixed_devices, over_seeds

CONTROL, TREATMENT, SAME_BYTES = "control", "treatment", "control-same-bytes"
CONDITIONS = {CONTROL: CONTROL, TREATMENT: TREATMENT, SAME_BYTES: CONTROL}  # Each with its tokenizer.

Runs = Sequence[Mapping[str, Any]]  # By seed.


@dataclass(frozen=True)
class Condition:
    name: str
    pattern: str
    vocab_size: int
    parameters: int
    tokens_seen: int  # These four are means over the seeds.
    bytes_seen: int
    passes: float
    flops: float
    bits_per_byte: Mapping[str, Score]


@dataclass(frozen=True)
class Contrast:
    """The treatment's bits over a control's, less 1. Below 0 the treatment is better."""

    text: str
    against: str
    change: float
    change_interval: Interval | None  # Over documents.
    seed_interval: Interval | None
    within_noise: bool | None


@dataclass(frozen=True, kw_only=True, repr=False)
class ComputeResult(Result):
    """Held-out bits per byte in three conditions. `docs/pretraining.md` describes the fields."""

    model: Shape
    seeds: tuple[int, ...]
    devices: tuple[str, ...]
    arms: tuple[Condition, ...]
    contrasts: tuple[Contrast, ...]


def summarise(
    design: ComputeDesign,
    texts: Mapping[str, Sequence[str]],
    sizes: Mapping[str, int],
    runs: Mapping[str, Runs],
    warnings: Sequence[str],
    signature: Signature,
) -> ComputeResult:
    def bits(condition: str, text: str) -> Array:
        return np.array([run["bits"][text] for run in runs[condition]])

    text_bytes = {name: sum(len(one.encode()) for one in documents) for name, documents in texts.items()}
    arms = [
        Condition(
            name=name,
            pattern=design.patterns[CONDITIONS[name]],
            vocab_size=sizes[CONDITIONS[name]],
            parameters=some[0]["parameters"],
            tokens_seen=round(np.mean([run["tokens"] for run in some])),
            bytes_seen=round(np.mean([sum(run["bytes"].values()) for run in some])),
            passes=float(np.mean([run["passes"] for run in some])),
            flops=float(np.mean([run["flops"] for run in some])),
            bits_per_byte={text: over_seeds(bits(name, text).sum(1) / size) for text, size in text_bytes.items()},
        )
        for name, some in runs.items()
    ]
    devices = tuple(sorted({run["device"] for some in runs.values() for run in some}))
    return ComputeResult(
        kind="study_compute",
        warnings=(*warnings, *mixed_devices(devices), *_warnings(design, arms)),
        signature=signature,
        model=design.shape,
        seeds=design.seeds,
        devices=devices,
        arms=tuple(arms),
        contrasts=tuple(
            _contrast(text, against, bits(TREATMENT, text), bits(against, text))
            for text in texts
            for against in (CONTROL, SAME_BYTES)
        ),
    )


def _contrast(text: str, against: str, treated: Array, control: Array) -> Contrast:
    """A row is a seed, and a column a document. One seed starts both models from the same weights, so rows pair."""
    gain = treated - control
    by_document = ratio_interval(gain.mean(0), control.mean(0))
    by_seed = mean_interval(gain.sum(1) / control.sum(1).mean())
    unclear = any(low <= 0 <= high for low, high in filter(None, (by_document, by_seed)))
    within_noise = unclear if unclear or by_seed else None
    return Contrast(text, against, float(gain.sum() / control.sum()), by_document, by_seed, within_noise)


def _warnings(design: ComputeDesign, arms: Sequence[Condition]) -> Iterator[str]:
    for arm in arms[:2]:
        if arm.vocab_size < design.vocab_size:
            yield (
                f"The {arm.name} ran out of pairs at {arm.vocab_size:,} entries. Its model has "
                f"{design.vocab_size:,} rows like the others, and never uses the rest."
            )
    if (passes := max(arm.passes for arm in arms)) > 1.05:
        yield f"A model went over the mix {passes:.1f} times, so part of the bytes that it saw were repeats."

"""The result of `study sizes`: what the scores show, and what the seeds' noise hides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vocabsmith.common.results import Result, Signature
from vocabsmith.metrics.noise import least_difference, rank_correlation
from vocabsmith.native import Array
from vocabsmith.studies.pretraining.settings import Shape
from vocabsmith.studies.sizes.design import SizesDesign
from vocabsmith.studies.tasks.scores import chance
from vocabsmith.studies.tasks.task import Task

_MOST_CUT, _MOST_PASSES = 0.05, 4


@dataclass(frozen=True)
class Score:
    mean: float
    deviation: float | None  # The standard deviation over seeds.
    by_seed: tuple[float, ...]


@dataclass(frozen=True)
class SizeArm:
    vocab_size: int
    r2: float | None
    bytes_per_token: float | None
    parameters: int
    tokens_seen: int
    bytes_seen: int
    flops: float
    score: Score  # The mean over the tasks.
    tasks: Mapping[str, Score]


@dataclass(frozen=True)
class TaskSummary:
    name: str
    type: str
    metrics: tuple[str, ...]
    train_examples: int
    test_examples: int
    chance: float | None
    best_size: int
    noise: float | None
    bleu_signature: str | None


@dataclass(frozen=True)
class Pick:
    rule: str
    vocab_size: int
    loss: float  # The best size's score less this one's.
    within_noise: bool | None


@dataclass(frozen=True, kw_only=True, repr=False)
class SizesResult(Result):
    """Scores at each vocabulary size. `docs/pretraining.md` describes the fields."""

    model: Shape
    seeds: tuple[int, ...]
    devices: tuple[str, ...]
    best_size: int
    noise: float | None  # Two sizes differ only if their scores are further apart than this.
    within_noise: bool | None
    rank_correlation: float | None
    rank_p_value: float | None
    picks: tuple[Pick, ...]
    tasks: tuple[TaskSummary, ...]
    arms: tuple[SizeArm, ...]


class Stored(NamedTuple):
    """What the steps of one size wrote."""

    point: Mapping[str, Any]
    model: Mapping[str, Any]
    runs: Mapping[str, Sequence[Mapping[str, Any]]]  # By task, then by seed.


def summarise(
    design: SizesDesign,
    warnings: Sequence[str],
    stored: Sequence[Stored],
    picks: Mapping[str, int],
    signature: Signature,
) -> SizesResult:
    scores = np.array([[[run["score"] for run in runs] for runs in one.runs.values()] for one in stored])
    arms = tuple(map(_arm, stored, scores))
    means = {arm.vocab_size: arm.score.mean for arm in arms}
    best, noise = max(means, key=means.__getitem__), least_difference(scores.mean(1))

    def within_noise(size: int) -> bool | None:
        return None if noise is None else means[best] - means[size] <= noise

    tasks = tuple(_task(task, stored, scores[:, at]) for at, (task, _) in enumerate(design.tasks))
    correlation, p_value = rank_correlation([(arm.r2, arm.score.mean) for arm in arms if arm.r2 is not None])
    steps = [step for one in stored for runs in ([one.model], *one.runs.values()) for step in runs]
    devices = tuple(sorted({step["device"] for step in steps}))
    return SizesResult(
        kind="study_sizes",
        warnings=(*warnings, *mixed_devices(devices), *_warnings(design, stored, arms, tasks)),
        signature=signature,
        model=design.shape,
        seeds=design.seeds,
        devices=devices,
        best_size=best,
        noise=noise,
        within_noise=within_noise(min(means, key=means.__getitem__)),
        rank_correlation=correlation,
        rank_p_value=p_value,
        picks=tuple(Pick(rule, size, means[best] - means[size], within_noise(size)) for rule, size in picks.items()),
        tasks=tasks,
        arms=arms,
    )


def over_seeds(values: Array) -> Score:
    return Score(float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None, tuple(values.tolist()))


def mixed_devices(devices: Sequence[str]) -> Iterator[str]:
    if len(devices) > 1:
        yield f"The steps ran on different hardware ({'; '.join(devices)}), whose rounding differs. Use a new folder."


def _arm(stored: Stored, scores: Array) -> SizeArm:
    point, model = stored.point, stored.model
    seen = model["parameters"], model["tokens"], sum(model["bytes"].values()), model["flops"]
    tasks = dict(zip(stored.runs, map(over_seeds, scores), strict=True))
    return SizeArm(point["size"], point["r2"], point["bytes_per_token"], *seen, over_seeds(scores.mean(0)), tasks)


def _task(task: Task, stored: Sequence[Stored], scores: Array) -> TaskSummary:
    return TaskSummary(
        name=task.name,
        type=task.type,
        metrics=task.metrics,
        train_examples=len(task.train.texts),
        test_examples=len(task.test.texts),
        chance=chance(task),
        best_size=stored[int(scores.mean(1).argmax())].point["size"],
        noise=least_difference(scores),
        bleu_signature=stored[0].runs[task.name][0].get("bleu_signature"),
    )


def _warnings(
    design: SizesDesign, stored: Sequence[Stored], arms: Sequence[SizeArm], tasks: Sequence[TaskSummary]
) -> Iterator[str]:
    if (passes := max(one.model["passes"] for one in stored)) > _MOST_PASSES:
        yield f"Pre-training went over the corpus up to {passes:.1f} times. Give more text, or fewer `steps`."
    for (task, _), summary in zip(design.tasks, tasks, strict=True):
        yield from (f"{task.name}: {line}" for line in task.warnings)
        runs = [(one.point["size"], run) for one in stored for run in one.runs[task.name]]
        size, cut = max(((size, run["cut_share"]) for size, run in runs), key=lambda one: one[1])
        if cut > _MOST_CUT:
            yield f"{task.name}: at size {size:,}, {cut:.0%} of the texts did not fit, and were cut. Raise `context`."
        if constant := sum(run["constant"] for _, run in runs):
            yield f"{task.name}: {constant} of {len(runs)} runs gave every test example the same answer."
        highest = max(arm.tasks[task.name].mean for arm in arms)
        if summary.chance is not None and highest <= summary.chance + (summary.noise or 0):
            yield f"{task.name}: no size is clearly above chance ({summary.chance:.1f}), so it adds only noise."

"""The figures at every size, and the pick, from a merge log alone."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.building.training import sizing
from vocabsmith.building.training.result import RARE, RankFrequency, SizePoint, Sizing
from vocabsmith.building.training.run import TrainingRun
from vocabsmith.metrics.zipf import ranked, spread

_PAPER_STEPS = 5  # The paper's rule looks at every fifth point: each 2,500 entries for text, each 500 otherwise.
_FEWEST_POINTS = 10
_PLOTTED_RANKS = 80


def step_of(run: TrainingRun) -> int:
    """The distance between the curve's sizes. A run that ran out early gets a finer one."""
    step = 500 if run.scheme.domain == "text" else 100
    merges = len(run.log.applied)
    return next((finer for finer in (step, 100, 20, 5) if merges >= _FEWEST_POINTS * finer), 1)


def measure(run: TrainingRun, sizes: Sequence[int]) -> list[SizePoint]:
    specials, base = len(run.scheme.special_tokens), run.scheme.base_size
    points = []
    for size, all_counts in zip(sizes, run.log.counts_at(sizes), strict=True):
        counts = all_counts[specials:]
        tokens = int(counts.sum()) + run.corpus.unknown_characters
        fertility = {text.name: text.tokens_after(size - base) / text.units for text in run.held_out}
        points.append(
            SizePoint(
                size,
                *spread(counts),
                tokens=tokens,
                bytes_per_token=run.corpus.bytes / tokens if tokens else None,
                rare_share=float((counts < RARE).mean()),
                fertility=fertility,
            )
        )
    return points


def whole_curve(run: TrainingRun) -> list[SizePoint]:
    step = step_of(run)
    return measure(run, [*range((run.scheme.base_size // step + 1) * step, run.log.size, step), run.log.size])


def pick(run: TrainingRun, curve: Sequence[SizePoint], given: int | None) -> tuple[int, Sizing]:
    rules = run.rules
    scores = [(point.size, point.r2) for point in curve if point.r2 is not None] if run.searched else []
    plateau = sizing.plateau(scores, rules.tolerance) if scores else []
    paper_scores = [score for score in scores if score[0] % (_PAPER_STEPS * step_of(run)) == 0] or scores
    paper_size, paper_stop = sizing.paper_rule(paper_scores, rules.epsilon, rules.patience) if scores else (None, None)
    if given is not None:
        size, chosen_by = min(given, run.log.size), "user" if given <= run.log.size else "corpus"
    elif paper_size is not None:
        size, chosen_by = paper_size if rules.rule == "paper" else plateau[0], rules.rule
    else:
        size, chosen_by = run.log.size, "corpus"
    return size, Sizing(
        chosen_by=chosen_by,
        largest_size=run.log.size,
        out_of_pairs=run.out_of_pairs,
        still_rising=bool(scores) and sizing.still_rising(scores, rules.tolerance),
        tolerance=rules.tolerance,
        plateau_start=min(plateau, default=None),
        plateau_end=max(plateau, default=None),
        paper_size=paper_size,
        paper_stop=paper_stop,
        scaling_law_size=run.scaling_law_size,
    )


def rank_frequency(run: TrainingRun, sizes: Sequence[int]) -> list[RankFrequency]:
    plots = []
    for size, all_counts in zip(sizes, run.log.counts_at(sizes), strict=True):
        counts = ranked(all_counts)
        r2, slope, _ = spread(counts)
        if r2 is not None and slope is not None:
            intercept = float(np.log(counts).mean() - slope * np.log(np.arange(1, len(counts) + 1)).mean())
            # Even on a log scale for the head, and on a plain one for the tail, where most tokens are.
            spaced = [spacing(1, len(counts), _PLOTTED_RANKS // 2) for spacing in (np.geomspace, np.linspace)]
            ranks = sorted({round(rank) for rank in np.concatenate(spaced).tolist()})
            plots.append(
                RankFrequency(size, r2, slope, intercept, tuple(ranks), tuple(int(counts[rank - 1]) for rank in ranks))
            )
    return plots

"""The view of `study sizes`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from vocabsmith.common.printable import byte_size, count_of
from vocabsmith.report.blocks import PALETTE, Chart, Section, Table, View, figure, label, short
from vocabsmith.studies.sizes.result import Score, SizesResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS_A_ROW = 3


def view(result: SizesResult) -> View:
    names = [task.name for task in result.tasks]
    scores = Table(
        ("size", "R²", *names, *["mean"] * (len(names) > 1), ""),
        [
            (
                f"{arm.vocab_size:,}",
                figure(arm.r2, ".4f"),
                *map(spread, [*arm.tasks.values(), *[arm.score] * (len(names) > 1)]),
                ", ".join(
                    ["best"] * (arm.vocab_size == result.best_size)
                    + [f"{one.rule} rule" for one in result.picks if one.vocab_size == arm.vocab_size]
                ),
            )
            for arm in result.arms
        ],
        left=0,
        prose=1,
    )
    tasks = Table(
        ("task", "metric", "training examples", "test examples", "chance", "best size", "noise"),
        [
            (
                one.name,
                f"bleu ({one.bleu_signature})" if one.bleu_signature else " and ".join(one.metrics),
                *(f"{count:,}" for count in (one.train_examples, one.test_examples)),
                *(figure(one.chance), f"{one.best_size:,}", figure(one.noise)),
            )
            for one in result.tasks
        ],
        left=2,
    )
    models = Table(
        ("size", "parameters", "bytes a token", "tokens seen", "text seen", "estimated FLOPs"),
        [
            (
                *(f"{arm.vocab_size:,}", f"{arm.parameters:,}", figure(arm.bytes_per_token)),
                *(f"{arm.tokens_seen:,}", byte_size(arm.bytes_seen), f"{arm.flops:.1e}"),
            )
            for arm in result.arms
        ],
        left=0,
    )
    seeds = f"Scores are out of 100, ± the standard deviation over {count_of(len(result.seeds), 'seed')}."
    first, last = result.arms[0], result.arms[-1]
    seeds += (
        f" Every model saw the same number of tokens. For the largest size that is "
        f"{last.bytes_seen / first.bytes_seen:.1f} times the text of the smallest, and "
        f"{last.flops / first.flops:.1f} times the compute."
    )
    rows = -(-len(names) // _PANELS_A_ROW)
    by_task = Chart("The score on each task at each size", partial(_draw_tasks, result, rows), height=0.4 + 2.4 * rows)
    sections = [Section("Each task", [*[by_task] * (len(names) > 1), tasks]), Section("Each model", [models])]
    picture = Section("Score and R²", [Chart("The mean score and R² at each size", partial(_draw, result))])
    title = f"Vocabulary sizes, on a {result.model.kind} model of width {result.model.width}"
    return View(title, list(_findings(result)), [scores, seeds], sections, [picture])


def spread(score: Score, form: str = ".2f") -> str:
    return f"{score.mean:{form}}" + ("" if score.deviation is None else f" ± {score.deviation:{form}}")


def _findings(result: SizesResult) -> Iterator[str]:
    means = [arm.score.mean for arm in result.arms]
    span = f"{min(means):.2f} to {max(means):.2f}"
    if result.noise is None:
        yield f"With one seed, there is no telling these differences from noise. Scores run from {span}."
    elif result.within_noise:
        yield (
            f"The differences between sizes are within the noise of the seeds: scores run from {span}, and two sizes "
            f"would have to be over {result.noise:.2f} apart. This study cannot rank them."
        )
    else:
        level = sum(max(means) - one <= result.noise for one in means) - 1
        claim = "Size matters here"
        if not result.signature.settings["pretrain_each_seed"]:
            claim = "The models differ, by size or by the luck of their one pre-training run"
        yield (
            f"{claim}: scores run from {span}, and the seeds' noise is {result.noise:.2f}. "
            f"The best size is {result.best_size:,}; other sizes within the noise of it: {level} of {len(means) - 1}."
        )
    for pick in result.picks:
        verdict = {True: ", which is within the noise", False: ", which is more than the noise", None: ""}
        loses = f"loses {pick.loss:.2f} against the best size{verdict[pick.within_noise]}"
        yield f"The {pick.rule} rule picks {pick.vocab_size:,}, and {loses if pick.loss else 'no size scores higher'}."
    if result.rank_correlation is not None:
        yield (
            f"The rank correlation of R² and score is {result.rank_correlation:+.2f} "
            f"over {len(result.arms)} sizes (p = {result.rank_p_value:.2g})."
        )


def _plot(axes: Any, result: SizesResult, scores: Sequence[Score]) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    sizes = [arm.vocab_size for arm in result.arms]
    axes.plot(sizes, [one.mean for one in scores], "o-", color=PALETTE[0])
    axes.plot(sizes, [one.by_seed for one in scores], ".", color=PALETTE[0], alpha=0.35)
    axes.set(xscale="log", xlabel="vocabulary size")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: short(value)))


def _draw(result: SizesResult, canvas: "Figure") -> None:
    axes = canvas.subplots()
    _plot(axes, result, [arm.score for arm in result.arms])
    axes.set_ylabel("score (a faint dot is a seed)", color=PALETTE[0])
    if result.noise:
        best = max(arm.score.mean for arm in result.arms)
        axes.axhspan(best - result.noise, best, color=PALETTE[0], alpha=0.08, lw=0, label="within noise of the best")
    for pick, style in zip(result.picks, ("--", ":"), strict=False):
        axes.axvline(pick.vocab_size, color=PALETTE[7], ls=style, lw=1, label=f"{pick.rule} rule")
    fit = axes.twinx()
    fit.plot(
        [arm.vocab_size for arm in result.arms],
        [arm.r2 or float("nan") for arm in result.arms],
        "s-",
        color=PALETTE[1],
        ms=4,
    )
    fit.set_ylabel("R²", color=PALETTE[1])
    fit.grid(False)
    if result.noise or result.picks:
        canvas.legend(loc="outside upper center", ncols=3)


def _draw_tasks(result: SizesResult, rows: int, canvas: "Figure") -> None:
    for at, task in enumerate(result.tasks, 1):
        axes = canvas.add_subplot(rows, min(len(result.tasks), _PANELS_A_ROW), at)
        _plot(axes, result, [arm.tasks[task.name] for arm in result.arms])
        axes.set(title=label(task.name), ylabel=" and ".join(task.metrics))

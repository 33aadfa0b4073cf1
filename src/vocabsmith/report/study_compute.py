"""The view of `study compute`."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import byte_size, count_of
from vocabsmith.report.blocks import PALETTE, Chart, Section, Table, View, label, with_interval
from vocabsmith.report.study_sizes import spread
from vocabsmith.studies.compute.result import ComputeResult, Contrast

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: ComputeResult) -> View:
    texts, unit = list(result.arms[0].bits_per_byte), result.arms[1].flops
    arms = Table(
        ("condition", "pattern", "tokens seen", "text seen", "estimated FLOPs", *texts),
        [
            (
                *(arm.name, arm.pattern, f"{arm.tokens_seen:,}", byte_size(arm.bytes_seen)),
                f"{arm.flops:.1e} ({arm.flops / unit:.2f}×)",
                *(spread(score, ".4f") for score in arm.bits_per_byte.values()),
            )
            for arm in result.arms
        ],
        left=2,
    )
    contrasts = Table(
        ("text", "treatment against", "change, over documents", "change, over seeds"),
        [
            (
                one.text,
                one.against,
                *(with_interval(one.change, ends, "+.2%") for ends in (one.change_interval, one.seed_interval)),
            )
            for one in result.contrasts
        ],
        left=2,
    )
    note = (
        f"Held-out bits per byte, ± the standard deviation over {count_of(len(result.seeds), 'seed')}. Lower is better."
    )
    chart = Chart("Bits per byte against compute", partial(_draw, result))
    title = f"Two tokenizers, on causal models of {result.arms[0].parameters:,} parameters"
    return View(title, list(_findings(result)), [arms, note, contrasts], (), [Section("Bits per byte", [chart])])


def _findings(result: ComputeResult) -> Iterator[str]:
    if all(one.within_noise for one in result.contrasts):
        yield "Every difference is within the noise of the seeds or of the documents."
    elif len(result.seeds) == 1:
        yield "With one seed, there is no telling these differences from the luck of one run."
    times = result.arms[2].flops / result.arms[1].flops
    for equal, same_bytes in zip(result.contrasts[::2], result.contrasts[1::2], strict=True):
        yield (
            f"{equal.text}: at equal compute the treatment needs {_bits(equal)}. Against a control that saw the same "
            f"bytes with {times:.2f} times the compute, it needs {_bits(same_bytes)}."
        )


def _bits(contrast: Contrast) -> str:
    more = "more" if contrast.change > 0 else "fewer"
    return f"{abs(contrast.change):.2%} {more} bits{' (within the noise)' * bool(contrast.within_noise)}"


def _draw(result: ComputeResult, canvas: "Figure") -> None:
    texts = list(result.arms[0].bits_per_byte)[:4]
    for at, text in enumerate(texts, 1):
        axes = canvas.add_subplot(1, len(texts), at)
        places = [arm.flops / result.arms[1].flops for arm in result.arms]
        axes.plot(places[::2], [arm.bits_per_byte[text].mean for arm in result.arms[::2]], color=PALETTE[1], lw=1)
        for place, arm, style in zip(places, result.arms, ("C1o", "C0o", "C1s"), strict=True):
            score = arm.bits_per_byte[text]
            axes.plot(place, score.mean, style, label=arm.name if at == 1 else None)
            axes.plot([place] * len(score.by_seed), score.by_seed, f"{style[:2]}.", alpha=0.35)
        axes.set(title=label(text), xlabel="compute, as a multiple of the treatment's", ylabel="bits per byte")
    canvas.legend(loc="outside upper center", ncols=3)

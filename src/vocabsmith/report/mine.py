"""The view of `mine`."""

from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of
from vocabsmith.report import replay
from vocabsmith.report.blocks import Block, Chart, Section, Table, View
from vocabsmith.traffic.mining.result import MineResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: MineResult) -> View:
    patch, training = result.arms[1], result.training
    name = f"A patch of {count_of(len(result.literals), 'token')}"
    forecast = "" if training.forecast is None else f", against the selector's forecast of {training.forecast:.1%}"
    findings = [
        replay.finding(result, patch, name, "held-out " * result.held_out),
        f"It was mined by {result.selector} on {count_of(training.conversations, 'conversation')}"
        + f", split by {result.split.by}" * result.held_out
        + f". There it removes {training.saving:.1%}{forecast}.",
    ]
    literals: list[Block] = [
        "Whoever gets this tokenizer can read these pieces of your traffic. Read them before you share it.",
        replay.literal_table(patch, {one.id: one.conversations for one in result.literals}),
    ]
    if result.refused:
        literals.append(
            Table(
                ("a refused literal", "how many"), [(reason, f"{count:,}") for reason, count in result.refused.items()]
            )
        )
    curve = Section(
        "The saving at each budget",
        [Chart("Fresh tokens saved against the budget", partial(_draw_curve, result), height=3)],
    )
    return View(
        name, findings, replay.summary(result), [curve, *replay.sections(result), Section("Every literal", literals)]
    )


def _draw_curve(result: MineResult, canvas: "Figure") -> None:
    axes = canvas.subplots()
    budgets, savings = [0, *(point.budget for point in result.curve)], [point.fresh_saving for point in result.curve]
    axes.plot(budgets, [0, *(100 * one.share for one in savings)], "o-", ms=4)
    lows, highs = (
        [0, *(100 * (one.interval[end] if one.interval else one.share) for one in savings)] for end in (0, 1)
    )
    axes.fill_between(budgets, lows, highs, alpha=0.15, lw=0)
    axes.set(xlabel="tokens added", ylabel="% of fresh tokens saved", xticks=budgets)

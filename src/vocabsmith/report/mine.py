"""The view of `mine`: the patch's replay, with how it was mined, its saving at each budget, and its literals."""

from functools import partial
from typing import TYPE_CHECKING

from vocabsmith.common.printable import count_of
from vocabsmith.report import recomputed, replay
from vocabsmith.report.blocks import Block, Chart, Section, Table, View
from vocabsmith.traffic.mining.result import MineResult
from vocabsmith.traffic.mining.savings import share_in_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def view(result: MineResult) -> View:
    """Lay out what the patch saves, then what can be saved without one, and the same evidence as for `replay`."""
    title = f"A patch of {count_of(len(result.literals), 'token')}"
    saving = replay.saving_finding(result, result.arms[1], subject=title, held_out=result.held_out)
    curve = Chart("Fresh tokens saved against the budget", partial(_draw_curve, result), height=3)
    return View(
        title=title,
        findings=[saving, _mining_finding(result), *_without_a_patch(result)],
        summary=[*replay.summary(result), *recomputed.summary(result)],
        sections=[
            Section(f"The saving at each budget{_named_cache(result)}", [curve]),
            *replay.sections(result),
            *recomputed.sections(result),
            _literals_section(result),
        ],
    )


def _mining_finding(result: MineResult) -> str:
    """Say what the patch was mined on, and what it saves there."""
    training = result.training
    conversations = count_of(training.conversations, "conversation")
    if training.sampled_from is not None:
        conversations = f"a sample of {training.conversations:,} out of {training.sampled_from:,} conversations"
    how = "made from your list, and checked" if result.selector == "literals" else f"mined by {result.selector}"
    mined = f"The patch was {how} on {conversations}"
    if result.held_out:
        mined += f", split by {result.split.by}"
    saved = f"There it {share_in_words(training.saving)}{_named_cache(result)}"
    if training.forecast is not None:
        saved += f"; the selector's forecast was that it {share_in_words(training.forecast)}"
    return f"{mined}. {saved}."


def _named_cache(result: MineResult) -> str:
    """Return a clause for a figure that is of another cache than the headline's, or else nothing."""
    if result.engine.cache_outputs or result.arms[1].saving_with_cached_outputs is None:
        return ""
    return ", with only prompts cached"


def _without_a_patch(result: MineResult) -> list[str]:
    """Say what can be saved in the same traffic with no patch."""
    return [f"Without the patch: {finding}" for finding in recomputed.findings(result)]


def _literals_section(result: MineResult) -> Section:
    """List every literal for the user to read, and count those that were refused."""
    mined_conversations = {literal.id: literal.conversations for literal in result.literals}
    blocks: list[Block] = [
        "Whoever gets this tokenizer can read these pieces of your traffic. Read them before you share it.",
        replay.literal_table(result.arms[1], mined_conversations),
    ]
    if result.refused:
        rows = [(reason, f"{count:,}") for reason, count in result.refused.items()]
        blocks.append(Table(("a refused literal", "how many"), rows))
    return Section("Every literal", blocks)


def _draw_curve(result: MineResult, canvas: "Figure") -> None:
    """Draw the saving against the budget, from the origin on, with its interval as a band."""
    budgets = [0]
    percents = [0.0]
    lows = [0.0]
    highs = [0.0]
    for point in result.curve:
        saving = point.fresh_saving
        low, high = saving.interval or (saving.share, saving.share)
        budgets.append(point.budget)
        percents.append(100 * saving.share)
        lows.append(100 * low)
        highs.append(100 * high)
    axes = canvas.subplots()
    axes.plot(budgets, percents, "o-", ms=4)
    axes.fill_between(budgets, lows, highs, alpha=0.15, lw=0)
    axes.set(xlabel="tokens added", ylabel="% of fresh tokens saved", xticks=budgets)

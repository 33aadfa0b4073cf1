"""Say in plain words how far a pick can be trusted."""

from collections.abc import Iterator, Sequence

from vocabsmith.building.training.result import RARE, Repeat, SizePoint, Sizing

_ABOUT_THE_SAME = 1.25  # Sizes within this ratio of each other count as about the same.


def size_warnings(
    chosen: SizePoint, sizing: Sizing, given_size: int | None, stability: Sequence[Repeat]
) -> Iterator[str]:
    """Yield the warnings about the size that is written. One that the user gave, and got, has none."""
    if sizing.chosen_by == "corpus":
        shortfall = f"not the {given_size:,} asked for" if given_size else "too few to choose a size from"
        yield (
            f"The corpus ran out of pairs that occur twice, so the vocabulary has {sizing.largest_size:,} entries, "
            f"{shortfall}. More text gives more, unless --max-token-bytes is what stops it."
        )
    elif sizing.chosen_by != "user":
        yield from _rule_warnings(chosen, sizing, stability)


def _rule_warnings(chosen: SizePoint, sizing: Sizing, stability: Sequence[Repeat]) -> Iterator[str]:
    """Yield each reason to doubt the size that a rule picked."""
    largest = sizing.largest_size
    if sizing.out_of_pairs and 2 * chosen.size >= largest:
        yield (
            f"The corpus ran out of pairs at {largest:,} entries, near the pick. The amount of text has set this size, "
            "and not the language: expect a larger pick from more text."
        )
    if sizing.still_rising:
        remedy = "more text" if sizing.out_of_pairs else "a larger --max-size"
        yield f"R² is still rising at {largest:,}, where the curve ends. The pick is a lower bound; try {remedy}."

    plateau_start, plateau_end = sizing.plateau_start, sizing.plateau_end
    assert plateau_start is not None and plateau_end is not None  # A rule had a curve to pick from.
    if plateau_end < min(_ABOUT_THE_SAME * plateau_start, largest / 2):
        advice = "" if stability else " Check with --stability."
        yield (
            f"R² has a peak at {plateau_start:,} and no plateau. A few rare tokens can make such a peak, so a little "
            f"more or less text may move the pick far.{advice}"
        )
    if sizing.chosen_by == "paper" and chosen.size < plateau_start / 2:
        yield f"The paper's rule stopped early: R² climbs again later, to a plateau from {plateau_start:,}."
    if chosen.rare_share > 0.5:
        yield (
            f"{chosen.rare_share:.0%} of the entries occur under {RARE} times. A model trained on this much text "
            "would learn little about them."
        )

    picked_sizes = [repeat.vocab_size for repeat in stability]
    if picked_sizes and max(picked_sizes) > _ABOUT_THE_SAME * min(picked_sizes):
        picks = ", ".join(f"{repeat.vocab_size:,} on {repeat.share:.0%}" for repeat in stability)
        yield f"The pick moves with the amount of text: {picks}."

"""Say in plain words how far a pick can be trusted."""

from collections.abc import Iterator, Sequence

from vocabsmith.building.training.result import RARE, Repeat, SizePoint, Sizing

_UNSTABLE = _NARROW = 1.25  # Sizes within this ratio of each other count as about the same.


def size_warnings(chosen: SizePoint, sizing: Sizing, given: int | None, stability: Sequence[Repeat]) -> Iterator[str]:
    largest = sizing.largest_size
    if sizing.chosen_by == "corpus":
        asked = f", not the {given:,} asked for" if given else ", too few to choose a size from"
        yield (
            f"The corpus ran out of pairs that occur twice, so the vocabulary has {largest:,} entries{asked}. "
            "More text gives more, unless --max-token-bytes is what stops it."
        )
    if sizing.chosen_by in ("user", "corpus"):
        return
    if sizing.out_of_pairs and 2 * chosen.size >= largest:
        yield (
            f"The corpus ran out of pairs at {largest:,} entries, near the pick. The amount of text has set this size, "
            "and not the language: expect a larger pick from more text."
        )
    if sizing.still_rising:
        remedy = "more text" if sizing.out_of_pairs else "a larger --max-size"
        yield f"R² is still rising at {largest:,}, where the curve ends. The pick is a lower bound; try {remedy}."
    start, end = sizing.plateau_start or 0, sizing.plateau_end or 0
    if end < min(_NARROW * start, largest / 2):
        yield (
            f"R² has a peak at {start:,} and no plateau. A few rare tokens can make such a peak, so a little more or "
            "less text may move the pick far." + " Check with --stability." * (not stability)
        )
    if sizing.chosen_by == "paper" and sizing.plateau_start and chosen.size < sizing.plateau_start / 2:
        yield f"The paper's rule stopped early: R² climbs again later, to a plateau from {sizing.plateau_start:,}."
    if chosen.rare_share > 0.5:
        yield (
            f"{chosen.rare_share:.0%} of the entries occur under {RARE} times. A model trained on this much text "
            "would learn little about them."
        )
    sizes = [repeat.vocab_size for repeat in stability]
    if sizes and max(sizes) > _UNSTABLE * min(sizes):
        picks = ", ".join(f"{repeat.vocab_size:,} on {repeat.share:.0%}" for repeat in stability)
        yield f"The pick moves with the amount of text: {picks}."

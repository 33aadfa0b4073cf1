"""Part the conversations into those that are mined and those that are held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.tokenizer.patch_record import Split
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.workload.schedule import start_time

TIME = "time"


@dataclass(frozen=True)
class Sides:
    mined: list[Conversation]
    groups: list[int]  # For each of those. Conversations that share a task, or are copies, share a number.
    held_out: list[Conversation]
    record: Split


def split(conversations: Sequence[Conversation], holdout: float, by: str | None) -> Sides:
    """Hold out the groups that start last, since traffic drifts and a patch is used after it is made."""
    if not isinstance(holdout, int | float) or not 0 <= holdout < 1:
        raise VocabsmithError(f"--holdout cannot be {holdout!r}. Give a share from 0 up to 1, such as 0.2.")
    tasks = {one.fields.get("task") for one in conversations}
    # A field that is nearly constant names a kind of work, and not one task.
    by = by or ("task" if None not in tasks and len(tasks) >= min(max(len(conversations) / 10, 2), 20) else TIME)
    times = list(map(start_time, conversations))
    members: dict[str, list[int]] = {}
    first_copy: dict[str, str] = {}
    for index in sorted(
        range(len(conversations)), key=lambda index: math.inf if times[index] is None else times[index] or 0
    ):
        one = conversations[index]
        members.setdefault(first_copy.setdefault(one.digest, one.digest if by == TIME else one.fields[by]), []).append(
            index
        )
    groups = list(members.values())
    if holdout and len(groups) < 2:
        raise VocabsmithError(
            f"there is only one {'conversation' if by == TIME else by} to split. Give more, or pass --holdout 0."
        )
    held: set[int] = set()
    while holdout and len(groups) > 1 and (not held or len(held) + len(groups[-1]) / 2 <= holdout * len(conversations)):
        held.update(groups.pop())
    numbers = {index: number for number, group in enumerate(groups) for index in group}
    mined, held_out = ([conversations[index] for index in sorted(side)] for side in (numbers, held))
    digests = (tuple(one.digest for one in side) for side in (mined, held_out))
    how = "file order" if by == TIME and all(time is None for time in times) else by
    return Sides(mined, [numbers[index] for index in sorted(numbers)], held_out, Split(how, holdout, *digests))

"""Part the conversations into those that are mined and those that are held out."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.tokenizer.patch_record import Split
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.workload.schedule import start_time

TIME = "time"  # What `by` is when no field groups the conversations.


@dataclass(frozen=True, kw_only=True)
class Sides:
    """The two sides of a split, each in the order of the files, and the record of it that a patch keeps."""

    mined: list[Conversation]
    groups: list[int]  # For each of those. Conversations that share a task, or are copies, share a number.
    held_out: list[Conversation]
    record: Split

    def with_sample(self, drawn: Sequence[int]) -> "Sides":
        """Return the sides with only these of the mined conversations. The record lists the rest as not drawn."""
        mined = [self.mined[number] for number in drawn]
        digests = {conversation.digest for conversation in mined}
        not_drawn = tuple(digest for digest in self.record.mined if digest not in digests)
        record = replace(self.record, mined=tuple(conversation.digest for conversation in mined), not_drawn=not_drawn)
        return replace(self, mined=mined, groups=[self.groups[number] for number in drawn], record=record)


def split(
    conversations: Sequence[Conversation], holdout: float, by: str | None, *, earlier: Split | None = None
) -> Sides:
    """Hold out about the share `holdout` of the conversations, keeping those with one value of the field `by` together.

    The groups that start last are held out, since traffic drifts and a patch is used after it is made. A
    conversation that an `earlier` split knows stays on its side, and `holdout` is then a share of the others.
    """
    by = by or _default_grouping(conversations)
    times = [start_time(conversation) for conversation in conversations]
    groups = _groups_by_start(conversations, times, by)
    known_mined, held_indices, new = _known_sides(groups, conversations, earlier)
    if holdout and not held_indices and len(groups) < 2:
        unit = "conversation" if by == TIME else by
        raise VocabsmithError(f"there is only one {unit} to split. Give more, or pass --holdout 0.")
    if holdout:
        wanted = holdout * sum(map(len, new))
        latest: list[int] = []
        if new and not held_indices:
            latest += new.pop()
        # Take one more group if that brings the share nearer to what was asked for.
        while len(new) > 1 and len(latest) + len(new[-1]) / 2 <= wanted:
            latest += new.pop()
        held_indices += latest
    to_mine = {*known_mined, *itertools.chain.from_iterable(new)}
    if not to_mine:
        raise VocabsmithError("the earlier patch holds out all of this traffic. Give some more to mine.")

    mined_groups = filter(None, ([index for index in group if index in to_mine] for group in groups))
    group_of = {index: number for number, group in enumerate(mined_groups) for index in group}
    mined = [conversations[index] for index in sorted(group_of)]
    held_out = [conversations[index] for index in sorted(held_indices)]
    has_times = any(time is not None for time in times)
    record = Split(
        by="file order" if by == TIME and not has_times else by,
        holdout=holdout,
        mined=tuple(conversation.digest for conversation in mined),
        held_out=tuple(conversation.digest for conversation in held_out),
    )
    return Sides(mined=mined, groups=[group_of[index] for index in sorted(group_of)], held_out=held_out, record=record)


def _known_sides(
    groups: list[list[int]], conversations: Sequence[Conversation], earlier: Split | None
) -> tuple[list[int], list[int], list[list[int]]]:
    """Return the indices that an earlier split settles as mined, those as held out, and the groups that it does not.

    A new conversation goes with the rest of its group. If that is on both sides, it is not held out.
    """
    was_mined = set(earlier.mined) if earlier else set()
    was_held_out = set(earlier.held_out) if earlier else set()
    mined, held_out, new = [], [], []
    for group in groups:
        digests = {conversations[index].digest for index in group}
        if digests & was_mined:
            mined += [index for index in group if conversations[index].digest not in was_held_out]
            held_out += [index for index in group if conversations[index].digest in was_held_out]
        elif digests & was_held_out:
            held_out += group
        else:
            new.append(group)
    return mined, held_out, new


def _default_grouping(conversations: Sequence[Conversation]) -> str:
    """Return "task" if every conversation has that field and it has enough values, and otherwise TIME."""
    tasks = {conversation.fields.get("task") for conversation in conversations}
    # A field that is nearly constant names a kind of work, and not one task.
    enough = min(max(len(conversations) / 10, 2), 20)
    return "task" if None not in tasks and len(tasks) >= enough else TIME


def _groups_by_start(conversations: Sequence[Conversation], times: Sequence[float | None], by: str) -> list[list[int]]:
    """Return each group's indices, the earliest group first. A copy of a conversation joins the first one's group."""
    starts = [math.inf if time is None else time for time in times]
    members: dict[str, list[int]] = {}
    group_of_digest: dict[str, str] = {}
    for index in sorted(range(len(conversations)), key=lambda index: starts[index]):
        conversation = conversations[index]
        group = conversation.digest if by == TIME else conversation.fields[by]
        group = group_of_digest.setdefault(conversation.digest, group)
        members.setdefault(group, []).append(index)
    return list(members.values())

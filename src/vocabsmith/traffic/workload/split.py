"""Part the conversations into those that are mined and those that are held out."""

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


def split(conversations: Sequence[Conversation], holdout: float, by: str | None) -> Sides:
    """Hold out about the share `holdout` of the conversations, keeping those with one value of the field `by` together.

    The groups that start last are held out, since traffic drifts and a patch is used after it is made.
    """
    by = by or _default_grouping(conversations)
    times = [start_time(conversation) for conversation in conversations]
    groups = _groups_by_start(conversations, times, by)
    held_indices: list[int] = []
    if holdout:
        if len(groups) < 2:
            unit = "conversation" if by == TIME else by
            raise VocabsmithError(f"there is only one {unit} to split. Give more, or pass --holdout 0.")
        held_indices += groups.pop()
        # Take one more group if that brings the share nearer to what was asked for.
        while len(groups) > 1 and len(held_indices) + len(groups[-1]) / 2 <= holdout * len(conversations):
            held_indices += groups.pop()

    group_of = {index: number for number, group in enumerate(groups) for index in group}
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

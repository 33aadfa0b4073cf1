"""Which conversations hold each segment, and in how many a literal stands. That count is what keeps a patch private."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array, Kernel, inline
from vocabsmith.traffic.mining.search import TextIndex, count_up_to, rarest_run, stands_at
from vocabsmith.traffic.workload.prompts import ROOT, Prompts


class Holders(NamedTuple):
    """Segment i is held by the groups of conversations `groups[borders[i] : borders[i + 1]]`, in ascending order."""

    borders: Array
    groups: Array
    first_bytes: Array  # By segment.
    secret_bytes: Array  # In ascending order. A place that touches one does not count.

    @classmethod
    def of(cls, prompts: Prompts, groups: Sequence[int], *, first_bytes: Array, secret_bytes: Array) -> "Holders":
        """`groups` numbers each conversation."""
        by_segment: list[set[int]] = [set() for _ in range(len(prompts.segments))]
        visited = set()
        for request in prompts.requests:
            node, group = request.node, groups[request.conversation]
            while node != ROOT and (node, group) not in visited:
                visited.add((node, group))
                by_segment[prompts.segment_of[node]].add(group)
                node = prompts.parents[node]
        return cls(
            borders=np.cumsum([0, *map(len, by_segment)]),
            groups=np.fromiter(itertools.chain.from_iterable(map(sorted, by_segment)), np.int64),
            first_bytes=first_bytes,
            secret_bytes=secret_bytes,
        )

    def groups_at(self, places: Array, length: int) -> Array:
        """Return, by group, whether it holds a literal of so many bytes, given its places."""
        secrets_before_start = np.searchsorted(self.secret_bytes, places)
        secrets_before_stop = np.searchsorted(self.secret_bytes, places + length)
        is_holding = np.zeros(len(self.first_bytes) - 1, bool)  # By segment.
        is_holding[
            np.searchsorted(self.first_bytes, places[secrets_before_start == secrets_before_stop], "right") - 1
        ] = True
        holding = self.groups[np.repeat(is_holding, np.diff(self.borders))]
        return np.bincount(holding, minlength=self.groups.max(initial=0) + 1) > 0

    def have_enough(self, index: TextIndex, starts: Array, stops: Array, enough: int) -> Array:
        """Return, for each of many parts of the text, whether `enough` groups hold it. Each has two bytes or more."""
        answers = np.empty(len(starts), np.uint8)
        last_counted = np.full(self.groups.max() + 1, -1)
        _mark_common(self, index, starts, stops, enough, last_counted, answers)
        return answers.view(bool)


@inline
def _touches_a_secret(holders: Holders, start: int, stop: int) -> bool:
    before = count_up_to(holders.secret_bytes, start - 1, 0)
    return bool(before < len(holders.secret_bytes) and holders.secret_bytes[before] < stop)


@Kernel
def _mark_common(
    holders: Holders, index: TextIndex, starts: Array, stops: Array, enough: int, last_counted: Array, answers: Array
) -> int:
    """Fill in `answers`. `last_counted` has, by group, the last part for which that group was counted."""
    for part in range(len(starts)):
        length = stops[part] - starts[part]
        literal = index.text[starts[part] :]
        first, stop, shift = rarest_run(index, literal, length)
        count = segment = counted_until = 0
        for number in range(first, stop):
            place = index.places[number] - shift
            if place < counted_until or not stands_at(index.text, place, literal, length):
                continue
            if _touches_a_secret(holders, place, place + length):
                continue
            segment = count_up_to(holders.first_bytes, place, segment) - 1
            counted_until = holders.first_bytes[segment + 1]
            for group in holders.groups[holders.borders[segment] : holders.borders[segment + 1]][:enough]:
                if last_counted[group] != part:
                    last_counted[group] = part
                    count += 1
            if count >= enough:
                break
        answers[part] = count >= enough
    return 0

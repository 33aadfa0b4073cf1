"""Pick the item that gains most now, again and again, while any gains something (Minoux, 1978).

Each item comes with the most that it can gain, the highest first. A gain is taken never to grow, so only the top of a
heap is ever weighed anew. `lazy_greedy` is the plain form. `LazyGreedy` picks the same, and weighs inside a kernel:
where a budget is large for the traffic, every run of tokens in it is weighed, and those are thirty times its tokens.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from vocabsmith.native import Array, Kernel, grown, inline

Item = TypeVar("Item")

# `number` is the item. `version` counts the changes of the gains. An older entry must be weighed anew.
_ENTRY = np.dtype([("gain", "f8"), ("number", "i8"), ("version", "i8")])
_COUNTERS = np.dtype([(name, "i8") for name in ("heap_size", "weighed", "version", "has_all_items", "pick", "turns")])
_PICKED, _NEEDS_ITEMS, _PAUSED, _FINISHED = -1, -2, -3, -4  # A queue's answers, in place of an item to weigh.
_TURNS_PER_PAUSE = 1 << 12  # Python hears Ctrl-C only once the kernel returns.


def lazy_greedy(upper_bounds: Iterator[tuple[float, Item]], gain: Callable[[Item], float]) -> Iterator[Item]:
    """Yield the picks. The caller applies each before it asks for the next."""
    # Each entry is the negated gain, a number that breaks ties, the count of picks when it was weighed, and the item.
    heap: list[tuple[float, int, int, Item]] = []
    numbers = itertools.count()
    picks = 0
    unweighed = next(upper_bounds, None)
    while heap or unweighed is not None:
        best_gain = -heap[0][0] if heap else -math.inf
        if unweighed is not None and unweighed[0] > best_gain:
            item = unweighed[1]
            number = next(numbers)
            unweighed = next(upper_bounds, None)
        else:
            _, number, picks_when_weighed, item = heapq.heappop(heap)
            if picks_when_weighed == picks:
                yield item
                picks += 1
                continue
        current_gain = gain(item)
        if current_gain > 0:
            heapq.heappush(heap, (-current_gain, number, picks, item))


class Queue(NamedTuple):
    """The state of a `LazyGreedy`, as a kernel gets it."""

    bounds: Array  # By item: the most that it can gain.
    heap: Array  # Of _ENTRY: the highest gain first, and then the lowest item.
    counters: Array  # One _COUNTERS.


class LazyGreedy(Iterator[int]):
    """Yields the picks, as the numbers of the items. Call `gains_changed` after applying one.

    `upper_bounds` gives the bounds of some more items each time. `weigh` runs a kernel of this form:

        while True:
            item = next_to_weigh(queue)
            if item < 0:
                return item
            enter_gain(queue, item, gain_of(item))
    """

    def __init__(self, upper_bounds: Iterator[Array], weigh: Callable[[Queue], int]) -> None:
        self._upper_bounds = upper_bounds
        self._weigh = weigh
        self._queue = Queue(np.empty(0, np.int64), np.empty(0, _ENTRY), np.zeros(1, _COUNTERS))
        self._counters = self._queue.counters[0]

    def __next__(self) -> int:
        while (answer := self._weigh(self._queue)) in (_NEEDS_ITEMS, _PAUSED):
            if answer == _NEEDS_ITEMS:
                self._add_items()
        if answer == _FINISHED:
            raise StopIteration
        return int(self._counters["pick"])

    def gains_changed(self) -> None:
        self._counters["version"] += 1

    def put_back(self, item: int) -> None:
        """Return the last pick to the queue, to be weighed anew."""
        _put_back(self._queue, item)

    def _add_items(self) -> None:
        more = next(self._upper_bounds, None)
        if more is None:
            self._counters["has_all_items"] = True
            return
        bounds = np.concatenate([self._queue.bounds, more])
        heap = grown(self._queue.heap, len(bounds), int(self._counters["heap_size"]))
        self._queue = self._queue._replace(bounds=bounds, heap=heap)


@inline
def next_to_weigh(queue: Queue) -> int:
    """Return the item that must be weighed next, or else an answer for `LazyGreedy`, which is below 0."""
    counters = queue.counters[0]
    counters.turns += 1
    if counters.turns % _TURNS_PER_PAUSE == 0:
        return _PAUSED
    if counters.weighed < len(queue.bounds):
        if counters.heap_size == 0 or queue.bounds[counters.weighed] > queue.heap[0].gain:
            counters.weighed += 1
            return int(counters.weighed - 1)
    elif not counters.has_all_items:
        return _NEEDS_ITEMS
    elif counters.heap_size == 0:
        return _FINISHED
    item, version = int(queue.heap[0].number), queue.heap[0].version
    _remove_top(queue)
    if version != counters.version:
        return item
    counters.pick = item
    return _PICKED


@inline
def enter_gain(queue: Queue, item: int, gain: float) -> None:
    """Put an item that has just been weighed on the heap, unless it gains nothing."""
    if gain <= 0:
        return
    heap, counters = queue.heap, queue.counters[0]
    at = counters.heap_size
    counters.heap_size += 1
    while at > 0 and _is_ahead(gain, item, heap, (at - 1) >> 1):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at].gain, heap[at].number, heap[at].version = gain, item, counters.version


@Kernel
def _put_back(queue: Queue, item: int) -> int:
    """Put an item on top of the heap, as one whose gain is out of date."""
    enter_gain(queue, item, math.inf)
    queue.heap[0].version = -1
    return 0


@inline
def _remove_top(queue: Queue) -> None:
    heap, counters = queue.heap, queue.counters[0]
    counters.heap_size -= 1
    last = counters.heap_size  # This entry sinks from the top to its place.
    at = 0
    while 2 * at + 1 < last:
        child = 2 * at + 1
        if child + 1 < last and _is_ahead(heap[child + 1].gain, heap[child + 1].number, heap, child):
            child += 1
        if _is_ahead(heap[last].gain, heap[last].number, heap, child):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = heap[last]


@inline
def _is_ahead(gain: float, item: int, heap: Array, at: int) -> bool:
    """Whether an item with this gain comes before the heap's entry `at`."""
    return bool(gain > heap[at].gain or (gain == heap[at].gain and item < heap[at].number))

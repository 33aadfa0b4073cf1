"""The same requests at several capacities of the cache."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.traffic.mining.result import CapacityPoint
from vocabsmith.traffic.workload.simulator import Simulator
from vocabsmith.traffic.workload.tree import Tree

_LIMITED_POINTS = 7


def sweep_capacities(trees: Sequence[Tree], simulator: Simulator) -> tuple[CapacityPoint, ...]:
    """Serve each tree, the base's first, from a cache that just holds the longest request up to one without a limit.

    A cache that never chooses what to evict, such as a single slot, has no sweep.
    """
    cache, profile = simulator.cache, simulator.profile
    if cache.rule.hits_under_eviction is None:
        return ()
    points = []
    for capacity in (*_capacities(trees, cache.settings.block_size), None):
        sized = cache.with_settings(capacity=capacity)
        outcomes = [sized.serve(tree) for tree in trees]
        point = CapacityPoint(
            capacity=capacity,
            fresh_tokens=tuple(int(outcome.fresh.sum()) for outcome in outcomes),
            prefill_ms=tuple(float(profile.milliseconds(outcome.cached, outcome.fresh).sum()) for outcome in outcomes),
        )
        points.append(point)
    return tuple(points)


def _capacities(trees: Sequence[Tree], block_size: int) -> list[int]:
    """Return round capacities in even ratios, from the longest request towards all of the base's distinct tokens."""
    base = trees[0]
    smallest = max(max(tree.depths) for tree in trees) + block_size
    distinct_tokens = sum(depth - base.depths[parent] for depth, parent in zip(base.depths, base.parents, strict=True))
    steps = np.geomspace(smallest, max(distinct_tokens, smallest), _LIMITED_POINTS, endpoint=False)
    return sorted({round_up(step, digits=2) for step in steps.tolist()})


def round_up(value: float, *, digits: int) -> int:
    """Round up to a whole number with so many significant digits. With two, 1,234.5 becomes 1,300."""
    unit: int = 10 ** max(len(str(int(value))) - digits, 0)
    units, remainder = divmod(value, unit)
    if remainder:
        units += 1
    return int(units) * unit

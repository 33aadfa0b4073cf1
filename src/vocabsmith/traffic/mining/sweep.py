"""The same requests at several capacities of the cache."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.traffic.mining.result import CapacityPoint
from vocabsmith.traffic.workload.servers import ServerShare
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
    shares_by_arm = [cache.shares(tree) for tree in trees]
    capacities = [*_capacities(trees, shares_by_arm[0], cache.settings.block_size), None]
    fresh_by_arm, times_by_arm = [], []
    for tree, shares in zip(trees, shares_by_arm, strict=True):
        cached = cache.cached_tokens_at(shares, capacities)
        fresh = tree.lengths() - cached
        fresh_by_arm.append(fresh.sum(axis=1).tolist())
        times_by_arm.append([float(times.sum()) for times in profile.milliseconds(cached, fresh)])
    return tuple(
        CapacityPoint(
            capacity=capacity,
            fresh_tokens=tuple(fresh_tokens[row] for fresh_tokens in fresh_by_arm),
            prefill_ms=tuple(times[row] for times in times_by_arm),
        )
        for row, capacity in enumerate(capacities)
    )


def _capacities(trees: Sequence[Tree], base_shares: Sequence[ServerShare], block_size: int) -> list[int]:
    """Return round capacities in even ratios, from the longest request towards all that the fullest server sees."""
    smallest = max(max(tree.depths) for tree in trees) + block_size
    largest = max(_distinct_tokens(share.tree) for share in base_shares)
    steps = np.geomspace(smallest, max(largest, smallest), _LIMITED_POINTS, endpoint=False)
    return sorted({round_up(step, digits=2) for step in steps.tolist()})


def _distinct_tokens(tree: Tree) -> int:
    return sum(depth - tree.depths[parent] for depth, parent in zip(tree.depths, tree.parents, strict=True))


def round_up(value: float, *, digits: int) -> int:
    """Round up to a whole number with so many significant digits. With two, 1,234.5 becomes 1,300."""
    unit: int = 10 ** max(len(str(int(value))) - digits, 0)
    units, remainder = divmod(value, unit)
    if remainder:
        units += 1
    return int(units) * unit

"""Work out a saving with its interval, and put it into words. A loss is never a negative saving in words."""

from collections.abc import Sequence

import numpy as np

from vocabsmith.metrics.intervals import ratio_interval
from vocabsmith.native import Array
from vocabsmith.traffic.mining.result import Saving


def saving_of(before: Array, after: Array, *, conversations: Sequence[int], seed: int) -> Saving:
    """Return by what share a figure of each request falls in total. The interval draws whole conversations."""
    _, conversation_of = np.unique(conversations, return_inverse=True)
    old = np.bincount(conversation_of, before)
    new = np.bincount(conversation_of, after)
    share = float(1 - new.sum() / old.sum()) if old.sum() else 0
    return Saving(share, ratio_interval(old - new, old, seed))


def share_in_words(share: float) -> str:
    """Return "removes 22.8%", or for a share below 0, "adds 34.0%"."""
    return f"adds {-share:.1%}" if share < 0 else f"removes {abs(share):.1%}"


def saving_in_words(saving: Saving | None) -> str:
    """Return a saving with its interval, as in "adds 34.0% (30.1% to 37.2%)", or a dash.

    An interval that reaches across 0 says so: "removes 1.0% (from adding 0.5% to removing 2.4%)".
    """
    if saving is None:
        return "-"
    words = share_in_words(saving.share)
    if saving.interval is None:
        return words
    low, high = saving.interval
    if saving.share >= 0 and low >= 0:
        return f"{words} ({abs(low):.1%} to {abs(high):.1%})"
    if saving.share < 0 and high <= 0:
        return f"{words} ({abs(high):.1%} to {abs(low):.1%})"
    return f"{words} (from {_as_a_bound(low)} to {_as_a_bound(high)})"


def saving_from(saving: Saving, whole: str) -> str:
    """Return "removes 22.8% (...) of" or "adds 34.0% (...) to", and then `whole`."""
    return f"{saving_in_words(saving)} {'to' if saving.share < 0 else 'of'} {whole}"


def _as_a_bound(share: float) -> str:
    return f"adding {-share:.1%}" if share < 0 else f"removing {abs(share):.1%}"

"""The versions of an engine whose caches we know, for `--engine NAME@VERSION`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.traffic.workload.caches import CacheRule

_VERSION = re.compile(r"v?(\d{1,6})\.(\d{1,6})([.+a-z][\w.+-]*)?", re.ASCII)  # 0.35, v0.35.0, 0.35.1rc2+cu130


@dataclass(frozen=True, kw_only=True)
class VersionRange:
    """Versions that cache alike. We have read the source of the first and of the last."""

    first: str
    last: str
    cache_rule: CacheRule
    block_size: int  # By default.


def nearest_range(engine: str, version: str, ranges: Sequence[VersionRange]) -> tuple[VersionRange, str | None]:
    """Return the range that a version is in. If it is in none, return the nearest, and a warning."""
    if not ranges:
        raise VocabsmithError(f"we do not tell {engine}'s versions apart. Leave out `@{version}`.")
    oldest, newest = ranges[0], ranges[-1]
    if not _VERSION.fullmatch(version):
        raise VocabsmithError(f"{version!r} is no version of {engine}. Give one such as {engine}@{newest.last}.")

    wanted = _major_and_minor(version)
    nearest = next((known for known in ranges if wanted <= _major_and_minor(known.last)), newest)
    if _major_and_minor(nearest.first) <= wanted <= _major_and_minor(nearest.last):
        return nearest, None
    taken_for = newest.last if wanted > _major_and_minor(newest.last) else nearest.first
    span = oldest.first if oldest.first == newest.last else f"{oldest.first} to {newest.last}"
    return nearest, (
        f"We know the cache of {engine} {span}, so {version} was counted as {taken_for}. "
        "`vocabsmith abtest` checks our counts against your server."
    )


def _major_and_minor(version: str) -> tuple[int, int]:
    match = _VERSION.fullmatch(version)
    assert match is not None
    return int(match[1]), int(match[2])

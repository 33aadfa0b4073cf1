"""What each patch saves on each day of the traffic, and whether that falls off."""

import datetime
from collections.abc import Iterator, Sequence

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.logs.model import Request
from vocabsmith.traffic.logs.times import is_date
from vocabsmith.traffic.mining.compare import ArmOutcome
from vocabsmith.traffic.mining.result import Day, Saving
from vocabsmith.traffic.mining.savings import saving_in_words, saving_of

_DAY_SECONDS = 86_400
_NO_DAY = -1
_EPOCH = datetime.date(1970, 1, 1)
_LATEST_SHARE = 0.25  # Of the requests. The latest days that hold so many are set against the days before.
_LEAST_CONVERSATIONS = 5  # On each side of that.
_NOTABLE_FALL = 0.2  # Of the earlier saving.


class Days:
    """Some requests by their day in UTC, with their fresh tokens on an ordinary server.

    Only a request whose time is a date has a day. The unit of a time since the log's start is a guess.
    """

    def __init__(self, requests: Sequence[Request], outcomes: Sequence[ArmOutcome], *, seed: int) -> None:
        """`outcomes` are the base's, and then each patch's."""
        self._base, *self._patches = outcomes
        self._seed = seed
        self._conversations = np.array(self._base.ordinary.tree.conversations)
        self._day_of = np.array([_day_number(request) for request in requests], np.int64)
        self._days = np.unique(self._day_of[self._day_of != _NO_DAY]).tolist() if self._patches else []

    def listed(self) -> tuple[Day, ...]:
        """Return each day that has requests, if there is a patch and more than one such day."""
        return tuple(map(self._day, self._days)) if len(self._days) > 1 else ()

    def drift_warnings(self) -> Iterator[str]:
        """Warn of each patch that saves notably less on the latest days, beyond what chance would explain."""
        if len(self._days) < 2:
            return
        is_dated = self._day_of != _NO_DAY
        first_late = max(int(np.quantile(self._day_of[is_dated], 1 - _LATEST_SHARE, method="higher")), self._days[1])
        is_late = self._day_of >= first_late
        is_early = is_dated & ~is_late
        if min(map(self._count_conversations, (is_early, is_late))) < _LEAST_CONVERSATIONS:
            return
        for patch in self._patches:
            early, late = self._saving(patch, is_early), self._saving(patch, is_late)
            if _has_fallen(early, late):
                yield (
                    f"{patch.arm.name} {saving_in_words(late)} from {_date(first_late)} on, and before that it "
                    f"{saving_in_words(early)}. The traffic has drifted. To follow it, run "
                    "`vocabsmith mine --add-to PATCH` on recent traffic."
                )

    def _day(self, number: int) -> Day:
        chosen = self._day_of == number
        return Day(
            date=_date(number),
            requests=int(chosen.sum()),
            conversations=self._count_conversations(chosen),
            fresh_tokens=int(self._base.ordinary.fresh[chosen].sum()),
            patch_savings=tuple(self._saving(patch, chosen) for patch in self._patches),
        )

    def _count_conversations(self, chosen: Array) -> int:
        return len(np.unique(self._conversations[chosen]))

    def _saving(self, patch: ArmOutcome, chosen: Array) -> Saving:
        before, after = self._base.ordinary.fresh[chosen], patch.ordinary.fresh[chosen]
        return saving_of(before, after, conversations=self._conversations[chosen].tolist(), seed=self._seed)


def _day_number(request: Request) -> int:
    if request.time is None or not is_date(request.time):
        return _NO_DAY
    return int(request.time // _DAY_SECONDS)


def _date(day_number: int) -> str:
    return (_EPOCH + datetime.timedelta(days=day_number)).isoformat()


def _has_fallen(early: Saving, late: Saving) -> bool:
    if early.interval is None or late.interval is None or early.share <= 0:
        return False
    return late.interval[1] < early.interval[0] and late.share < (1 - _NOTABLE_FALL) * early.share

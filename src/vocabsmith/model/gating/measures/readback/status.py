"""A literal's status, from whether the model can read it and whether it has to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from vocabsmith.common.printable import count_of
from vocabsmith.model.gating.findings import Finding
from vocabsmith.model.gating.result import (
    FAIL,
    FAILS,
    HIDDEN,
    INCONCLUSIVE,
    READABLE,
    STATUSES,
    UNTESTED,
    BrokenQuotes,
    GateCheck,
    LiteralReading,
)
from vocabsmith.traffic.needs.literals import LiteralNeed


def judge_literal(
    reading: LiteralReading, need: LiteralNeed, *, is_in_target: bool, has_replies: bool
) -> LiteralReading:
    """Return a literal's reading with its need and its status."""
    needed = need.is_needed if need.is_needed or has_replies else None
    reason = need.reason
    if not reading.probes:
        status, reason = UNTESTED, "has no probe in old ids" if is_in_target else "stands nowhere in the target"
    elif reading.readable:
        status = READABLE
    elif needed is None:
        status, reason = UNTESTED, "is not read back, and a target without replies does not show whether it is needed"
    elif not needed:
        status = HIDDEN
    elif reading.readable is None:
        status, reason = UNTESTED, f"{reason}, and the base itself does not read it back"
    else:
        status = FAILS
    return replace(reading, status=status, needed=needed, origin=need.origin, reason=reason, example=need.example)


def status_findings(readings: Sequence[LiteralReading]) -> Iterator[Finding]:
    """Yield what the literals' statuses mean for the check."""
    if failing := sum(reading.status == FAILS for reading in readings):
        yield Finding(FAIL, f"The model cannot read back {count_of(failing, 'literal')} whose text it needs.")
    if untested := sum(reading.status == UNTESTED for reading in readings):
        yield Finding(INCONCLUSIVE, f"{count_of(untested, 'literal')} could not be tested.")


def final_readings(readings: Iterable[LiteralReading], checks: Iterable[GateCheck]) -> list[LiteralReading]:
    """Return the readings, the worst first. A literal whose quotes fail a `reply` check fails, whatever its probes."""
    broken: dict[int, BrokenQuotes] = {}
    for check in checks:
        if check.replies is not None:
            broken |= {quotes.id: quotes for quotes in check.replies.broken_quotes if quotes.fails}

    final = [_with_broken_quotes(reading, broken.get(reading.id)) for reading in readings]

    def rank(reading: LiteralReading) -> tuple[int, int, float]:
        broken_tokens = broken[reading.id].broken_tokens if reading.id in broken else 0
        return STATUSES.index(reading.status), -broken_tokens, -_loss(reading)

    return sorted(final, key=rank)


def _with_broken_quotes(reading: LiteralReading, quotes: BrokenQuotes | None) -> LiteralReading:
    if quotes is None:
        return reading
    reason = f"is misquoted in {quotes.broken:,} of {count_of(quotes.quotes, 'reply', 'replies')}"
    if reading.status == FAILS:
        reason = f"{reading.reason}, and {reason}"
    return replace(reading, status=FAILS, needed=True, reason=reason, example=quotes.before + quotes.expected)


def _loss(reading: LiteralReading) -> float:
    """Return about how many characters of a token's text the adapted model reads back fewer than the base."""
    if reading.base is None or reading.adapted is None:
        return 0.0
    return (reading.base - reading.adapted) * len(reading.text.strip())

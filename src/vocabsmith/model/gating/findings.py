"""How a check comes by its verdict: it passes unless something is found against it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from vocabsmith.common.printable import count_of
from vocabsmith.metrics.intervals import Interval
from vocabsmith.model.gating.result import FAIL, INCONCLUSIVE, PASS, VERDICTS, GateCheck, worst

_FEWEST_TEXTS = 10  # For an interval that can be trusted.


class Finding(NamedTuple):
    """One reason for which a check fails or is inconclusive."""

    verdict: str
    reason: str  # In whole sentences.


def with_findings(check: GateCheck, findings: Iterable[Finding]) -> GateCheck:
    """Return a check with the worst of its own verdict and these, and with their reasons after its own."""
    worst_first = sorted(findings, key=lambda finding: -VERDICTS.index(finding.verdict))
    reasons = [check.reason, *(finding.reason for finding in worst_first)]
    return replace(
        check,
        verdict=worst([check.verdict, *(finding.verdict for finding in worst_first)]),
        reason=" ".join(dict.fromkeys(filter(None, reasons))) or None,
    )


def verdict(interval: Interval | None, margin: float) -> str:
    """Judge a change for the worse: it passes if its whole interval is within the margin, and fails if none is."""
    if interval is None:
        return INCONCLUSIVE
    low, high = interval
    if high <= margin:
        return PASS
    if low > margin:
        return FAIL
    return INCONCLUSIVE


def against_margin(
    what: str, interval: Interval | None, *, margin: float, count: int, flag: str, noun: str = "text"
) -> Iterator[Finding]:
    """Yield a finding unless a change, such as "The rise in bits per byte", is shown to be within the margin.

    Its interval is over `count` texts, or other things, and `flag` is the option that limits them.
    """
    outcome = verdict(interval, margin)
    if outcome == FAIL:
        yield Finding(FAIL, f"{what} is beyond the margin.")
    elif count < _FEWEST_TEXTS:
        reason = (
            f"Only {count_of(count, noun)} judged, which is too few for an interval to be trusted. It takes "
            f"{_FEWEST_TEXTS}, in the held-out data and in {flag}."
        )
        yield Finding(INCONCLUSIVE, reason)
    elif outcome == INCONCLUSIVE:
        yield Finding(INCONCLUSIVE, f"{what} may be beyond the margin. More texts or {flag} would narrow the interval.")

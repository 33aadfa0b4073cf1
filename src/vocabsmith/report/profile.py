"""The view of `profile`."""

from vocabsmith.engines.result import ProfileResult
from vocabsmith.report.blocks import Table, View


def view(result: ProfileResult) -> View:
    finding = (
        f"{result.name} takes {result.request_ms:.3g} ms a request, {result.token_ms:.3g} ms a fresh token, and "
        f"{result.attention_ms:.3g} ms for each earlier token that a fresh one attends to. That fits the timings to "
        f"{result.error:.0%}."
    )
    rows = [(f"{one.cached:,}", f"{one.fresh:,}", f"{one.ms:,.1f}", f"{one.fitted_ms:,.1f}") for one in result.points]
    return View(result.name, [finding], [Table(("cached", "fresh", "ms", "fitted ms"), rows, left=0)])

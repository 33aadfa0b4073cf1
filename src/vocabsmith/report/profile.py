"""The view of `profile`."""

from vocabsmith.common.printable import count_of
from vocabsmith.engines.result import ProfileResult
from vocabsmith.report.blocks import Table, View


def view(result: ProfileResult) -> View:
    """Show the fitted cost, and each timing beside the fit."""
    finding = (
        f"{result.name} takes {result.request_ms:.3g} ms a request, {result.token_ms:.3g} ms a fresh token, and "
        f"{result.attention_ms:.3g} ms for each earlier token that a fresh one attends to. That fits the timings to "
        f"{result.error:.0%}."
    )
    if result.block_size is not None:
        finding += f" Its cache reuses {count_of(result.block_size, 'token')} at a time."
    if result.decode_ms is not None:
        finding += (
            f" An output token takes {result.decode_ms:.3g} ms with one request at a time. If your server decodes "
            "many together, divide the file's decode_ms by their number."
        )
    rows = [
        (f"{point.cached:,}", f"{point.fresh:,}", f"{point.ms:,.1f}", f"{point.fitted_ms:,.1f}")
        for point in result.points
    ]
    return View(result.name, [finding], [Table(("cached", "fresh", "ms", "fitted ms"), rows, left=0)])

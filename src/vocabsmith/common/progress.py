"""Progress and notices, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vocabsmith.common.printable import byte_size, printable

Advance = Callable[[int], None]  # Takes the amount just done.

_LOG_INTERVAL = 30.0  # Seconds between the lines that stand in for a bar.
_bar_is_up = threading.Lock()  # A task within a task gets no bar of its own.
_shown: ContextVar[bool] = ContextVar("shown", default=False)
_noticed_once: set[str] = set()


@contextmanager
def showing(show: bool) -> Iterator[None]:
    """Switch progress on or off for the calls inside."""
    token = _shown.set(show)
    try:
        yield
    finally:
        _shown.reset(token)


def notice(text: str) -> None:
    """Print a line, if progress is on."""
    if _shown.get():
        print(printable(text), file=sys.stderr, flush=True)


def notice_once(text: str) -> None:
    """Print a line, if progress is on and this process has not printed it yet."""
    if _shown.get() and text not in _noticed_once:
        _noticed_once.add(text)
        notice(text)


@contextmanager
def task(label: str, total: int | None, unit: str) -> Iterator[Advance]:
    """Yield a function that takes the amount just done. A terminal gets a bar, and a log a line now and then."""
    meter = _Meter(label, total, unit)
    if _shown.get() and sys.stderr.isatty() and _bar_is_up.acquire(blocking=False):
        try:
            with _bar(meter) as advance:
                yield advance
        finally:
            _bar_is_up.release()
    else:
        yield meter.advance_and_log


class _Meter:
    """How much of a task is done, and how fast it goes."""

    def __init__(self, label: str, total: int | None, unit: str) -> None:
        self.label = label
        self.total = total
        self.unit = unit
        self.done = 0
        self._started = self._last_logged = time.monotonic()

    def status(self) -> str:
        """Return the amount done and the rate, such as "12.0 MB, 3.1 MB/s"."""
        rate = self.done / max(time.monotonic() - self._started, 1e-3)
        if self.unit == "bytes":
            return f"{byte_size(self.done)}, {byte_size(rate)}/s"
        rate_text = f"{rate:.2g}" if rate < 10 else f"{rate:,.0f}"
        return f"{self.done:,.0f} {self.unit}, {rate_text} {self.unit}/s"

    def advance_and_log(self, amount: int) -> None:
        """Add to what is done, and print a line if it is time for one."""
        self.done += amount
        now = time.monotonic()
        if now - self._last_logged < _LOG_INTERVAL:
            return
        self._last_logged = now
        line = f"{self.label}: {self.status()}"
        if self.total and 0 < self.done < self.total:
            seconds_left = (self.total - self.done) / self.done * (now - self._started)
            line += f", {seconds_left:,.0f} s left"
        notice(line)


@contextmanager
def _bar(meter: _Meter) -> Iterator[Advance]:
    """Draw a bar that goes when the task ends, and yield the function that moves it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        bar = bars.add_task(printable(meter.label), total=meter.total, status="")

        def advance(amount: int) -> None:
            meter.done += amount
            bars.update(bar, advance=amount, status=meter.status())

        yield advance

"""Progress and notices, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vocabsmith.common.printable import byte_size, printable

Advance = Callable[[int], None]

_LOG_INTERVAL = 30.0
_bar_is_up = threading.Lock()  # A task within a task gets no bar of its own.
_shown: ContextVar[bool] = ContextVar("shown", default=False)


@contextmanager
def showing(show: bool) -> Iterator[None]:
    """Switch progress on or off for the calls inside."""
    token = _shown.set(show)
    try:
        yield
    finally:
        _shown.reset(token)


def notice(text: str) -> None:
    if _shown.get():
        print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def task(label: str, total: int | None, unit: str) -> Iterator[Advance]:
    """Yield a function that takes the amount just done. A terminal gets a bar, and a log a line now and then."""
    done, started = 0, time.monotonic()
    logged = started

    def amount(number: float) -> str:
        return byte_size(number) if unit == "bytes" else f"{number:,.0f} {unit}"

    def status(more: int) -> str:
        nonlocal done
        done += more
        rate = done / max(time.monotonic() - started, 1e-3)
        return f"{amount(done)}, {f'{rate:.2g} {unit}' if rate < 10 and unit != 'bytes' else amount(rate)}/s"

    def log(more: int) -> None:
        nonlocal logged
        text, now = status(more), time.monotonic()
        if now - logged >= _LOG_INTERVAL:
            logged = now
            left = f", {(total - done) / done * (now - started):,.0f} s left" if total and 0 < done < total else ""
            notice(f"{label}: {text}{left}")

    if not (_shown.get() and sys.stderr.isatty()) or _bar_is_up.locked():
        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    name, rate = (TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[status]}"))
    console = Console(stderr=True)
    with _bar_is_up, Progress(name, BarColumn(), rate, TimeRemainingColumn(), console=console, transient=True) as bars:
        bar = bars.add_task(printable(label), total=total, status="")
        yield lambda more: bars.update(bar, advance=more, status=status(more))

"""A time limit for a regex that is not one of ours.

`tokenizers` stops one match that backtracks too far, but not a text with thousands that nearly do. Its calls cannot
be interrupted, so they run on a thread that we can stop waiting for.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import TypeVar

from vocabsmith.common.errors import VocabsmithError

Answer = TypeVar("Answer")

SECONDS = 5.0  # Allowed for any text, however short.
CHARACTERS_A_SECOND = 50_000  # A sound regex is twenty times as fast, or more.
_POLL_SECONDS = 0.25


def in_time(name: str, texts: Sequence[Sequence[object]], call: Callable[[], Answer]) -> Answer:
    """Return what `call` gives, or raise an error about the regex of `name` if it takes too long for these texts.

    `call` must let go of the GIL, as the batch methods do.
    """
    future: Future[Answer] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    characters = sum(map(len, texts))
    allowed = SECONDS + characters / CHARACTERS_A_SECOND
    wall_start = time.monotonic()
    processor_start = time.process_time()
    threading.Thread(target=work, daemon=True).start()
    while not wait([future], _POLL_SECONDS).done:
        # Both clocks, so that neither a busy machine nor our own other threads count against it.
        if min(time.monotonic() - wall_start, time.process_time() - processor_start) > allowed:
            raise VocabsmithError(
                f"{name}: its regex took over {allowed:.0f} s for {characters:,} characters. Mend its backtracking."
            )
    return future.result()

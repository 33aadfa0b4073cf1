"""The processes that `accelerate launch` started. Without it there is one, and torch is not imported."""

import os
from datetime import timedelta

LONGEST_WAIT = timedelta(days=7)  # The others wait while the first tokenizes a corpus.


def size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if "LOCAL_RANK" in os.environ else 1


def is_first() -> bool:
    return size() == 1 or os.environ.get("RANK", "0") == "0"


def wait() -> None:
    if size() > 1:
        from accelerate import PartialState

        PartialState(timeout=LONGEST_WAIT).wait_for_everyone()

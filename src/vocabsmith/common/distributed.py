"""The processes that `accelerate launch` started. Without it there is one, and torch is not imported."""

import os
from datetime import timedelta

LONGEST_WAIT = timedelta(days=7)  # The others wait while the first tokenizes a corpus.


def size() -> int:
    """Return the number of processes."""
    if "LOCAL_RANK" not in os.environ:
        return 1
    return int(os.environ.get("WORLD_SIZE", "1"))


def is_first() -> bool:
    """Return whether this is the process that speaks and writes for all."""
    return size() == 1 or os.environ.get("RANK", "0") == "0"


def wait() -> None:
    """Wait until every process has come this far."""
    if size() <= 1:
        return

    import torch
    from accelerate import PartialState

    if not torch.cuda.is_available():  # Else each process would think itself alone, here and in Trainer.
        os.environ["ACCELERATE_USE_CPU"] = "1"
    cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")
    PartialState(cpu=cpu, timeout=LONGEST_WAIT).wait_for_everyone()

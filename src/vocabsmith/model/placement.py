"""Where a model runs, and in which precision: `--device` and `--dtype`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from vocabsmith.common import distributed
from vocabsmith.common.errors import VocabsmithError, first_line
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.options import AUTO, DTYPES

# Only CUDA has an error class of its own. These are the words of the CPU's allocator, and of the other devices'.
_OUT_OF_MEMORY = ("can't allocate memory", "not enough memory", "out of memory")


def accelerator() -> Any:
    """Return accelerate's `Accelerator`, which knows the device and the other processes, once all have come here."""
    from accelerate import Accelerator

    distributed.wait()
    return Accelerator()


@dataclass(frozen=True)
class Placement:
    """A device, and the name of the type that a model's weights have on it."""

    device: torch.device
    dtype: str

    @classmethod
    def of(cls, model: Checkpoint, *, device: str = AUTO, dtype: str = AUTO) -> "Placement":
        """Settle the two options for a model."""
        found = _find_device(device)
        return cls(found, _usual_dtype(model, found) if dtype == AUTO else dtype)

    def settings(self) -> dict[str, str]:
        """Return what a signature says of it. Which of several like devices ran a model changes nothing."""
        return {"device": self.device.type, "dtype": self.dtype}

    @contextmanager
    def explaining_memory(self, *remedies: str) -> Iterator[None]:
        """Turn a lack of memory into an error that lists these remedies, and a narrower type if there is one."""
        try:
            yield
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if self.dtype == "float32":
                remedies = ("--dtype bfloat16", *remedies)
            advice = ", ".join((*remedies, "or a --device with more memory"))
            raise VocabsmithError(f"{self.device} ran out of memory. Give {advice}.") from None


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return any(words in str(error) for words in _OUT_OF_MEMORY)


def _find_device(name: str) -> torch.device:
    """Return the device of this name, once it has done a sum."""
    processes = accelerator()
    if name == AUTO or name == processes.device.type:
        return torch.device(processes.device)
    if processes.num_processes > 1:
        raise VocabsmithError("under `accelerate launch`, each process is given its own device. Drop --device.")
    try:
        torch.ones(1, device=name).sum().item()
    except Exception as error:  # Each backend has its own way to say that it is missing.
        raise VocabsmithError(
            f"--device {name!r} cannot be used ({first_line(error)}). Give one such as cpu, cuda or cuda:1."
        ) from None
    return torch.device(name)


def _usual_dtype(model: Checkpoint, device: torch.device) -> str:
    """Return the type that the weights are stored in, unless it is one that this CPU would be slow in."""
    stored = model.config.get("dtype") or model.config.get("torch_dtype")
    if stored not in DTYPES:
        return "float32"
    if device.type != "cpu" or (stored == "bfloat16" and torch.cpu._is_avx512_bf16_supported()):
        return str(stored)
    return "float32"

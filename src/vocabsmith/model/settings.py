"""The settings of `adapt` and `gate`, checked before torch is loaded."""

from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError, check_choice, check_number, check_seed, check_whole
from vocabsmith.model.checkpoint import Checkpoint


@dataclass(frozen=True)
class Adapting:
    recipe: str = "distill"
    start: str = "exponential"
    steps: int = 1000
    batch_size: int = 6
    window: int = 64
    learning_rate: float | None = None  # Each recipe has its own.
    target_share: float = 0.25
    holdout: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("--recipe", self.recipe, ("distill", "next-token"))
        check_choice("--start", self.start, ("exponential", "mean"))
        check_whole("--steps", self.steps, 0, 10**7)
        check_whole("--batch-size", self.batch_size, 1, 1 << 16)
        check_whole("--window", self.window, 8)
        if self.learning_rate is not None:
            check_number("--learning-rate", self.learning_rate, 0, 100, "0.05")
        check_number("--target-share", self.target_share, 0, 1, "0.25")
        check_number("--holdout", self.holdout, 0, 0.9, "0.2")
        check_seed(self.seed)


@dataclass(frozen=True)
class Gating:
    margin: float = 0.05
    windows: int = 64
    window: int = 512
    code_tasks: int | None = None
    max_new_tokens: int = 512
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("--margin", self.margin, 0, 1, "0.05")
        check_whole("--windows", self.windows, 1)
        check_whole("--window", self.window, 8)
        if self.code_tasks is not None:
            check_whole("--code-tasks", self.code_tasks, 1)
        check_whole("--max-new-tokens", self.max_new_tokens, 1)
        check_seed(self.seed)


def fitted_window(window: int, model: Checkpoint) -> int:
    """A window is cut down to what the model can read."""
    room = window if model.context is None else min(window, model.context - len(model.bos_prefix))
    if room < 4:
        raise VocabsmithError(f"{model.name}: reads only {model.context} tokens at a time. Give a longer model.")
    return room

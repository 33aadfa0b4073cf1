"""The loop that trains the new rows. It saves its state as it goes, and takes it up again."""

import pickle
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.output import write_file
from vocabsmith.model.recipes import RECIPES, Recipe
from vocabsmith.model.rows import NewRows
from vocabsmith.model.settings import Adapting
from vocabsmith.model.windows import Aligned

SAVE_SECONDS, _SAVE_SHARE = 5.0, 0.02  # A large state is saved less often, so that it takes no more of the time.

_LOSS_SCALE = 1 / 512
_TOKENS_A_PASS = 2048  # A larger batch goes through in parts, which bounds the memory for logits.


def train_rows(
    network: Any,
    rows: NewRows,
    bos_prefix: Sequence[int],
    windows: Sequence[Aligned],
    settings: Adapting,
    accelerator: Any,
    state: tuple[Path, str],
) -> list[float]:
    """Return each step's loss per token. `state` is the file to resume from, and the signature that it must bear."""
    # A step is a share of the old rows' usual size, so that one learning rate suits models of any scale.
    usual = {
        id(rows.outputs): _root_mean_square(network.get_output_embeddings().weight),
        id(rows.inputs): _root_mean_square(network.get_input_embeddings().weight),
    }
    groups = [{"params": [one], "usual": usual.get(id(one), 1.0)} for one in rows.parameters()]
    recipe = RECIPES[settings.recipe](network, rows, bos_prefix)
    optimiser = torch.optim.Adam(groups, betas=(0.8, 0.99), eps=recipe.epsilon)
    rate = recipe.learning_rate if settings.learning_rate is None else settings.learning_rate
    losses = _resume(*state, recipe, optimiser)
    due, at_once = time.monotonic() + SAVE_SECONDS, max(_TOKENS_A_PASS // settings.window, 1)
    with progress.task("Training", settings.steps - len(losses), "steps") as advance:
        for step in range(len(losses), settings.steps):
            batch = windows[step * settings.batch_size :][: settings.batch_size]
            mine = batch[accelerator.process_index :: accelerator.num_processes]
            total = torch.zeros((), device=accelerator.device)
            for parameter in rows.parameters():
                parameter.grad = torch.zeros_like(parameter)
            for first in range(0, len(mine), at_once):
                loss = recipe.loss(mine[first : first + at_once])
                (loss * _LOSS_SCALE).backward()  # type: ignore[no-untyped-call]
                total += loss.detach()
            for parameter in rows.parameters():
                parameter.grad = accelerator.reduce(parameter.grad, "sum")
            total = accelerator.reduce(total, "sum")
            if not total.isfinite():
                raise VocabsmithError(f"the loss overflowed at step {step + 1:,}. Give a lower --learning-rate.")
            pace = min(1, 2 * (1 - step / settings.steps))  # Level for half the run, then down towards 0.
            for group in optimiser.param_groups:
                group["lr"] = rate * group["usual"] * pace
            optimiser.step()
            recipe.after_step(step, pace)
            losses.append(float(total) / max(sum(len(window.new) for window in batch), 1))
            if accelerator.is_main_process and (now := time.monotonic()) >= due:
                kept = {"rows": rows.state_dict(), "adam": optimiser.state_dict(), "recipe": recipe.state()}
                write_file(state[0], partial(_save, {"id": state[1], "losses": losses, **kept}))
                due = now + max(SAVE_SECONDS, (time.monotonic() - now) / _SAVE_SHARE)
            advance(1)
    return losses


def _root_mean_square(matrix: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(matrix, dtype=torch.float32) / matrix.numel() ** 0.5)


def _save(state: dict[str, Any], path: Path) -> None:
    with open(path, "wb") as file:
        torch.save(state, file)


def _resume(path: Path, signature: str, recipe: Recipe, optimiser: torch.optim.Optimizer) -> list[float]:
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except FileNotFoundError:
        return []
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        state = {}
    if state.get("id") != signature:
        progress.notice("An unfinished run there had other settings or inputs. Starting afresh.")
        return []
    recipe.rows.load_state_dict(state["rows"])
    recipe.restore(state["recipe"])
    optimiser.load_state_dict(state["adam"])
    progress.notice(f"Resuming after step {len(state['losses']):,}.")
    return list(state["losses"])

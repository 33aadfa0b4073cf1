"""`adapt` and `gate`."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from vocabsmith.api.common import Places, job, listed, read_options, save
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import require
from vocabsmith.common.output import resume_file
from vocabsmith.inputs.batch import ReadOptions
from vocabsmith.inputs.sources import PathLike, public_name
from vocabsmith.model.change import TokenChanges
from vocabsmith.model.checkpoint import Checkpoint, load_json_tokenizer
from vocabsmith.model.code.suites import read_suites
from vocabsmith.model.passages import Data, PassageSet, read_passages
from vocabsmith.model.result import AdaptResult, GateResult
from vocabsmith.model.settings import Adapting, Gating

__all__ = ["AdaptResult", "GateResult", "adapt", "gate"]

External = Places | Mapping[str, Data]


def adapt(
    model: PathLike,
    output: PathLike,
    *,
    patch: PathLike,
    on: Data,
    external: External = (),
    steps: int = Adapting.steps,
    recipe: str = Adapting.recipe,
    start: str = Adapting.start,
    batch_size: int = Adapting.batch_size,
    window: int = Adapting.window,
    learning_rate: float | None = None,
    target_share: float = Adapting.target_share,
    holdout: float = Adapting.holdout,
    gguf: bool = False,
    chat_template: PathLike | None = None,
    format: str | None = None,
    unit: str | None = None,
    field: str | Iterable[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    seed: int = 0,
    report: bool = True,
    progress: bool = True,
) -> AdaptResult:
    """Train the rows of a patch's new tokens, and write a checkpoint whose other weights are the base's.

    `on` is traces or plain text. Each of `external` is one more set; a mapping gives them names.
    """
    settings = Adapting(recipe, start, steps, batch_size, window, learning_rate, target_share, holdout, seed)
    options = read_options(format, unit, field, encoding, skip_bad)
    require("model", "`adapt`")
    with job("adapt", output, progress):
        base = Checkpoint.of(model)
        if base.folder.resolve() == Path(output).resolve():
            raise VocabsmithError(f"{output}: holds the model itself, which would be lost. Give -o another folder.")
        change = TokenChanges.of(base.tokenizer, load_json_tokenizer(patch))
        if gguf:
            from vocabsmith.engines.gguf_file import check_convertible, write_gguf

            check_convertible(base)
        data = _read(on, external, base, chat_template, options)
        from vocabsmith.model.adapt import run_adapt

        result, files = run_adapt(base, change, data, settings, resume_file(output))
        if files is not None and gguf:
            files["model.gguf"] = lambda path: write_gguf(Checkpoint.of(path.parent), path)
        return result if files is None else save(result, output, files, report=report)


def gate(
    model: PathLike,
    adapted: PathLike,
    output: PathLike | None = None,
    *,
    on: Data | None = None,
    external: External = (),
    margin: float = Gating.margin,
    windows: int = Gating.windows,
    window: int = Gating.window,
    code: Places = (),
    run_code: bool = False,
    code_tasks: int | None = None,
    max_new_tokens: int = Gating.max_new_tokens,
    chat_template: PathLike | None = None,
    format: str | None = None,
    unit: str | None = None,
    field: str | Iterable[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    seed: int = 0,
    report: bool = True,
    progress: bool = True,
) -> GateResult:
    """Judge an adapted model against its base, in bits per byte and, with `code`, on code tasks."""
    settings = Gating(margin, windows, window, code_tasks, max_new_tokens, seed)
    options = replace(read_options(format, unit, field, encoding, skip_bad), measuring=True)
    if on is None and not code:
        raise VocabsmithError("there is nothing to judge on. Give --on the traffic or text that the patch is for.")
    require("model", "`gate`")
    with job("gate", output, progress):
        suites = read_suites(listed(code), run_code, code_tasks, seed)
        models = Checkpoint.pair(model, [adapted])
        data = _read(on, external, models[0], chat_template, options)
        from vocabsmith.model.gate import run_gate

        return save(run_gate(models[0], models[1], data, suites, chat_template, settings), output, report=report)


def _read(
    target: Data | None, external: External, model: Checkpoint, template: PathLike | None, options: ReadOptions
) -> list[PassageSet]:
    read = partial(read_passages, tokenizer=model.tokenizer, template=template)
    sets = [] if target is None else [read(target, "target", options=options)]
    has_names = isinstance(external, Mapping)
    named = external.items() if isinstance(external, Mapping) else [(public_name(one), one) for one in listed(external)]
    for name, data in named:
        one = read(data, "external", options=options.lent())
        renamed = has_names or any(one.name == other.name for other in sets)
        sets.append(replace(one, name=name) if renamed else one)
    for token, one in itertools.product(model.rowless_tokens.values(), sets):
        if any(token in passage.text for passage in one.items):
            raise VocabsmithError(f"{one.name}: holds {token}, which {model.name} has no row for. Take it out.")
    return sets

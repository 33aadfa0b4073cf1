"""`adapt` and `gate`."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from vocabsmith.api.common import job, listed, save
from vocabsmith.api.public import public_function
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import require
from vocabsmith.common.options import PathLike, Places
from vocabsmith.common.output import resume_file
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.inputs.sources import public_name
from vocabsmith.model.change import TokenChanges
from vocabsmith.model.checkpoint import Checkpoint, load_json_tokenizer
from vocabsmith.model.code.suites import read_suites
from vocabsmith.model.options import AdaptOptions, GateOptions
from vocabsmith.model.passages import Data, PassageSet, read_passages
from vocabsmith.model.result import AdaptResult, GateResult
from vocabsmith.model.settings import Adapting, Gating

__all__ = ["AdaptResult", "GateResult", "adapt", "gate"]

External = Places | Mapping[str, Data]


def adapt_command(options: AdaptOptions) -> AdaptResult:
    """Train the rows of a patch's new tokens, and write a checkpoint whose other weights are the base's.

    `on` is traces or plain text. Each of `external` is one more set; a mapping gives them names.
    """
    settings = Adapting(
        options.recipe,
        options.start,
        options.steps,
        options.batch_size,
        options.window,
        options.learning_rate,
        options.target_share,
        options.holdout,
        options.seed,
    )
    read_options = options.read_options()
    require("model", "`adapt`")
    with job("adapt", options.output, options.progress):
        base = Checkpoint.of(options.model)
        if base.folder.resolve() == Path(options.output).resolve():
            raise VocabsmithError(
                f"{options.output}: holds the model itself, which would be lost. Give -o another folder."
            )
        change = TokenChanges.of(base.tokenizer, load_json_tokenizer(options.patch))
        if options.gguf:
            from vocabsmith.engines.gguf_file import check_convertible, write_gguf

            check_convertible(base)
        data = _read(options.on, options.external, base, options.chat_template, read_options)
        from vocabsmith.model.adapt import run_adapt

        result, files = run_adapt(base, change, data, settings, resume_file(options.output))
        if files is not None and options.gguf:
            files["model.gguf"] = lambda path: write_gguf(Checkpoint.of(path.parent), path)
        return result if files is None else save(result, options.output, files, report=options.report)


def gate_command(options: GateOptions) -> GateResult:
    """Judge an adapted model against its base, in bits per byte and, with `code`, on code tasks."""
    settings = Gating(
        options.margin, options.windows, options.window, options.code_tasks, options.max_new_tokens, options.seed
    )
    read_options = replace(options.read_options(), measuring=True)
    require("model", "`gate`")
    with job("gate", options.output, options.progress):
        suites = read_suites(listed(options.code), options.run_code, options.code_tasks, options.seed)
        models = Checkpoint.pair(options.model, [options.adapted])
        data = _read(options.on, options.external, models[0], options.chat_template, read_options)
        from vocabsmith.model.gate import run_gate

        return save(
            run_gate(models[0], models[1], data, suites, options.chat_template, settings),
            options.output,
            report=options.report,
        )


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


adapt = public_function(AdaptOptions, adapt_command)
gate = public_function(GateOptions, gate_command)

"""`adapt` and `gate`."""

from pathlib import Path

from vocabsmith.api.common import job, save
from vocabsmith.api.public import public_function
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import TORCH, require
from vocabsmith.common.options import listed
from vocabsmith.common.output import resume_file
from vocabsmith.model.checkpoint import Checkpoint, load_json_tokenizer
from vocabsmith.model.code.suites import read_suites
from vocabsmith.model.data import read_data
from vocabsmith.model.options import AdaptOptions, GateOptions
from vocabsmith.model.result import AdaptResult, GateResult
from vocabsmith.model.seen import Seen
from vocabsmith.model.settings import Adapting, Gating
from vocabsmith.tokenizer.patch_record import Patch

__all__ = ["AdaptResult", "GateResult", "adapt", "gate"]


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
    require("`adapt`", *TORCH)
    if options.gguf:
        require("--gguf", "gguf")
    with job("adapt", options.output, options.progress):
        base = Checkpoint.of(options.model)
        if base.folder.resolve() == Path(options.output).resolve():
            raise VocabsmithError(
                f"{options.output}: holds the model itself, which would be lost. Give -o another folder."
            )
        change = Patch.open(base.tokenizer, load_json_tokenizer(options.patch))
        if options.gguf:
            from vocabsmith.engines.gguf_file import check_convertible, write_gguf

            check_convertible(base)
        seen = Seen.of([base], change.patched.folder)
        data = read_data(options.on, options, base, seen)
        from vocabsmith.model.adapt import run_adapt

        result, files = run_adapt(base, change, data, seen, settings, resume_file(options.output))
        if files is not None and options.gguf:
            files["model.gguf"] = lambda path: write_gguf(Checkpoint.of(path.parent), path)
        return result if files is None else save(result, options.output, files, report=options.report)


def gate_command(options: GateOptions) -> GateResult:
    """Judge an adapted model against its base, in bits per byte and, with `code`, on code tasks."""
    settings = Gating(
        options.margin, options.windows, options.window, options.code_tasks, options.max_new_tokens, options.seed
    )
    require("`gate`", *TORCH)
    with job("gate", options.output, options.progress):
        suites = read_suites(listed(options.code), options.run_code, options.code_tasks, options.seed)
        models = Checkpoint.pair(options.model, [options.adapted])
        seen = Seen.of(models)
        data = read_data(options.on, options, models[0], seen)
        from vocabsmith.model.gate import run_gate

        return save(
            run_gate(models[0], models[1], data, seen, suites, options.chat_template, settings),
            options.output,
            report=options.report,
        )


adapt = public_function(AdaptOptions, adapt_command)
gate = public_function(GateOptions, gate_command)

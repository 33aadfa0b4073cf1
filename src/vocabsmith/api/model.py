"""`adapt` and `gate`. Each reads and checks its inputs before it imports torch, which takes seconds."""

from pathlib import Path

from vocabsmith.api.common import job, save
from vocabsmith.api.public import public_function
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import TORCH, require
from vocabsmith.common.options import listed
from vocabsmith.model.adapting.options import AdaptOptions
from vocabsmith.model.adapting.result import AdaptResult
from vocabsmith.model.checkpoint import Checkpoint, load_json_tokenizer
from vocabsmith.model.data import read_data
from vocabsmith.model.gating.code.suites import read_suites
from vocabsmith.model.gating.options import GateOptions
from vocabsmith.model.gating.result import GateResult
from vocabsmith.model.seen import Seen
from vocabsmith.tokenizer.patch_record import Patch

__all__ = ["AdaptResult", "GateResult", "adapt", "gate"]


def adapt_command(options: AdaptOptions) -> AdaptResult:
    """Train the rows of a patch's new tokens, and write a checkpoint whose other weights are the base's.

    `on` is traces or plain text. Each of `external` is one more set; a mapping gives them names.
    """
    require("`adapt`", *TORCH)
    if options.gguf:
        require("--gguf", "gguf")
    with job("adapt", options.output, options.progress):
        base = Checkpoint.of(options.model)
        if base.folder.resolve() == Path(options.output).resolve():
            raise VocabsmithError(
                f"{options.output}: holds the model itself, which would be lost. Give -o another folder."
            )
        patch = Patch.open(base.tokenizer, load_json_tokenizer(options.patch))
        if options.gguf:
            from vocabsmith.engines.gguf_file import check_convertible, write_gguf

            check_convertible(base)
        seen = Seen.of([base])
        seen.add(Seen.of_patch(patch.patched))
        data = read_data(options.on, options, base, seen)

        from vocabsmith.model.adapting.adapt import run_adapt

        result, files = run_adapt(base, patch, data, seen, options)
        if files is None:  # Another process writes them.
            return result
        if options.gguf:
            files["model.gguf"] = lambda path: write_gguf(Checkpoint.of(path.parent), path)
        return save(result, options.output, files, report=options.report)


def gate_command(options: GateOptions) -> GateResult:
    """Judge an adapted model against its base, in bits per byte and, with `code`, on code tasks."""
    require("`gate`", *TORCH)
    with job("gate", options.output, options.progress):
        code = read_suites(listed(options.code), run_code=options.run_code, count=options.code_tasks, seed=options.seed)
        base, adapted = Checkpoint.open_all(options.model, [options.adapted])
        seen = Seen.of([base, adapted])
        data = read_data(options.on, options, base, seen)

        from vocabsmith.model.gating.gate import run_gate

        result = run_gate(base, adapted, data=data, code=code, seen=seen, options=options)
        return save(result, options.output, report=options.report)


adapt = public_function(AdaptOptions, adapt_command)
gate = public_function(GateOptions, gate_command)

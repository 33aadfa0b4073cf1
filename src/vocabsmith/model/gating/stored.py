"""Open the result that `gate` wrote, and tell which models it is of."""

import os
from pathlib import Path

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.output import RESULT_FILE
from vocabsmith.common.results import deserialize
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.gating.result import VERDICTS, GateResult
from vocabsmith.tokenizer.loading import read_json

_REMEDY = "Give the folder that `vocabsmith gate -o` wrote."


def read_gate(place: PathLike) -> GateResult:
    """Open a gate's folder, or the `result.json` in it."""
    path = Path(os.path.expanduser(place))
    if path.is_dir():
        path /= RESULT_FILE
    stored = read_json(path) if path.is_file() else {}
    if stored.get("kind") != "gate":
        raise VocabsmithError(f"{os.fsdecode(place)}: holds no result of `gate`. {_REMEDY}")
    if stored.get("format_version") != GateResult.format_version:
        raise VocabsmithError(f"{path}: has a format version that we do not read. Upgrade.")
    try:
        result = deserialize(GateResult, stored)
    except ValueError as error:
        raise VocabsmithError(f"{path}: is not whole ({error}). {_REMEDY}") from None
    if result.verdict not in VERDICTS:
        raise VocabsmithError(f"{path}: has no verdict that we know. {_REMEDY}")
    return result


def is_gate_of(result: GateResult, base: Checkpoint, adapted: Checkpoint) -> bool:
    """Return whether a gate judged just these models, by the hashes of their weights, tokenizers and configs."""
    judged = {(source.role, source.sha256) for source in result.signature.inputs}
    models = (base.fingerprint("model"), adapted.fingerprint("adapted"))
    return all((model.role, model.sha256) in judged for model in models)

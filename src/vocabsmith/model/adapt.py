"""`adapt`: teach a frozen model the rows of its new tokens."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.output import FileContent
from vocabsmith.common.printable import count_of
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.model import seen as record
from vocabsmith.model import writing
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.network import accelerator, load_network, quiet
from vocabsmith.model.passages import PassageSet
from vocabsmith.model.plan import make_plan
from vocabsmith.model.result import AdaptResult, NewRow, TrainingData
from vocabsmith.model.rows import NewRows
from vocabsmith.model.settings import Adapting, fitted_window
from vocabsmith.model.training import train_rows
from vocabsmith.tokenizer.auto import disagreements, load_auto
from vocabsmith.tokenizer.patch_record import Patch


def run_adapt(
    base: Checkpoint, patch: Patch, data: Sequence[PassageSet], seen: record.Seen, settings: Adapting, resume: Path
) -> tuple[AdaptResult, dict[str, FileContent] | None]:
    """`data` is the target and then the external sets. Of several processes, only the first is given the files."""
    if not patch.ids:
        raise VocabsmithError(f"{patch.patched.name}: has no token that {base.name} lacks. Give --patch a patch.")
    inputs = [base.fingerprint("model"), Fingerprint(patch.patched.name, "patch", patch.patched.sha256)]
    reread = [warning for passages in data for warning in seen.reading_warnings(passages.files, passages.items)]
    sets = [seen.for_training(one, settings.holdout) for one in data]
    signature = sign(
        {**asdict(settings), "texts": [one.rendering for one in data], "held_out": len(seen.held_out)},
        [*inputs, *(Fingerprint(one.name, one.role, one.sha256) for one in data)],
    )
    machine = accelerator()
    network = load_network(base, machine.device)
    names, rows = writing.stored_names(base, network), NewRows(network, patch, settings.start)
    others = len(sets) - 1
    plan = make_plan(
        sets,
        [settings.target_share, *[(1 - settings.target_share) / others] * others] if others else [1.0],
        patch,
        count=settings.steps * settings.batch_size,
        tokens=fitted_window(settings.window, base),
        most=fitted_window(sys.maxsize, base),
        seeking=settings.recipe == "distill",
        seed=settings.seed,
    )
    losses = train_rows(network, rows, base.bos_prefix, plan.windows, settings, machine, (resume, signature.id))
    seen.trained |= plan.documents
    light = writing.light_files(base, patch, writing.size_after(patch, rows))
    listed = tuple(
        NewRow(index, patch.text(index), tuple(pieces), int(plan.seen[index])) for index, pieces in patch.pieces.items()
    )
    samples = [*(row.text for row in listed), *(one.text[-4000:] for texts in sets for one in texts[:20])]
    result = AdaptResult(
        kind="adapt",
        warnings=(
            *(warning for one in data for warning in one.warnings),
            *reread,
            *_warnings(listed, settings, others),
            *_overridden(light, base, patch, samples),
        ),
        signature=signature,
        model=base.name,
        patch=patch.patched.name,
        recipe=settings.recipe,
        start=settings.start,
        steps=settings.steps,
        tokens=int(plan.seen.sum()),
        tied=rows.tied,
        trained_parameters=sum(one.numel() for one in rows.parameters()),
        base_size=rows.old,
        vocab_size=writing.size_after(patch, rows),
        data=tuple(
            TrainingData(one.name, one.role, len(kept), len(one.items) - len(kept), windows)
            for one, kept, windows in zip(data, sets, plan.by_set, strict=True)
        ),
        files=tuple(file for passages in data for file in passages.files),
        rows=listed,
        losses=tuple(round(loss, 5) for loss in losses),
    )
    files = {**light, **writing.weight_files(base, patch, rows, names), record.FILE: seen.to_json()}
    return result, files if machine.is_main_process else None


def _warnings(rows: Sequence[NewRow], settings: Adapting, external: int) -> Iterator[str]:
    if not external:
        yield "Without --external the rows learn from the target alone, and may misfire on other text."
    if unseen := [row for row in rows if not row.trained]:
        yield (
            f"{count_of(len(unseen), 'new token')} of {len(rows):,}, such as {unseen[0].text[:40]!r}, stood in no "
            f"training window. Give more --steps{' or --recipe distill' * (settings.recipe != 'distill')}, "
            "or data that holds them."
        )


def _overridden(files: Mapping[str, bytes], base: Checkpoint, patch: Patch, samples: list[str]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, quiet():
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        auto = load_auto(Path(folder))
    if isinstance(auto, str):
        yield f"AutoTokenizer cannot load the checkpoint ({auto}). Load its tokenizer.json with `tokenizers`."
        return
    ids = patch.patched.ids(samples)
    differing = disagreements(auto, samples, ids)
    garbled = sum(map(str.__ne__, auto.backend_tokenizer.decode_batch(ids, False), patch.patched.decode(ids)))
    if differing or garbled:
        yield (
            f"For the model type {base.config.get('model_type')}, AutoTokenizer overrides tokenizer.json: of "
            f"{len(samples):,} texts it gives other ids to {len(differing):,} and decodes {garbled:,} otherwise. "
            "Load it with PreTrainedTokenizerFast.from_pretrained, or send token ids."
        )

"""`gate`: is the adapted model as good as its base?"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.printable import count_of
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.code.answers import answer, pose
from vocabsmith.model.code.suites import Answer, Tasks, grade
from vocabsmith.model.measures import bits
from vocabsmith.model.measures.scoring import Bits
from vocabsmith.model.network import accelerator, load_network
from vocabsmith.model.passages import PassageSet
from vocabsmith.model.result import GateResult, worst
from vocabsmith.model.seen import Seen, unrecorded
from vocabsmith.model.settings import Gating, fitted_window
from vocabsmith.tokenizer.patch_record import Patch

_NAMED, _FEW_TEXTS = 20, 10


def run_gate(
    base: Checkpoint,
    adapted: Checkpoint,
    data: Sequence[PassageSet],
    seen: Seen,
    code: Sequence[Tasks],
    template: PathLike | None,
    settings: Gating,
) -> GateResult:
    patch = Patch.open(base.tokenizer, adapted.tokenizer)
    questions = [pose(one, base, template) for one in code]
    tokens = min(fitted_window(settings.window, one) for one in (base, adapted))
    inputs = [
        base.fingerprint("model"),
        adapted.fingerprint("adapted"),
        *(Fingerprint(one.name, one.role, one.sha256) for one in data),
        *(Fingerprint(one.name, "code", one.sha256) for one in code),
    ]
    samples = [
        bits.draw(replace(one, items=seen.unused(one.items)), measure, patch, settings.windows, tokens, settings.seed)
        for one in data
        for measure in (bits.WHOLE, bits.CONTINUATION)
    ]
    if empty := next((one for one in samples if not one.probes), None):
        raise VocabsmithError(f"{empty.passages.name}: has no text that both models can score. Give longer texts.")

    def run(model: Checkpoint, is_adapted: bool) -> tuple[list[list[Bits]], list[list[Answer]]]:
        network = load_network(model, accelerator().device)  # One model is in memory at a time.
        scores = [bits.measure(network, base.bos_prefix, one, patch, adapted=is_adapted) for one in samples]
        if not all(np.isfinite(one.plain).all() for some in scores for one in some):
            raise VocabsmithError(f"{model.name}: gives probabilities that are not numbers. Check its weights.")
        return scores, [answer(network, model, one, settings.max_new_tokens) for one in questions]

    (new, new_answers), (old, old_answers) = run(adapted, True), run(base, False)
    scored = list(zip(samples, old, new, strict=True))
    checks = tuple(bits.check(*one, settings.margin, settings.seed) for one in scored)
    suites = tuple(grade(*one, patch.ids, settings.margin) for one in zip(code, old_answers, new_answers, strict=True))
    whole = [
        one
        for sample, *both in scored
        if sample.measure == bits.WHOLE
        for one in zip(sample.probes, *both, strict=True)
    ]
    asked = hashlib.sha256(repr(questions).encode()).hexdigest()[:16] if code else None
    return GateResult(
        kind="gate",
        warnings=(
            *unrecorded(base, [adapted] * bool(data)),
            *dict.fromkeys(_warnings(samples, seen, patch)),
            *(warning for one in code for warning in one.warnings),
            *(f"{name} was not graded: {why}." for one in suites for name, why in one.ungraded.items()),
        ),
        signature=sign({**asdict(settings), "texts": [one.rendering for one in data], "prompts": asked}, inputs),
        verdict=worst([*(one.verdict for one in checks), *(one.verdict for one in suites)]),
        model=base.name,
        adapted=adapted.name,
        margin=settings.margin,
        files=tuple(file for passages in data for file in passages.files),
        checks=checks,
        harm=tuple(bits.harm(whole, patch)[:_NAMED]),
        suites=suites,
    )


def _warnings(samples: Sequence[bits.ProbeSet], seen: Seen, patch: Patch) -> Iterator[str]:
    if samples and all(one.passages.role == "target" for one in samples):
        yield "Without --external only the target was judged. Harm to other traffic would not show."
    for sample in samples:
        name, judged = sample.passages.name, sample.judged
        yield from sample.passages.warnings
        if sample.unequal:
            yield f"{name}: {count_of(sample.unequal, 'window')} left out, where only one tokenizer loses text."
        if sample.measure == bits.WHOLE:
            yield from seen.warnings(sample.passages, judged)
        if len(judged) < _FEW_TEXTS:
            few = count_of(len(judged), "text")
            yield f"{name}: only {few} judged, which is too few for an interval to be trusted."
        met = any(np.isin((probe.prompt or probe.window).new, patch.ids).any() for probe in sample.probes)
        if patch.ids and not met and sample.passages.role == "target":
            yield f"{name}: no new token was read in the {sample.measure} check. Give --on the patch's own traffic."

"""`study compute`: causal models that differ only in tokenizer, after Regmi et al. (2026). These are its steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from vocabsmith.building.bpe.sample import Sampler
from vocabsmith.building.training.options import TrainOptions
from vocabsmith.common.results import Fingerprint, Signature, sign
from vocabsmith.inputs.batch import Batch, whole_documents
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.texts import open_texts
from vocabsmith.studies.compute.design import ComputeDesign
from vocabsmith.studies.compute.result import CONDITIONS, SAME_BYTES, ComputeResult, summarise
from vocabsmith.studies.mixture import mix_size
from vocabsmith.studies.pretraining.leaks import Leaks
from vocabsmith.studies.pretraining.settings import SPECIAL_TOKENS
from vocabsmith.studies.pretraining.steps import pretraining_step, torch_job
from vocabsmith.studies.pretraining.tokens import Stream, open_tokenizer, write_tokens
from vocabsmith.studies.runner import PlannedStep, Runner, Step, StudyPlan, fingerprint_of
from vocabsmith.tokenizer.scheme import Scheme

_SCORING = "score the held-out texts"


class ComputeStudy:
    def __init__(self, design: ComputeDesign, runner: Runner, train: Callable[..., Any]) -> None:
        self._design, self._runner, self._train = design, runner, train
        self._inputs = [fingerprint_of(design.corpus, "corpus"), fingerprint_of(design.base, "base")]
        self._mix = [[one.sha256 for one in self._inputs], design.reading, design.share, design.seeds[0]]
        self._notes: list[str] = []
        self._texts: dict[str, list[str]] = {}
        for text in open_texts(design.evals, design.reading.lent(), self._notes, required=True):
            self._texts[text.name] = [one.decode() for one in whole_documents(text.batches(f"Reading {text.name}"))]
            self._inputs.append(Fingerprint(text.name, "eval", text.account.sha256))
            self._notes += text.warnings()
        self._held_out = [(one.name, one.sha256) for one in self._inputs[2:]]

    def _training(self, arm: str) -> Step:
        design = self._design
        options = {"pattern": design.patterns[arm], "vocab_size": design.vocab_size}
        run = partial(_train_on_mix, self._train, design, options)
        rests_on = [self._mix, design.tokenizer_bytes, options]
        return Step(f"tokenizers/{arm}", rests_on, f"train to {design.vocab_size:,} entries", run)

    def _tokenizing(self, arm: str) -> Step:
        tokenizer = self._training(arm)
        run = partial(_tokenize, self._design, self._texts, self._runner.place(tokenizer))
        return Step(f"tokens/{arm}", [tokenizer.key, self._design.total_bytes, self._held_out], "tokenize the mix", run)

    def _pretraining(self, condition: str, seed: int) -> Step:
        """Every model has the same rows, even if its tokenizer ran out of pairs, so a token costs each the same."""
        design, arm, schedule = self._design, CONDITIONS[condition], self._design.pretraining
        if condition == SAME_BYTES:
            control, treatment = (Stream(self._runner.place(self._tokenizing(one)), seed) for one in design.patterns)
            tokens = control.tokens_beside(treatment, schedule.tokens(design.shape))
            schedule = replace(schedule, steps=max(round(tokens / (schedule.batch_size * design.shape.context)), 1))
        before = self._training(arm), self._tokenizing(arm)
        return pretraining_step(self._runner, condition, *before, design.vocab_size, design.shape, schedule, seed)

    def _scoring(self, condition: str, seed: int) -> Step:
        model = self._pretraining(condition, seed)
        run = partial(torch_job, "held_out.score_texts", checkpoint=self._runner.place(model), texts=self._texts)
        return Step(f"scores/{condition}/seed-{seed}", [model.key], _SCORING, run, gpu=True)

    def _first_stages(self) -> list[list[Step]]:
        return [list(map(step, self._design.patterns)) for step in (self._training, self._tokenizing)]

    def _last_stages(self, conditions: Sequence[str]) -> list[list[Step]]:
        runs = [(condition, seed) for condition in conditions for seed in self._design.seeds]
        return [[step(*run) for run in runs] for step in (self._pretraining, self._scoring)]

    def _signature(self) -> Signature:
        places = ("corpus", "base", "evals")
        return sign({name: one for name, one in vars(self._design).items() if name not in places}, self._inputs)

    def plan(self) -> StudyPlan:
        steps = [self._runner.planned(step) for stage in self._first_stages() for step in stage]
        known = [one for one in CONDITIONS if one != SAME_BYTES or all(step.finished for step in steps)]
        steps += (self._runner.planned(step) for stage in self._last_stages(known) for step in stage)
        if SAME_BYTES not in known:
            cost, flops = (
                "pre-train on the treatment's bytes, taken as twice the tokens",
                self._pretraining(known[0], 0).flops,
            )
            for stage, work, size in (("models", cost, 2 * flops), ("scores", _SCORING, 0)):
                steps += (
                    PlannedStep(f"{stage}/{SAME_BYTES}/seed-{seed}", work, False, size) for seed in self._design.seeds
                )
        return StudyPlan(
            kind="study_plan",
            warnings=tuple(self._notes),
            signature=self._signature(),
            study="compute",
            steps=tuple(steps),
        )

    def run(self) -> ComputeResult:
        design, stored = self._design, self._runner.stored
        for stage in self._first_stages():
            self._runner.finish(stage)
        for stage in self._last_stages(list(CONDITIONS)):
            self._runner.finish(stage)
        runs = {
            condition: [
                stored(self._pretraining(condition, seed)) | stored(self._scoring(condition, seed))
                for seed in design.seeds
            ]
            for condition in CONDITIONS
        }
        sizes = {arm: stored(self._training(arm))["vocab_size"] for arm in design.patterns}
        warnings = [*self._notes, *stored(self._tokenizing("control"))["warnings"]]
        return summarise(design, self._texts, sizes, runs, warnings, self._signature())


@contextmanager
def _mixed(design: ComputeDesign, total_bytes: int | None) -> Iterator[tuple[dict[str, Iterator[Batch]], list[Corpus]]]:
    """A seeded sample of each corpus. A smaller mix lies within a larger one."""
    with (
        closing(Corpus.of(design.corpus, design.reading)) as one,
        closing(Corpus.of(design.base, design.reading)) as other,
    ):
        samplers = [Sampler(corpus, Scheme(), design.seeds[0]) for corpus in (one, other)]
        shares = design.share, 1 - design.share
        total = mix_size(samplers, shares, total_bytes)
        parts = zip(("corpus", "base"), samplers, shares, strict=True)
        yield {name: sampler.draw(round(total * share), "Mixing") for name, sampler, share in parts}, [one, other]


def _train_on_mix(train: Callable[..., Any], design: ComputeDesign, options: dict[str, Any], folder: Path) -> None:
    with _mixed(design, design.tokenizer_bytes) as (parts, _):
        rows = ({"text": one} for batches in parts.values() for one in whole_documents(batches))
        train(TrainOptions(rows, domain="text", special_tokens=SPECIAL_TOKENS, report=False, **options), folder)


def _tokenize(design: ComputeDesign, texts: Mapping[str, Sequence[str]], tokenizer: Path, folder: Path) -> None:
    leaks = Leaks(texts)
    with _mixed(design, design.total_bytes) as (parts, corpora):
        warnings = chain((line for one in corpora for line in one.warnings()), leaks.warnings())
        write_tokens(
            folder, open_tokenizer(tokenizer), {name: leaks.watch(one) for name, one in parts.items()}, warnings
        )

"""`study sizes`: one model for each vocabulary size, after He, Zeng and Jiang (2025). These are its steps."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from vocabsmith.building.bpe.sample import Sampler
from vocabsmith.building.counting.schemes import choose_scheme
from vocabsmith.building.training.job import DEFAULT_RANGE, check_size
from vocabsmith.building.training.options import ResizeOptions, TrainOptions
from vocabsmith.building.training.run import load_run
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Fingerprint, Signature, sign
from vocabsmith.inputs.batch import Batch
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.studies.pretraining.leaks import Leaks
from vocabsmith.studies.pretraining.settings import SPECIAL_TOKENS, Finetuning
from vocabsmith.studies.pretraining.steps import pretraining_step, torch_job
from vocabsmith.studies.pretraining.tokens import open_tokenizer, write_tokens
from vocabsmith.studies.runner import PlannedStep, Runner, Step, StudyPlan, fingerprint_of
from vocabsmith.studies.sizes.design import SizesDesign
from vocabsmith.studies.sizes.result import SizesResult, Stored, summarise
from vocabsmith.studies.tasks.task import TRANSLATION, Task
from vocabsmith.tokenizer.options import SchemeOptions

_BYTES_A_TOKEN = 3  # For the cost of a plan alone.
_PICKS = {"plateau": "plateau_start", "paper": "paper_size"}


class SizesStudy:
    def __init__(
        self, design: SizesDesign, runner: Runner, train: Callable[..., Any], resize: Callable[..., Any]
    ) -> None:
        self._design, self._runner, self._train, self._resize = design, runner, train, resize
        self._corpus = fingerprint_of(design.corpus, "corpus")
        self._digests = {task.name: task.sha256 for task, _ in design.tasks}
        with closing(Corpus.of(design.corpus, design.reading)) as corpus:
            asked = {name: one for name, one in design.tokenizer.items() if name in ("domain", "pattern", "normalize")}
            scheme = choose_scheme(corpus, SchemeOptions(**asked, special_tokens=SPECIAL_TOKENS))
        check_size("--sizes", design.sizes[0], scheme)
        # The log covers `train`'s usual range, so that the picks are those that a user would get.
        self._tokenizer = {"max_size": max(DEFAULT_RANGE[scheme.domain], design.sizes[-1]), **design.tokenizer}

    def _merge_log(self) -> Step:
        design, reading = self._design, dict(vars(self._design.reading))
        options = {name: reading[name] for name in ("format", "unit", "encoding", "skip_bad")}
        options |= {
            "field": reading["fields"],
            "max_bytes": design.max_bytes,
            "seed": design.seeds[0],
            **self._tokenizer,
        }
        train = TrainOptions(design.corpus, special_tokens=SPECIAL_TOKENS, report=False, **options)
        run = partial(self._train, train)
        return Step("merge_log", [self._corpus.sha256, options], f"train to {options['max_size']:,} entries", run)

    def _resizing(self, size: int) -> Step:
        log = self._merge_log()
        run = partial(self._resize, ResizeOptions(self._runner.place(log), vocab_size=size, report=False))
        return Step(f"tokenizers/{size}", [log.key, size], "cut from the merge log", run)

    def _tokenizing(self, size: int) -> Step:
        design, tokenizer = self._design, self._resizing(size)
        references = {task.name: task.test.targets for task, _ in design.tasks if task.type == TRANSLATION}
        sample = design.corpus, design.reading, design.max_bytes, design.seeds[0]
        run = partial(_tokenize, *sample, references, self._runner.place(tokenizer))
        return Step(f"tokens/{size}", [tokenizer.key, references], "tokenize the corpus", run)

    def _pretraining(self, size: int, seed: int) -> Step:
        design = self._design
        seed = seed if design.pretrain_each_seed else design.seeds[0]
        before = self._resizing(size), self._tokenizing(size)
        return pretraining_step(self._runner, str(size), *before, size, design.shape, design.pretraining, seed)

    def _finetuning(self, size: int, task: Task, settings: Finetuning, seed: int) -> Step:
        model, shape = self._pretraining(size, seed), self._design.shape
        sample = task.train.only(range(0, len(task.train.texts), max(len(task.train.texts) // 200, 1)))
        length = sum(len(text.encode()) for one in sample.texts for text in one) / len(sample.texts) / _BYTES_A_TOKEN
        examples = round(settings.epochs * len(task.train.texts))
        options = {"task": task, "shape": shape, "settings": settings, "seed": seed}
        return Step(
            f"scores/{size}/{task.name}/seed-{seed}",
            [model.key, self._digests[task.name], settings, seed],
            f"fine-tune on {examples:,} examples, and test on {len(task.test.texts):,}",
            partial(torch_job, "finetune.finetune", checkpoint=self._runner.place(model), **options),
            flops=shape.flops(round(examples * min(length, shape.context)), size * (task.type == TRANSLATION)),
            trains=True,
        )

    def _stages(self, sizes: Sequence[int]) -> list[list[Step]]:
        design = self._design
        models = {
            step.name: step for size in sizes for seed in design.seeds for step in [self._pretraining(size, seed)]
        }
        return [
            list(map(self._resizing, sizes)),
            list(map(self._tokenizing, sizes)),
            list(models.values()),
            [self._finetuning(size, *task, seed) for size in sizes for task in design.tasks for seed in design.seeds],
        ]

    def _sizes(self, log: dict[str, Any]) -> tuple[list[int], dict[str, int]]:
        """The file's sizes and each rule's pick."""
        sizing, sizes = log["sizing"], self._design.sizes
        if sizes[-1] > sizing["largest_size"]:
            raise VocabsmithError(
                f"the corpus has pairs for {sizing['largest_size']:,} entries, short of {sizes[-1]:,}. "
                "Lower `sizes`, or give more text."
            )
        picks = {rule: size for rule in self._design.rules if (size := sizing[_PICKS[rule]])}
        return sorted({*sizes, *picks.values()}), picks

    def _signature(self) -> Signature:
        design = self._design
        settings = {name: one for name, one in vars(design).items() if name not in ("corpus", "tasks")}
        settings |= {"tasks": {task.name: finetuning for task, finetuning in design.tasks}}
        return sign(settings, [self._corpus, *(Fingerprint(name, "task", one) for name, one in self._digests.items())])

    def plan(self) -> StudyPlan:
        log = self._merge_log()
        steps = [self._runner.planned(log)]
        sizes = self._sizes(self._runner.stored(log))[0] if steps[0].finished else self._design.sizes
        steps += (self._runner.planned(step) for stage in self._stages(sizes) for step in stage)
        if not steps[0].finished:
            most = sum(step.flops for stage in self._stages([self._tokenizer["max_size"]]) for step in stage)
            cost = "the same steps at one more size, up to {:,}".format(self._tokenizer["max_size"])
            steps += (PlannedStep(f"the {rule} rule's pick", cost, False, most) for rule in self._design.rules)
        warnings = tuple(f"{task.name}: {line}" for task, _ in self._design.tasks for line in task.warnings)
        return StudyPlan(
            kind="study_plan", warnings=warnings, signature=self._signature(), study="sizes", steps=tuple(steps)
        )

    def run(self) -> SizesResult:
        design, stored = self._design, self._runner.stored
        log = self._runner.result(self._merge_log())
        sizes, picks = self._sizes(log)
        for stage in self._stages(sizes):
            self._runner.finish(stage)
        arms = [
            Stored(
                stored(self._resizing(size))["chosen"],
                stored(self._pretraining(size, design.seeds[0])),
                {
                    task.name: [stored(self._finetuning(size, task, settings, seed)) for seed in design.seeds]
                    for task, settings in design.tasks
                },
            )
            for size in sizes
        ]
        warnings = [
            *(f"merge_log: {line}" for line in log["warnings"]),
            *stored(self._tokenizing(sizes[0]))["warnings"],
        ]
        return summarise(design, warnings, arms, picks, self._signature())


def _tokenize(
    places: list[str],
    reading: ReadOptions,
    max_bytes: int | None,
    seed: int,
    references: dict[str, list[str]],
    tokenizer: Path,
    folder: Path,
) -> None:
    """The model sees the sample that the tokenizer saw."""
    scheme, leaks = load_run(tokenizer).scheme, Leaks(references)
    with closing(Corpus.of(places, reading)) as corpus:
        sampler = Sampler(corpus, scheme, seed, max_bytes)
        batches: Iterable[Batch] = sampler.draw(max_bytes or sampler.total_bytes, "Tokenizing")
        if not scheme.byte_level:
            batches = (Batch.of([one.strip() for one in batch.documents()]) for batch in batches)
        write_tokens(folder, open_tokenizer(tokenizer), {"corpus": leaks.watch(batches)}, leaks.warnings())

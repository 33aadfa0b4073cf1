"""The settings of `study sizes`."""

from dataclasses import dataclass
from typing import Any

from vocabsmith.building.training.options import TrainOptions
from vocabsmith.common import limits
from vocabsmith.common.errors import check_whole
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.studies.pretraining.recipe_file import read_finetuning, read_preset, read_reading, read_seeds
from vocabsmith.studies.pretraining.settings import SPECIAL_TOKENS, Finetuning, Pretraining, Shape
from vocabsmith.studies.study_file import StudyTable
from vocabsmith.studies.tasks.reading import read_task
from vocabsmith.studies.tasks.task import Task
from vocabsmith.studies.tasks_file import read_task_table
from vocabsmith.tokenizer.scheme import make_scheme


@dataclass(frozen=True)
class SizesDesign:
    corpus: list[str]
    reading: ReadOptions
    max_bytes: int | None
    tokenizer: dict[str, Any]  # What `train` is given.
    sizes: list[int]
    rules: list[str]
    seeds: tuple[int, ...]
    pretrain_each_seed: bool
    shape: Shape
    pretraining: Pretraining
    tasks: list[tuple[Task, Finetuning]]


def read_sizes_design(study: StudyTable) -> SizesDesign:
    """The tasks are read too, so that a bad label stops the study before any training."""
    if study.has("base") and not study.has("sizes"):
        raise study.error("has `base` and no `sizes`, so it is for `vocabsmith study compute`. Run that.")
    corpus, reading = list(map(study.path, study.values("corpus", str))), read_reading(study, corpus=True)
    max_bytes, sizes = study.value("max_bytes", int, None), sorted(set(study.values("sizes", int)))
    rules, seeds = study.choices("rules", ("plateau", "paper")), read_seeds(study)
    each_seed, recipe = study.value("pretrain_each_seed", bool, True), read_preset(study)
    training = study.section("tokenizer")
    tokenizer = training.given(domain=str, pattern=str, normalize=str, keep_whole=str, max_size=int)
    usual = read_finetuning(study.section("finetune"), recipe.finetuning)
    sections = study.section("tasks").named_sections()
    tables = {name: read_task_table(one, name, recipe.shape.kind, usual) for name, one in sections.items()}
    study.finish()
    if not corpus or len(sizes) < 2 or not tables:
        raise study.error("needs a `corpus`, two `sizes` or more, and a [tasks.NAME] table.")
    with study.checking():
        TrainOptions(corpus, max_bytes=max_bytes)
        for size in sizes:
            check_whole("--sizes", size, len(SPECIAL_TOKENS) + 1, limits.VOCAB_SIZE)
    with training.checking():
        TrainOptions(corpus, **tokenizer)
        make_scheme(tokenizer.get("domain", "text"), tokenizer.get("pattern"), tokenizer.get("normalize", "none"), ())
        check_whole("--max-size", tokenizer.get("max_size", sizes[-1]), sizes[-1], limits.VOCAB_SIZE)
    tasks = []
    for name, (files, finetuning) in tables.items():
        with sections[name].checking():
            tasks.append((read_task(files), finetuning))
    return SizesDesign(
        corpus, reading, max_bytes, tokenizer, sizes, rules, seeds, each_seed, recipe.shape, recipe.pretraining, tasks
    )

"""The settings of `study compute`."""

from dataclasses import dataclass

from vocabsmith.building.training.job import check_size
from vocabsmith.common.errors import check_number, check_whole
from vocabsmith.inputs.options import ReadOptions
from vocabsmith.studies.mixture import ARMS
from vocabsmith.studies.pretraining.recipe_file import read_preset, read_reading, read_seeds
from vocabsmith.studies.pretraining.settings import SPECIAL_TOKENS, Pretraining, Shape
from vocabsmith.studies.study_file import StudyTable
from vocabsmith.tokenizer.scheme import make_scheme


@dataclass(frozen=True)
class ComputeDesign:
    corpus: list[str]
    base: list[str]
    evals: list[str]
    reading: ReadOptions
    share: float
    total_bytes: int | None
    vocab_size: int
    tokenizer_bytes: int | None
    patterns: dict[str, str]
    seeds: tuple[int, ...]
    shape: Shape
    pretraining: Pretraining


def read_compute_design(study: StudyTable) -> ComputeDesign:
    if study.has("sizes") and not study.has("base"):
        raise study.error("has `sizes` and no `base`, so it is for `vocabsmith study sizes`. Run that.")
    corpus, base, evals = (list(map(study.path, study.values(key, str))) for key in ("corpus", "base", "evals"))
    share, total_bytes = study.value("share", float, 0.5), study.value("total_bytes", int, None)
    reading, seeds, recipe = read_reading(study, corpus=True), read_seeds(study), read_preset(study, causal=True)
    training = study.section("tokenizer")
    size, tokenizer_bytes = training.value("vocab_size", int), training.value("total_bytes", int, None)
    patterns = {arm: training.value(arm, str, pattern) for arm, pattern in ARMS.items()}
    study.finish()
    if not (corpus and base and evals):
        raise study.error("needs a file in each of `corpus`, `base` and `evals`.")
    with study.checking():
        check_number("--share", share, 0.001, 0.999, "0.5")
        check_whole("--total-bytes", 1 if total_bytes is None else total_bytes, 1)
    with training.checking():
        check_whole("--total-bytes", 1 if tokenizer_bytes is None else tokenizer_bytes, 1, total_bytes)
        for pattern in patterns.values():
            check_size("--vocab-size", size, make_scheme("text", pattern, "none", SPECIAL_TOKENS))
    mix = corpus, base, evals, reading, share, total_bytes
    return ComputeDesign(*mix, size, tokenizer_bytes or total_bytes, patterns, seeds, recipe.shape, recipe.pretraining)

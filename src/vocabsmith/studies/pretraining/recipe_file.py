"""The tables that the files of `study sizes` and `study compute` share: the model, its schedules, and how to read."""

from dataclasses import replace

from vocabsmith.common.errors import check_whole
from vocabsmith.inputs.options import CorpusOptions, ReadOptions
from vocabsmith.studies.pretraining.settings import CAUSAL, MASKED, Finetuning, Preset, preset
from vocabsmith.studies.study_file import StudyTable


def read_preset(study: StudyTable, *, causal: bool = False) -> Preset:
    """A preset, with whatever [model] and [pretrain] change in it."""
    model, pretrain = study.section("model"), study.section("pretrain")
    name, kind = model.value("preset", str, "tiny"), CAUSAL if causal else model.value("kind", str, MASKED)
    shape = model.given(layers=int, width=int, heads=int, context=int, dropout=float)
    schedule = pretrain.given(steps=int, batch_size=int, learning_rate=float, accumulate=int)
    with model.checking():
        found = preset(name, kind)
        found = found._replace(shape=replace(found.shape, **shape))
    with pretrain.checking():
        return found._replace(pretraining=replace(found.pretraining, **schedule))


def read_finetuning(section: StudyTable, before: Finetuning) -> Finetuning:
    given = section.given(epochs=float, batch_size=int, learning_rate=float, max_examples=int)
    with section.checking():
        return replace(before, **given)


def read_seeds(study: StudyTable) -> tuple[int, ...]:
    first, count = study.value("seed", int, 0), study.value("seeds", int, 3)
    with study.checking():
        check_whole("--seed", first, 0, 2**31)
        check_whole("--seeds", count, 1, 1000)
    return tuple(range(first, first + count))


def read_reading(section: StudyTable, *, corpus: bool) -> ReadOptions:
    given = section.given(format=str, encoding=str, skip_bad=bool)
    if corpus:
        given |= {**section.given(unit=str), "field": tuple(section.values("field", str, []))}
    with section.checking():
        return CorpusOptions(**given).read_options()

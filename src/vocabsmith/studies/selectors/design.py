"""The settings of `study selectors`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vocabsmith.common.errors import check_choice, check_number, check_seed, check_whole
from vocabsmith.engines.options import AbtestOptions
from vocabsmith.model.options import AdaptOptions, GateOptions
from vocabsmith.studies.study_file import StudyTable
from vocabsmith.traffic.mining.options import MineOptions
from vocabsmith.traffic.mining.selectors import SELECTORS

Options = dict[str, Any]


@dataclass(frozen=True)
class SelectorsDesign:
    model: str
    traces: str
    external: list[str]
    chat_template: str | None
    profile: str | None
    seed: int
    arms: dict[str, Options]  # What `mine` is given for each.
    adapted: list[str]
    finalists: int
    adapt: Options
    gate: Options
    suites: list[str]
    code: Options
    abtest: Options


def read_protocol(study: StudyTable, check_mine: Callable[[MineOptions], None]) -> SelectorsDesign:
    model, traces = study.path(study.value("model", str), or_name=True), study.path(study.value("traces", str))
    external = list(map(study.path, study.values("external", str, [])))
    template, seed = study.value("chat_template", str, None), study.value("seed", int, 0)
    mining, adapting, gating, coding, serving = map(study.section, ("mine", "adapt", "gate", "code", "abtest"))
    profile = mining.value("profile", str, None)
    arms = _arms(study, mining, check_mine)
    adapted, finalists = study.values("adapted", str, list(arms)), study.value("finalists", int, 2)
    adapt = adapting.given(
        steps=int, recipe=str, start=str, batch_size=int, window=int, learning_rate=float, target_share=float
    )
    gate, code = gating.given(margin=float, windows=int, window=int), coding.given(code_tasks=int, max_new_tokens=int)
    suites = [coding.path(one, or_name=True) for one in coding.values("suites", str, [])]
    choosing, server = serving.given(requests=int, turns=int, order=str), serving.given(context=int, timeout=float)
    trials = serving.value("trials", int, 3)
    study.finish()
    with study.checking():
        check_seed(seed)
        check_whole("finalists", finalists, 0)
        for name in adapted:
            check_choice("adapted", name, arms)
    with adapting.checking():
        AdaptOptions(model, "", patch="", on=traces, **adapt)
    with gating.checking():
        GateOptions(model, "", on=traces, **gate)
    with coding.checking():
        GateOptions(model, "", on=traces, **code)
    with serving.checking():
        AbtestOptions(model, "", on=traces, trials=trials, **choosing, **server)
    adapted = list(dict.fromkeys(adapted))
    return SelectorsDesign(
        model,
        traces,
        external,
        template and study.path(template),
        profile and study.path(profile),
        seed,
        arms,
        adapted,
        min(finalists, len(adapted)),
        adapt,
        gate,
        suites,
        code,
        {**choosing, **server, "trials": trials},
    )


def _arms(study: StudyTable, mining: StudyTable, check_mine: Callable[[MineOptions], None]) -> dict[str, Options]:
    """Every arm has the same traffic, split, budget and cache. A variant may differ in which literals it allows."""
    shared = mining.given(budget=int, min_conversations=int, holdout=float, split_by=str, concurrency=int)
    shared |= mining.given(engine=str, block_size=int, capacity=int, cache_outputs=bool)
    with mining.checking():
        check_mine(MineOptions("", tokenizer="", **shared))
        check_number("holdout", shared.get("holdout", 0.2), 0.01, 0.9, "0.2")
    arms: dict[str, tuple[StudyTable, Options]] = {
        name: (study, {"selector": name}) for name in study.choices("selectors", SELECTORS)
    }
    for name, variant in study.section("variants").named_sections(list(arms)).items():
        arms[name] = (
            variant,
            {
                "selector": variant.value("selector", str),
                **variant.given(max_pieces=int, spare_replies=bool),
            },
        )
    if not arms:
        raise study.error("has no selectors. Name some, or leave the key out for all.")
    for section, own in arms.values():
        with section.checking():
            check_mine(MineOptions("", tokenizer="", **shared, **own))
    return {name: shared | own for name, (_, own) in arms.items()}

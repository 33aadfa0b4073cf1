"""`study selectors`: VocabPerf's protocol. Mine with each selector, adapt and gate, then serve the finalists."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from vocabsmith.common.results import Fingerprint, Result, Signature, deserialize, sign
from vocabsmith.engines.options import AbtestOptions
from vocabsmith.engines.result import Estimate
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.code.suites import read_suites
from vocabsmith.model.options import AdaptOptions, GateOptions
from vocabsmith.model.result import INCONCLUSIVE, VERDICTS, GateCheck, Suite, worst
from vocabsmith.studies.runner import PlannedStep, Runner, Step, StudyPlan, fingerprint_of
from vocabsmith.studies.selectors.design import SelectorsDesign
from vocabsmith.traffic.mining.options import MineOptions
from vocabsmith.traffic.mining.result import Saving

_ALWAYS_READ = ("model", "traces", "chat_template")
_ADAPT_KEY = ("recipe", "start", "steps", "batch_size", "window", "learning_rate", "target_share", "holdout", "seed")
_GATE_KEY = ("margin", "windows", "window", "code_tasks", "max_new_tokens", "seed")


def _in_order(options: object, names: Sequence[str]) -> orjson.Fragment:
    return orjson.Fragment(orjson.dumps({name: getattr(options, name) for name in names}))


class Commands(NamedTuple):
    """The public functions. Each step is one call, so its folder is what that command would write."""

    mine: Callable[[MineOptions], object]
    adapt: Callable[[AdaptOptions], object]
    gate: Callable[[GateOptions], object]
    abtest: Callable[[AbtestOptions], object]
    check_abtest: Callable[[AbtestOptions], None]


@dataclass(frozen=True)
class ServedSummary:
    computed_tokens: int
    saving: float
    mismatches: int
    first_token_change: Estimate


@dataclass(frozen=True)
class Entry:
    name: str
    added_tokens: int
    prompt_saving: Saving
    fresh_saving: Saving
    time_saving: Saving
    saving_with_cached_outputs: Saving | None
    verdict: str | None  # Of all its gates. None if it was not adapted.
    checks: tuple[GateCheck, ...]
    suites: tuple[Suite, ...]
    served: ServedSummary | None


@dataclass(frozen=True, kw_only=True, repr=False)
class SelectorsResult(Result):
    """The leaderboard, by fresh tokens saved. `docs/selectors.md` describes the fields."""

    model: str
    margin: float
    finalists: tuple[str, ...]
    arms: tuple[Entry, ...]


class SelectorsStudy:
    def __init__(
        self, protocol: SelectorsDesign, runner: Runner, commands: Commands, run_code: bool, **shown: bool
    ) -> None:
        """`shown` is `report` and `progress`, which change no figure."""
        self._protocol, self._runner, self._commands = protocol, runner, commands
        self._model = Checkpoint.of(protocol.model)
        suites = []
        if protocol.finalists:
            commands.check_abtest(AbtestOptions(protocol.model, (), on=protocol.traces))
            suites = read_suites(protocol.suites, run_code, None, 0)
        files: dict[str, list[str | None]] = {
            "traces": [protocol.traces],
            "chat_template": [protocol.chat_template],
            "profile": [protocol.profile],
        }
        self._inputs = [
            self._model.fingerprint("model"),
            *(fingerprint_of([one], role) for role, some in files.items() for one in some if one),
            *(fingerprint_of([one], "external") for one in protocol.external),
            *(Fingerprint(one.name, "code", one.sha256) for one in suites),
        ]
        self._common: dict[str, Any] = {"chat_template": protocol.chat_template, **shown}
        self._data: dict[str, Any] = {
            "on": protocol.traces,
            "external": protocol.external,
            "seed": protocol.seed,
            **self._common,
        }

    def _step(self, name: str, roles: Sequence[str], settings: Any, cost: str, run: Callable[[Path], object]) -> Step:
        inputs = [(one.role, one.sha256) for one in self._inputs if one.role in (*_ALWAYS_READ, *roles)]
        return Step(name, [inputs, settings, self._protocol.seed], cost, run, gpu=not name.startswith("patches/"))

    def _mining(self, arm: str) -> Step:
        protocol, own = self._protocol, self._protocol.arms[arm]
        options: dict[str, Any] = {
            "tokenizer": protocol.model,
            "profile": protocol.profile,
            "seed": protocol.seed,
            **own,
            **self._common,
        }
        options |= {"model": protocol.model} if own["selector"] == "agentvocab" else {}
        cost = "mine and replay" + ", with the model's gradients" * ("model" in options)
        return self._step(
            f"patches/{arm}",
            ["profile"],
            own,
            cost,
            lambda out: self._commands.mine(MineOptions(protocol.traces, out, **options)),
        )

    def _adapting(self, arm: str) -> Step:
        protocol, patch = self._protocol, self._mining(arm)
        own = AdaptOptions(protocol.model, "", patch="", on=protocol.traces, **protocol.adapt)
        options = {"patch": self._runner.place(patch), **protocol.adapt, **self._data}
        return self._step(
            f"models/{arm}",
            ["external"],
            [patch.key, _in_order(own, _ADAPT_KEY)],
            f"train on up to {own.steps * own.batch_size * own.window:,} tokens",
            lambda out: self._commands.adapt(AdaptOptions(protocol.model, out, **options)),
        )

    def _gating(self, arm: str) -> Step:
        protocol, adapted = self._protocol, self._adapting(arm)
        own = GateOptions(protocol.model, "", on=protocol.traces, **protocol.gate)
        return self._step(
            f"gates/{arm}",
            ["external"],
            [adapted.key, _in_order(own, _GATE_KEY)],
            f"score up to {4 * own.windows * own.window * (1 + len(protocol.external)):,} tokens",
            lambda out: self._commands.gate(
                GateOptions(protocol.model, self._runner.place(adapted), out, **protocol.gate, **self._data)
            ),
        )

    def _coding(self, arm: str) -> Step:
        protocol, adapted = self._protocol, self._adapting(arm)
        own = {**protocol.code, "margin": protocol.gate.get("margin", GateOptions.margin)}
        options = {"code": protocol.suites, "run_code": True, "seed": protocol.seed, **own, **self._common}
        return self._step(
            f"code/{arm}",
            ["code"],
            [adapted.key, own],
            f"two models answer {own.get('code_tasks', 'all the')} tasks of each suite",
            lambda out: self._commands.gate(GateOptions(protocol.model, self._runner.place(adapted), out, **options)),
        )

    def _serving(self, arms: Sequence[str]) -> Step:
        protocol, adapted = self._protocol, list(map(self._adapting, arms))
        options = {"on": protocol.traces, **protocol.abtest, **self._common}
        sent = protocol.abtest.get("requests", AbtestOptions.requests) * 2 * protocol.abtest["trials"] * (1 + len(arms))
        return self._step(
            "abtest",
            [],
            [[one.key for one in adapted], protocol.abtest | {"timeout": None}],
            f"send up to {sent:,} requests to llama.cpp",
            lambda out: self._commands.abtest(
                AbtestOptions(protocol.model, list(map(self._runner.place, adapted)), out, **options)
            ),
        )

    def _first_steps(self) -> list[Step]:
        later = (step(arm) for step in (self._adapting, self._gating) for arm in self._protocol.adapted)
        return [*map(self._mining, self._protocol.arms), *later]

    def _last_steps(self, finalists: Sequence[str]) -> list[Step]:
        return [
            *(self._coding(arm) for arm in finalists if self._protocol.suites),
            *[self._serving(finalists)] * bool(finalists),
        ]

    def _finalists(self, results: Mapping[str, Any]) -> list[str]:
        """Those that pass come first, and those that fail last. Among equals, the greater saving."""

        def rank(arm: str) -> tuple[int, float]:
            verdict = VERDICTS.index(results[f"gates/{arm}"]["verdict"])
            return verdict, -results[f"patches/{arm}"]["arms"][1]["fresh_saving"]["share"]

        return sorted(self._protocol.adapted, key=rank)[: self._protocol.finalists]

    def _signature(self) -> Signature:
        places = ("model", "traces", "external", "chat_template", "profile", "suites")
        return sign({key: one for key, one in vars(self._protocol).items() if key not in places}, self._inputs)

    def plan(self) -> StudyPlan:
        first = self._first_steps()
        steps = list(map(self._runner.planned, first))
        if all(one.finished for one in steps):
            steps += map(
                self._runner.planned,
                self._last_steps(self._finalists({one.name: self._runner.stored(one) for one in first})),
            )
        else:  # The gates have yet to choose the finalists.
            later = self._last_steps(self._protocol.adapted[: self._protocol.finalists])
            names = [f"code/finalist {number}" for number in range(1, len(later))] + ["abtest"]
            steps += (PlannedStep(name, one.cost, False) for name, one in zip(names, later, strict=False))
        return StudyPlan(
            kind="study_plan", warnings=(), signature=self._signature(), study="selectors", steps=tuple(steps)
        )

    def run(self) -> SelectorsResult:
        runner, adapted = self._runner, self._protocol.adapted
        runner.finish(list(map(self._mining, self._protocol.arms)))
        runner.finish(list(map(self._adapting, adapted)))
        runner.finish(list(map(self._gating, adapted)))
        results = {step.name: runner.stored(step) for step in self._first_steps()}
        finalists = self._finalists(results)
        results |= {step.name: self._runner.result(step) for step in self._last_steps(finalists)}
        entries = [_entry(arm, results, finalists) for arm in self._protocol.arms]
        return SelectorsResult(
            kind="study_selectors",
            warnings=tuple(_warnings(results)),
            signature=self._signature(),
            model=self._model.name,
            margin=self._protocol.gate.get("margin", GateOptions.margin),
            finalists=tuple(finalists),
            arms=tuple(sorted(entries, key=lambda one: -one.fresh_saving.share)),
        )


def _entry(arm: str, results: Mapping[str, Any], finalists: list[str]) -> Entry:
    mined = results[f"patches/{arm}"]
    gates = [results[name] for name in (f"gates/{arm}", f"code/{arm}") if name in results]
    served = results["abtest"]["arms"][1 + finalists.index(arm)] if arm in finalists else None
    verdicts = [one["verdict"] for one in gates]
    if gates and arm not in finalists and any(name.startswith("code/") for name in results):
        verdicts.append(INCONCLUSIVE)  # The finalists faced a gate that this one did not.
    fields = {
        **mined["arms"][1],
        "name": arm,
        "added_tokens": len(mined["literals"]),
        "verdict": worst(verdicts) if gates else None,
        "checks": [check for one in gates for check in one["checks"]],
        "suites": [suite for one in gates for suite in one["suites"]],
        "served": served and {**served, **served["cold"], "computed_tokens": served["computed_tokens"]},
    }
    return deserialize(Entry, fields)


def _warnings(results: Mapping[str, Any]) -> Iterator[str]:
    steps: dict[str, list[str]] = {}
    for name, result in results.items():
        for warning in result["warnings"]:
            steps.setdefault(warning, []).append(name)
    for warning, names in steps.items():
        yield f"{names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: {warning}"

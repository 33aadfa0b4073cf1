"""`abtest`: send the same requests to each model, and set the engine's own counts beside our prediction."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vocabsmith.common.printable import count_of
from vocabsmith.common.results import Fingerprint, Signature, sign
from vocabsmith.engines.advice import advise
from vocabsmith.engines.chat_figures import ChatRecord
from vocabsmith.engines.client import ServerError
from vocabsmith.engines.deployment import Deployment
from vocabsmith.engines.engine import Engine, ServerSetup
from vocabsmith.engines.options import AbtestOptions
from vocabsmith.engines.registry import serving_commands
from vocabsmith.engines.requests import ModelPrompts, Requests, choose_requests
from vocabsmith.engines.result import AbtestResult, Estimate, Pass, ServedArm, TrafficSaving
from vocabsmith.engines.servers import Servers
from vocabsmith.engines.trials import PassRun, TrialRun, run_trials
from vocabsmith.metrics.intervals import positive_mean_interval
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.gating.result import GateResult
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.mining.savings import saving_of
from vocabsmith.traffic.workload.caches import BLOCK_POOL, CacheSettings, PrefixCache

_UNLIKE_AMOUNTS = 0.05  # If two models' written tokens differ by more, their throughputs are not compared.
_ATYPICAL = 0.05  # The requests that were sent are not typical if their saving is this far from that on all.


def run_abtest(
    trace: Trace,
    models: Sequence[Checkpoint],
    servers: Servers,
    options: AbtestOptions,
    *,
    gates: Sequence[Sequence[GateResult]],
) -> tuple[AbtestResult, ServerError | None]:
    """Measure the models, of which the first is the base. `gates` has those of each.

    If a server fails after a whole trial, return the result of those that finished, and the error.
    """
    engine = servers.engine
    # Opening a patch refuses a tokenizer that was not made from the base's.
    new_ids = [set(), *(set(Patch.open(models[0].tokenizer, model.tokenizer).ids) for model in models[1:])]
    longest_prompt = servers.longest_prompt(models, options.context)
    requests = choose_requests(trace, models, engine, options, longest_prompt=longest_prompt)
    template = os.fsdecode(options.chat_template) if options.chat and options.chat_template else None
    setup = ServerSetup(context=longest_prompt + 1, in_flight=max(len(requests.lanes), 1), chat_template=template)
    trials, failure = run_trials(servers, models, requests, setup, trials=options.trials)

    served = []
    for index, model in enumerate(models):
        runs = [trial[index] for trial in trials]
        chat = ChatRecord(runs, model, requests.renderer, engine, new_ids=new_ids[index]) if options.chat else None
        served.append(_ServedModel(model.name, engine, requests.by_model[index], runs, chat))
    base, *adapted = served
    arms = (_arm(base, base=None), *(_arm(model, base=base) for model in adapted))

    warnings = [*trace.warnings(), *requests.warnings, *_arm_warnings(arms, engine)]
    if failure is not None:
        warnings.insert(0, f"Only {len(trials)} of {options.trials} trials finished: {failure}")
    inputs = [servers.fingerprint(model) for model in models]
    inputs.append(Fingerprint(trace.name, "traces", trace.sha256))
    inputs += [Fingerprint(gate.adapted, "gate", _digest(gate)) for of_model in gates for gate in of_model]
    result = AbtestResult(
        kind="abtest",
        warnings=tuple(warnings),
        signature=_sign(engine, requests, options, inputs),
        engine=engine.name,
        requests=len(requests.texts),
        conversations=requests.conversations,
        held_out=requests.held_out,
        order=requests.order,
        longest_prompt=longest_prompt,
        available=requests.available,
        too_long=requests.too_long,
        trials=len(trials),
        complete=failure is None,
        arms=arms,
        chat=options.chat,
        concurrency=setup.in_flight,
        reply_tokens=requests.reply_tokens,
    )
    return _with_advice(result, models, gates, options), failure


def _with_advice(
    result: AbtestResult, models: Sequence[Checkpoint], gates: Sequence[Sequence[GateResult]], options: AbtestOptions
) -> AbtestResult:
    """Give each arm its gates, the commands that serve it, and unless it is the base, whether to ship it."""
    arms = []
    for measured, model, its_gates in zip(result.arms, models, gates, strict=True):
        commands = serving_commands(Deployment.of(model, models[0], options.chat_template))
        arm = replace(measured, gates=tuple(its_gates), commands=commands)
        if model is not models[0]:
            arm = replace(arm, advice=advise(result, arm))
        arms.append(arm)
    return replace(result, arms=tuple(arms))


def _digest(gate: GateResult) -> str:
    return hashlib.sha256(gate.to_json().encode()).hexdigest()


def _sign(engine: Engine, requests: Requests, options: AbtestOptions, inputs: Sequence[Fingerprint]) -> Signature:
    settings = {
        "engine": engine.name,
        "room": requests.longest_prompt,
        "trials": options.trials,
        "chat_template": requests.template_digest,
        "requests": options.requests,
        "turns": options.turns,
        "order": options.order,
    }
    if options.chat:
        settings |= {"order": "chat", "concurrency": len(requests.lanes), "reply_tokens": requests.reply_tokens}
    return sign(settings, inputs)


@dataclass(frozen=True)
class _ServedModel:
    """What one model was sent, and what its server answered in each trial."""

    name: str
    engine: Engine
    prompts: ModelPrompts
    runs: list[TrialRun]
    chat: ChatRecord | None

    def passes(self, *, warm: bool) -> list[PassRun]:
        """Return the warm or the cold pass of each trial."""
        return [run.warm if warm else run.cold for run in self.runs]

    def computed_tokens(self) -> int:
        """Return the engine's own count for the first cold pass."""
        return sum(reply.computed for reply in self.runs[0].cold.replies)

    def predicted_on_all(self) -> int:
        """Return the fresh tokens of a cold pass over all the requests that were available, with no reply cached."""
        cache = self.engine.unlimited_cache(self.runs[0].block_size)
        return int(cache.serve(self.prompts.available.without_outputs()).fresh.sum())

    def fresh_on_an_ordinary_server(self) -> Array:
        """Return each available request's fresh tokens, where every prompt and every logged reply stays cached."""
        cache = PrefixCache(BLOCK_POOL, CacheSettings(self.engine.name, self.runs[0].block_size))
        return cache.serve(self.prompts.available).fresh


def _arm(served: _ServedModel, *, base: _ServedModel | None) -> ServedArm:
    """Sum up one model's trials, and compare them with the base's, unless it is the base."""
    first = served.runs[0]
    saving = saving_on_all = traffic = None
    if base is not None:
        saving = 1 - served.computed_tokens() / base.computed_tokens()
        traffic = _traffic_saving(served, base)
        saving_on_all = traffic.saving.share if served.chat else 1 - served.predicted_on_all() / base.predicted_on_all()
    return ServedArm(
        name=served.name,
        prompt_tokens=sum(reply.cached + reply.computed for reply in first.cold.replies),
        computed_tokens=served.computed_tokens(),
        predicted_tokens=sum(first.cold.predicted),
        mismatches=_mismatches([*served.passes(warm=False), *served.passes(warm=True)]),
        saving=saving,
        predicted_saving_on_all=saving_on_all,
        block_size=first.block_size,
        tokenizer=served.chat.agreement() if served.chat else first.agreement,
        cold=_pass(served, base, warm=False),
        warm=_pass(served, base, warm=True),
        chat=served.chat.figures(base.chat if base else None) if served.chat else None,
        traffic=traffic,
    )


def _traffic_saving(served: _ServedModel, base: _ServedModel) -> TrafficSaving:
    before, after = base.fresh_on_an_ordinary_server(), served.fresh_on_an_ordinary_server()
    tree = base.prompts.available
    return TrafficSaving(
        base_tokens=int(before.sum()),
        tokens=int(after.sum()),
        saving=saving_of(before, after, conversations=tree.conversations, seed=0),
        replies_known=tree.stored != tree.prompts,
    )


def _pass(served: _ServedModel, base: _ServedModel | None, *, warm: bool) -> Pass:
    """Sum up one model's warm or cold pass over the trials.

    A trial is the unit of the intervals, since the requests of one share whatever else the machine was doing.
    """
    trials = served.passes(warm=warm)
    first_token_change = throughput_change = None
    if base is not None:
        base_trials = base.passes(warm=warm)
        first_token_change = _change(_first_token_seconds(trials) / _first_token_seconds(base_trials))
        written_by_base = _written_tokens(base_trials)
        if abs(_written_tokens(trials) - written_by_base) <= _UNLIKE_AMOUNTS * written_by_base:
            throughput_change = _change(_requests_per_second(trials) / _requests_per_second(base_trials))
    return Pass(
        computed_tokens=tuple(tuple(reply.computed for reply in trial.replies) for trial in trials),
        predicted_tokens=tuple(trials[0].predicted),
        seconds=tuple(tuple(round(reply.seconds, 6) for reply in trial.replies) for trial in trials),
        first_token_ms=_estimate(1000 * _first_token_seconds(trials)),
        requests_per_second=_estimate(_requests_per_second(trials)),
        first_token_change=first_token_change,
        throughput_change=throughput_change,
        predicted_by_trial=tuple(tuple(trial.predicted) for trial in trials) if served.chat else (),
    )


def _first_token_seconds(trials: Sequence[PassRun]) -> Array:
    """Return each trial's mean time to a request's first token."""
    return np.array([np.mean([reply.seconds for reply in trial.replies]) for trial in trials])


def _requests_per_second(trials: Sequence[PassRun]) -> Array:
    return np.array([len(trial.replies) / trial.seconds for trial in trials])


def _written_tokens(trials: Sequence[PassRun]) -> int:
    """Return the length of all the chat replies."""
    return sum(len(exchange.answer.written_ids) for trial in trials for exchange in trial.exchanges)


def _estimate(by_trial: Array) -> Estimate:
    return Estimate(float(by_trial.mean()), positive_mean_interval(by_trial))


def _change(ratios: Array) -> Estimate:
    """Return the mean of each trial's ratio to the base, less 1. Its interval cannot reach -100%."""
    ratio = _estimate(ratios)
    interval = (ratio.interval[0] - 1, ratio.interval[1] - 1) if ratio.interval else None
    return Estimate(ratio.value - 1, interval)


def _mismatches(passes: Sequence[PassRun]) -> int:
    """Count the requests whose count was not the predicted one in some pass."""
    computed = np.array([[reply.computed for reply in served.replies] for served in passes])
    predicted = np.array([served.predicted for served in passes])
    return int((computed != predicted).any(axis=0).sum())


def _arm_warnings(arms: Sequence[ServedArm], engine: Engine) -> Iterator[str]:
    """Warn of counts that we did not predict, of requests that are not typical, and of a tokenizer that disagrees."""
    for arm in arms:
        if arm.mismatches:
            yield (
                f"{arm.name}: the engine's count is not the predicted one for {count_of(arm.mismatches, 'request')}. "
                f"{engine.mismatch_cause}, or it has other traffic."
            )
        on_sent, on_all = arm.saving, arm.predicted_saving_on_all
        if on_sent is not None and on_all is not None and abs(on_sent - on_all) > _ATYPICAL:
            yield (
                f"{arm.name} saves {on_sent:.1%} on the requests that were sent, which are not typical: on all of "
                f"them we predict {on_all:.1%}."
            )
        if arm.tokenizer and arm.tokenizer.differing:
            ids = arm.tokenizer
            differing = f"other ids to {ids.differing:,} of {count_of(ids.checked, 'prompt')}"
            if arm.chat:
                yield (
                    f"{arm.name}: the engine's own template and tokenizer give {differing}: {ids.engine_tokens:,} "
                    f"tokens to our {ids.our_tokens:,}. Its counts were predicted from its ids, and the saving on all "
                    "traffic from ours."
                )
            else:
                yield (
                    f"{arm.name}: the engine's own tokenizer gives {differing}. These figures hold only if you send "
                    "token ids too."
                )
        if arm.chat and arm.chat.shortened:
            yield (
                f"{arm.name}: the engine could not parse what the model wrote for "
                f"{count_of(arm.chat.shortened, 'request')}, and was asked again for less. If the limit cut a tool "
                "call, give more --reply-tokens."
            )

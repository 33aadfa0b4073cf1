"""`abtest`: send the same requests to each model, and set the engine's own counts beside our prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vocabsmith.common.printable import count_of
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.engines.client import Reply, ServerError
from vocabsmith.engines.engine import Engine
from vocabsmith.engines.options import AbtestOptions
from vocabsmith.engines.requests import ModelPrompts, choose_requests
from vocabsmith.engines.result import AbtestResult, Estimate, Pass, ServedArm
from vocabsmith.engines.servers import Servers
from vocabsmith.engines.trials import TrialRun, run_trials
from vocabsmith.metrics.intervals import mean_interval
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.workload.caches import CacheSettings, PrefixCache
from vocabsmith.traffic.workload.tree import Tree

_ATYPICAL = 0.05  # The requests that were sent are not typical if their saving is this far from that on all.


def run_abtest(
    trace: Trace, models: Sequence[Checkpoint], servers: Servers, options: AbtestOptions
) -> tuple[AbtestResult, ServerError | None]:
    """Measure the models, of which the first is the base.

    If a server fails after a whole trial, return the result of those that finished, and the error.
    """
    engine = servers.engine
    for model in models[1:]:
        Patch.open(models[0].tokenizer, model.tokenizer)  # It refuses a tokenizer that was not made from the base's.
    longest_prompt = servers.longest_prompt(models, options.context)
    requests = choose_requests(trace, models, engine, options, longest_prompt=longest_prompt)
    trials, failure = run_trials(servers, models, requests, trials=options.trials)

    base, *adapted = [
        _ServedModel(model.name, engine, requests.by_model[index], runs=[trial[index] for trial in trials])
        for index, model in enumerate(models)
    ]
    arms = (_arm(base, base=None), *(_arm(served, base=base) for served in adapted))

    warnings = [*trace.warnings(), *requests.warnings, *_arm_warnings(arms, engine)]
    if failure is not None:
        warnings.insert(0, f"Only {len(trials)} of {options.trials} trials finished: {failure}")
    settings = {
        "engine": engine.name,
        "room": longest_prompt,
        "trials": options.trials,
        "chat_template": requests.template_digest,
        "requests": options.requests,
        "turns": options.turns,
        "order": options.order,
    }
    inputs = [servers.fingerprint(model) for model in models]
    inputs.append(Fingerprint(trace.name, "traces", trace.sha256))
    result = AbtestResult(
        kind="abtest",
        warnings=tuple(warnings),
        signature=sign(settings, inputs),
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
    )
    return result, failure


@dataclass(frozen=True)
class _ServedModel:
    """What one model was sent, and what its server answered in each trial."""

    name: str
    engine: Engine
    prompts: ModelPrompts
    runs: list[TrialRun]

    def replies(self, *, warm: bool) -> list[list[Reply]]:
        """Return the replies of the warm or of the cold pass, by trial and then by request."""
        return [run.warm if warm else run.cold for run in self.runs]

    def computed_tokens(self) -> int:
        """Return the engine's own count for the first cold pass."""
        return sum(reply.computed for reply in self.runs[0].cold)

    def predict(self, tree: Tree, *, warm: bool) -> list[int]:
        """Return each request's fresh tokens by the simulation of `replay`, with the server's own block size."""
        rule = self.engine.cache_rule
        block_size = self.runs[0].block_size if rule.has_blocks else 1
        cache = PrefixCache(rule, CacheSettings(self.engine.name, block_size, warm=warm))
        return list(cache.serve(tree).fresh.tolist())

    def predicted_on_all(self) -> int:
        """Return the fresh tokens of a cold pass over all the requests that were available."""
        return sum(self.predict(self.prompts.available, warm=False))


def _arm(served: _ServedModel, *, base: _ServedModel | None) -> ServedArm:
    """Sum up one model's trials, and compare them with the base's, unless it is the base."""
    cold = _pass(served, base, warm=False)
    warm = _pass(served, base, warm=True)
    saving = saving_on_all = None
    if base is not None:
        saving = 1 - served.computed_tokens() / base.computed_tokens()
        saving_on_all = 1 - served.predicted_on_all() / base.predicted_on_all()
    return ServedArm(
        name=served.name,
        prompt_tokens=sum(len(ids) for ids in served.prompts.ids),
        computed_tokens=served.computed_tokens(),
        predicted_tokens=sum(cold.predicted_tokens),
        mismatches=int((_mispredicted(cold) | _mispredicted(warm)).sum()),
        saving=saving,
        predicted_saving_on_all=saving_on_all,
        block_size=served.runs[0].block_size,
        tokenizer=served.runs[0].agreement,
        cold=cold,
        warm=warm,
    )


def _pass(served: _ServedModel, base: _ServedModel | None, *, warm: bool) -> Pass:
    """Sum up one model's warm or cold pass over the trials.

    A trial is the unit of the intervals, since the requests of one share whatever else the machine was doing.
    """
    trials = served.replies(warm=warm)
    seconds = _mean_seconds(trials)
    first_token_change = throughput_change = None
    if base is not None:
        base_seconds = _mean_seconds(base.replies(warm=warm))
        first_token_change = _estimate(seconds / base_seconds - 1)
        throughput_change = _estimate(base_seconds / seconds - 1)
    return Pass(
        computed_tokens=tuple(tuple(reply.computed for reply in replies) for replies in trials),
        predicted_tokens=tuple(served.predict(served.prompts.sent, warm=warm)),
        seconds=tuple(tuple(round(reply.seconds, 6) for reply in replies) for replies in trials),
        first_token_ms=_estimate(1000 * seconds),
        requests_per_second=_estimate(1 / seconds),
        first_token_change=first_token_change,
        throughput_change=throughput_change,
    )


def _mean_seconds(trials: Sequence[Sequence[Reply]]) -> Array:
    """Return each trial's mean time for a request."""
    return np.array([np.mean([reply.seconds for reply in replies]) for replies in trials])


def _estimate(by_trial: Array) -> Estimate:
    return Estimate(float(by_trial.mean()), mean_interval(by_trial))


def _mispredicted(measured: Pass) -> Array:
    """Return, for each request, whether its count was not the predicted one in some trial."""
    differs: Array = np.any(np.array(measured.computed_tokens) != measured.predicted_tokens, axis=0)
    return differs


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
            yield (
                f"{arm.name}: the engine's own tokenizer gives other ids to {arm.tokenizer.differing:,} of "
                f"{count_of(arm.tokenizer.checked, 'prompt')}. These figures hold only if you send token ids too."
            )

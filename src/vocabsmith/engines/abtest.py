"""`abtest`: send the same requests to each model, and set the engine's own counts beside our prediction."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from vocabsmith.common import progress
from vocabsmith.common.errors import check_whole
from vocabsmith.common.options import PathLike
from vocabsmith.common.printable import count_of
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.engines.client import CLIENTS, Client, Reply, ServerError
from vocabsmith.engines.requests import Choosing, Requests, choose_requests
from vocabsmith.engines.result import AbtestResult, Agreement, Estimate, Pass, ServedArm
from vocabsmith.engines.servers import Serving, new_salt, probe_block
from vocabsmith.metrics.intervals import mean_interval
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.native import Array
from vocabsmith.tokenizer.patch_record import Patch
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.workload.caches import CacheSettings

_WARM_UP_TOKENS = 64
_UNLIKE = 0.05


class TrialRun(NamedTuple):
    """One model's part of one trial."""

    passes: list[list[Reply]]  # Cold, then warm.
    block_size: int
    agreement: Agreement | None


def run_abtest(
    models: Sequence[Checkpoint],
    trace: Trace,
    template: PathLike | None,
    serving: Serving,
    choosing: Choosing,
    trials: int,
) -> tuple[AbtestResult, ServerError | None]:
    """The first model is the base. If a server fails after a whole trial, return those that finished, and the error."""
    check_whole("--trials", trials, 1)
    for model in models[1:]:
        Patch.open(models[0].tokenizer, model.tokenizer)
    room = serving.room(models)
    requests = choose_requests(trace, models, template, choosing, room)
    finished: list[list[TrialRun]] = []
    failure = None
    total = trials * len(models) * 2 * len(requests.texts)
    with serving.openers(models) as openers, progress.task("Serving", total, "requests") as advance:
        try:
            for trial in range(trials):
                runs = {}
                for at in range(len(models))[:: -1 if trial % 2 else 1]:  # So that a drift in speed favours neither.
                    with openers[at](room + 1) as client:
                        runs[at] = _run(client, requests, at, room, advance, first=not trial)
                finished.append([runs[at] for at in range(len(models))])
        except ServerError as error:
            if not finished:
                raise
            failure = error
    arms = tuple(_arm(model.name, at, finished, requests, serving.engine) for at, model in enumerate(models))
    inputs = [
        Fingerprint(one.name, "tokenizer", one.tokenizer.sha256) if serving.urls else one.fingerprint("model")
        for one in models
    ]
    settings = {"engine": serving.engine, "room": room, "trials": trials, "chat_template": requests.template}
    stopped = [f"Only {len(finished)} of {trials} trials finished: {failure}"] * bool(failure)
    result = AbtestResult(
        kind="abtest",
        warnings=(*stopped, *trace.warnings(), *requests.warnings, *_warnings(arms, serving.engine)),
        signature=sign({**settings, **asdict(choosing)}, [*inputs, Fingerprint(trace.name, "traces", trace.sha256)]),
        engine=serving.engine,
        requests=len(requests.texts),
        conversations=requests.conversations,
        held_out=requests.held_out,
        order=requests.order,
        longest_prompt=room,
        available=len(requests.everything[0].prompts),
        too_long=requests.too_long,
        trials=len(finished),
        complete=failure is None,
        arms=arms,
    )
    return result, failure


def _run(
    client: Client, requests: Requests, model: int, room: int, advance: progress.Advance, *, first: bool
) -> TrialRun:
    prompts, salt = requests.ids[model], new_salt()
    # No request starts with this token. So these prompts load the weights, and empty a slot, without warming the cache.
    other = min(set(range(len(prompts) + 1)) - {int(ids[0]) for ids in prompts})
    block_size = probe_block(client, other, room)
    client.send([other] * min(_WARM_UP_TOKENS, room), new_salt())
    passes: list[list[Reply]] = [[], []]
    for replies in passes:
        for ids, tenant in zip(prompts, requests.tenants, strict=True):
            replies.append(client.send(ids.tolist(), hashlib.sha256(repr((salt, tenant)).encode()).hexdigest()[:32]))
            if hit := passes[0][0].cached:
                raise ServerError(
                    f"{client.name}: found {hit:,} tokens of the first request in its cache, so the start is not cold. "
                    f"{client.cold_advice}."
                )
            advance(1)
    return TrialRun(passes, block_size, _agreement(client, requests.texts, prompts) if first else None)


def _agreement(client: Client, texts: Sequence[str], ours: Sequence[Array]) -> Agreement | None:
    theirs = []
    for text in texts:
        if (ids := client.tokenize(text)) is None:
            return None
        theirs.append(ids)
    differing = sum(one.tolist() != other for one, other in zip(ours, theirs, strict=True))
    return Agreement(len(texts), differing, sum(map(len, ours)), sum(map(len, theirs)))


def _arm(name: str, model: int, trials: Sequence[Sequence[TrialRun]], requests: Requests, engine: str) -> ServedArm:
    opening = trials[0][model]
    passes = []
    for warm in (False, True):
        cache = CacheSettings(engine, opening.block_size, warm=warm)
        predicted = requests.predicted(model, cache, salted=CLIENTS[engine].takes_salt)
        mine, base = ([trial[at].passes[warm] for trial in trials] for at in (model, 0))
        passes.append(_pass(mine, base if model else None, predicted))
    computed, base_computed = (sum(reply.computed for reply in trials[0][at].passes[0]) for at in (model, 0))
    for_all, base_for_all = (
        requests.predicted_for_all(at, CacheSettings(engine, trials[0][at].block_size)) for at in (model, 0)
    )
    return ServedArm(
        name=name,
        prompt_tokens=sum(map(len, requests.ids[model])),
        computed_tokens=computed,
        predicted_tokens=sum(passes[0].predicted_tokens),
        mismatches=int(np.any([np.array(one.computed_tokens) != one.predicted_tokens for one in passes], (0, 1)).sum()),
        saving=1 - computed / base_computed if model else None,
        predicted_saving_on_all=1 - for_all / base_for_all if model else None,
        block_size=opening.block_size,
        tokenizer=opening.agreement,
        cold=passes[0],
        warm=passes[1],
    )


def _pass(trials: Sequence[list[Reply]], base: Sequence[list[Reply]] | None, predicted: list[int]) -> Pass:
    """A trial is the unit of the intervals, since the requests of one share whatever else the machine was doing."""

    def means(some: Sequence[list[Reply]]) -> Array:
        return np.array([np.mean([reply.seconds for reply in replies]) for replies in some])

    def estimate(values: Array) -> Estimate:
        return Estimate(float(values.mean()), mean_interval(values))

    seconds = means(trials)
    return Pass(
        computed_tokens=tuple(tuple(reply.computed for reply in replies) for replies in trials),
        predicted_tokens=tuple(predicted),
        seconds=tuple(tuple(round(reply.seconds, 6) for reply in replies) for replies in trials),
        first_token_ms=estimate(1000 * seconds),
        requests_per_second=estimate(1 / seconds),
        first_token_change=estimate(seconds / means(base) - 1) if base else None,
        throughput_change=estimate(means(base) / seconds - 1) if base else None,
    )


def _warnings(arms: Sequence[ServedArm], engine: str) -> Iterator[str]:
    for arm in arms:
        if arm.mismatches:
            cause = (
                "It has other slots or a cache in host memory"
                if engine == "llama.cpp"
                else "Its cache may be too small"
            )
            yield (
                f"{arm.name}: the engine's count is not the predicted one for {count_of(arm.mismatches, 'request')}. "
                f"{cause}, or it has other traffic."
            )
        if arm.saving is not None and abs(arm.saving - (overall := arm.predicted_saving_on_all or 0)) > _UNLIKE:
            yield (
                f"{arm.name} saves {arm.saving:.1%} on the requests that were sent, which are not typical: on all of "
                f"them we predict {overall:.1%}."
            )
        if arm.tokenizer and arm.tokenizer.differing:
            yield (
                f"{arm.name}: the engine's own tokenizer gives other ids to {arm.tokenizer.differing:,} of "
                f"{count_of(arm.tokenizer.checked, 'prompt')}. These figures hold only if you send token ids too."
            )

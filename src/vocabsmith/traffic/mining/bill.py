"""The whole cost of some traffic, prefill and decoding together, and each saving as a share of it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vocabsmith.common.printable import count_of
from vocabsmith.native import Array
from vocabsmith.traffic.diagnosis.find import Diagnosis, Effect
from vocabsmith.traffic.logs.model import Request
from vocabsmith.traffic.mining.compare import ArmOutcome
from vocabsmith.traffic.mining.result import MILLISECONDS, PRICE, Bill, Decoding
from vocabsmith.traffic.mining.savings import saving_of
from vocabsmith.traffic.workload.caches import CacheOutcome
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.options import Prices
from vocabsmith.traffic.workload.simulator import Simulator

_MILLION = 1e6

# Another tokenizer may count a reply at up to so much more than ours does. Beyond that, the log lacks some of its text.
_OTHER_TOKENIZER_FACTOR = 1.25
_OTHER_TOKENIZER_TOKENS = 8


def count_outputs(requests: Sequence[Request], reply_lengths: Sequence[int | None]) -> tuple[Array, Decoding]:
    """Return how many tokens the model wrote for each request, and their total with where the counts come from.

    A count is the reply's length. It is the log's own if the reply is missing, or is much shorter, as it is when the
    model's reasoning was hidden.
    """
    counts = []
    counted_by_log = uncounted = 0
    for request, length in zip(requests, reply_lengths, strict=True):
        logged = request.usage.output_tokens if request.usage else None
        if logged is not None and (length is None or _is_more_than_the_reply(logged, length)):
            counts.append(logged)
            counted_by_log += 1
        elif length is not None:
            counts.append(length)
        else:
            counts.append(0)
            uncounted += 1
    decoding = Decoding(
        tokens=sum(counts),
        known_replies=sum(length is not None for length in reply_lengths),
        counted_by_log=counted_by_log,
        uncounted=uncounted,
    )
    return np.array(counts, float), decoding


def _is_more_than_the_reply(logged: int, length: int) -> bool:
    return logged > _OTHER_TOKENIZER_FACTOR * length + _OTHER_TOKENIZER_TOKENS


@dataclass(frozen=True, kw_only=True)
class _Tariff:
    """One way to cost requests: by time, or by price."""

    unit: str
    prompts: Callable[[Array, Array], Array]  # Of each request, from its cached and its fresh tokens.
    outputs: Array  # Of each request.


def _tariffs(profile: Profile, prices: Prices | None, outputs: Array) -> Iterator[_Tariff]:
    if prices is not None:
        yield _Tariff(
            unit=PRICE, prompts=functools.partial(_prompt_prices, prices), outputs=outputs * prices.output / _MILLION
        )
    if profile.decode_ms is not None:
        decode_ms = np.maximum(outputs - 1, 0) * profile.decode_ms
        yield _Tariff(unit=MILLISECONDS, prompts=profile.milliseconds, outputs=decode_ms)


def _prompt_prices(prices: Prices, cached: Array, fresh: Array) -> Array:
    return (cached * prices.cached_input + fresh * prices.input) / _MILLION


def make_bills(
    outcomes: Sequence[ArmOutcome],
    outputs: Array,
    recomputed: Sequence[Diagnosis],
    simulator: Simulator,
    *,
    seed: int,
) -> tuple[Bill, ...]:
    """Return an ordinary server's bill by price and by time, as far as those are known, and then the named cache's.

    `outcomes` are the base's and then each patch's, and `outputs` is the tokens written for each request.
    """
    tariffs = list(_tariffs(simulator.profile, simulator.prices, outputs))
    ordinary = [outcome.ordinary for outcome in outcomes]
    remedies = [diagnosis.ordinary for diagnosis in recomputed]
    bills = [_bill(tariff, ordinary, remedies, cache_outputs=True, seed=seed) for tariff in tariffs]
    if outcomes[0].named is not outcomes[0].ordinary:
        named = [outcome.named for outcome in outcomes]
        remedies = [diagnosis.named for diagnosis in recomputed]
        bills += [_bill(tariff, named, remedies, cache_outputs=False, seed=seed) for tariff in tariffs]
    return tuple(bills)


def _bill(
    tariff: _Tariff, served: Sequence[CacheOutcome], remedies: Sequence[Effect], *, cache_outputs: bool, seed: int
) -> Bill:
    base = served[0]
    base_prompts, *patch_prompts = (tariff.prompts(outcome.cached, outcome.fresh) for outcome in served)
    prompts, outputs = float(base_prompts.sum()), float(tariff.outputs.sum())
    total = prompts + outputs
    base_costs = base_prompts + tariff.outputs
    patch_savings = tuple(
        saving_of(base_costs, costs + tariff.outputs, conversations=base.tree.conversations, seed=seed)
        for costs in patch_prompts
    )
    return Bill(
        unit=tariff.unit,
        cache_outputs=cache_outputs,
        prompts=prompts,
        outputs=outputs,
        total=total,
        patch_savings=patch_savings,
        recomputed_shares=tuple(_saved(tariff, remedy) / total if total else 0.0 for remedy in remedies),
    )


def _saved(tariff: _Tariff, remedy: Effect) -> float:
    """Return what a remedy takes off the bill. One that lengthens prompts may add to it, since cached tokens cost."""
    before, after = (float(tariff.prompts(outcome.cached, outcome.fresh).sum()) for outcome in remedy)
    return before - after


def bill_warnings(bills: Sequence[Bill], decoding: Decoding) -> Iterator[str]:
    if bills and decoding.uncounted:
        yield (
            f"The log has neither a reply nor an output count for {count_of(decoding.uncounted, 'request')}. The bill "
            "lacks their output, so each saving is a smaller share of the real one."
        )

"""`profile`: time an engine's prefill over fresh and cached lengths, and fit the cost that `replay` uses."""

import itertools
import statistics
from collections import defaultdict

import numpy as np

from vocabsmith.common import progress
from vocabsmith.common.results import sign
from vocabsmith.engines.client import Client
from vocabsmith.engines.engine import ServerSetup
from vocabsmith.engines.options import ProfileOptions
from vocabsmith.engines.probing import new_salt, probe_block_size
from vocabsmith.engines.result import ProfileResult, TimingPoint
from vocabsmith.engines.servers import Servers
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.native import Array
from vocabsmith.traffic.workload.cost import Profile

_CACHED_SHARES = (0, 1 / 8, 1 / 3, 3 / 4)  # Of the longest prompt.
_FRESH_SHARES = (1 / 128, 1 / 32, 1 / 8)
_MOST_DECODED = 64
_POOR_FIT = 0.15

# Of the request, token and attention terms: every choice that has one which grows with the tokens.
_TERM_CHOICES = ([1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2])


def run_profile(model: Checkpoint, servers: Servers, options: ProfileOptions) -> ProfileResult:
    """Time a model's server on random prompts, and fit the three terms of a `Profile` to the median times."""
    engine = servers.engine
    longest_prompt = servers.longest_prompt([model], options.context)
    prompts = _RandomPrompts(model, longest_prompt, seed=options.seed)
    with servers.openers([model], ServerSetup(context=longest_prompt + 1)) as (opener,), opener() as client:
        block_size = probe_block_size(client, engine, token=prompts.first_token, longest_prompt=longest_prompt)
        times = _time_requests(client, prompts, block_size=block_size, trials=options.trials)
        decode_ms = _time_decoding(client, prompts, trials=options.trials)

    lengths = sorted(times)
    cached, fresh = np.array(lengths, float).T
    measured = np.array([statistics.median(times[key]) for key in lengths])
    cost = Profile(f"{model.name} on {engine.name}", *fit(cached, fresh, measured))
    fitted = cost.milliseconds(cached, fresh)
    error = float(np.sqrt(np.mean((fitted / measured - 1) ** 2)))
    points = tuple(
        TimingPoint(
            cached=int(cached[row]), fresh=int(fresh[row]), ms=float(measured[row]), fitted_ms=float(fitted[row])
        )
        for row in range(len(lengths))
    )

    warnings = []
    if error > _POOR_FIT:
        warnings.append(f"The fit is {error:.0%} off on average. Run it again on a quiet machine, with more --trials.")
    settings = {"engine": engine.name, "room": longest_prompt, "trials": options.trials, "seed": options.seed}
    return ProfileResult(
        kind="profile",
        warnings=tuple(warnings),
        signature=sign(settings, [servers.fingerprint(model)]),
        name=cost.name,
        engine=engine.name,
        request_ms=cost.request_ms,
        token_ms=cost.token_ms,
        attention_ms=cost.attention_ms,
        error=error,
        points=points,
        block_size=block_size,
        decode_ms=decode_ms,
    )


class _RandomPrompts:
    """Makes prompts of ordinary tokens: the start of one long prefix, and then a tail that no cache has."""

    def __init__(self, model: Checkpoint, longest: int, *, seed: int) -> None:
        self.longest = longest
        self._random = np.random.default_rng(seed)
        ordinary = set(model.tokenizer.backend.get_vocab().values()) - set(model.tokenizer.special_ids)
        self._tokens = self._random.permutation(sorted(ordinary))
        self.first_token = int(self._tokens[0])
        self._prefix = [self.first_token, *self._draw(longest)]
        self._tail_openings = itertools.cycle(self._tokens[1:].tolist())  # No two tails start alike.

    def make(self, *, cached: int, fresh: int) -> list[int]:
        """Return `cached` tokens of the prefix, one token that opens a new tail, and `fresh` random tokens."""
        return [*self._prefix[:cached], next(self._tail_openings), *self._draw(fresh)]

    def _draw(self, count: int) -> list[int]:
        return list(self._random.choice(self._tokens, count).tolist())


def _time_requests(
    client: Client, prompts: _RandomPrompts, *, block_size: int, trials: int
) -> dict[tuple[int, int], list[float]]:
    """Return the milliseconds of each request, by the server's own counts of its cached and computed tokens."""
    times = defaultdict(list)
    with progress.task("Timing", len(_CACHED_SHARES) * len(_FRESH_SHARES) * trials, "requests") as advance:
        salt = new_salt()
        for cached_share in _CACHED_SHARES:
            cached = int(cached_share * prompts.longest) // block_size * block_size
            client.send(prompts.make(cached=cached, fresh=0), salt)  # This puts the prefix in the cache.
            for _ in range(trials):
                for fresh_share in _FRESH_SHARES:
                    reply = client.send(prompts.make(cached=cached, fresh=int(fresh_share * prompts.longest)), salt)
                    times[reply.cached, reply.computed].append(1000 * reply.seconds)
                    advance(1)
    return times


def _time_decoding(client: Client, prompts: _RandomPrompts, *, trials: int) -> float | None:
    """Return the milliseconds of an output token: how much longer a cached prompt takes with many than with one."""
    tokens = min(_MOST_DECODED, prompts.longest // 4)
    prompt, salt = prompts.make(cached=prompts.longest // 3, fresh=0), new_salt()
    client.send(prompt, salt)
    extra_seconds = []
    for _ in range(trials):
        with_one, with_many = (client.seconds_to_write(prompt, salt, tokens=count) for count in (1, tokens))
        if with_one is None or with_many is None or tokens < 2:
            return None
        extra_seconds.append(with_many - with_one)
    return max(1000 * statistics.median(extra_seconds) / (tokens - 1), 0)


def fit(cached: Array, fresh: Array, milliseconds: Array) -> tuple[float, float, float]:
    """Return `request_ms`, `token_ms` and `attention_ms`, by least squares on the relative error.

    No term may be below 0. So each choice of terms is fitted with the others at 0, and the best positive fit wins.
    """
    ones = np.ones(len(fresh))
    # Each row is divided by its time, so a perfect fit gives 1 for each.
    terms = np.stack([ones, fresh, fresh * (cached + fresh / 2)], 1) / milliseconds[:, None]
    fits = []
    for used in _TERM_CHOICES:
        weights = np.zeros(3)
        weights[used] = np.linalg.lstsq(terms[:, used], ones)[0]
        if (weights[used] > 0).all():
            squared_error = float(((terms @ weights - 1) ** 2).sum())
            fits.append((squared_error, weights.tolist()))
    _, (request_ms, token_ms, attention_ms) = min(fits)
    return request_ms, token_ms, attention_ms

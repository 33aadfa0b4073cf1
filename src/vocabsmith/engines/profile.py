"""`profile`: time an engine's prefill over fresh and cached lengths, and fit the cost that `replay` uses."""

import itertools
import statistics
from collections import defaultdict

import numpy as np

from vocabsmith.common import progress
from vocabsmith.common.errors import check_seed, check_whole
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.engines.result import ProfileResult, TimingPoint
from vocabsmith.engines.servers import Serving, new_salt, probe_block
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.native import Array
from vocabsmith.traffic.workload.cost import Profile

_CACHED = (0, 1 / 8, 1 / 3, 3 / 4)  # As shares of the context.
_FRESH = (1 / 128, 1 / 32, 1 / 8)
_POOR_FIT = 0.15


def run_profile(model: Checkpoint, serving: Serving, trials: int, seed: int) -> ProfileResult:
    check_whole("--trials", trials, 1)
    check_seed(seed)
    room, random = serving.room([model]), np.random.default_rng(seed)
    tokenizer = model.tokenizer
    usable = random.permutation(sorted(set(tokenizer.backend.get_vocab().values()) - set(tokenizer.special_ids)))
    openings = itertools.cycle(usable[1:].tolist())  # No two tails start alike, so none is found in the cache.
    prefix = [int(usable[0]), *random.choice(usable, room).tolist()]
    times = defaultdict(list)
    total = len(_CACHED) * len(_FRESH) * trials
    with (
        serving.openers([model]) as (opener,),
        opener(room + 1) as client,
        progress.task("Timing", total, "requests") as advance,
    ):
        block, salt = probe_block(client, int(usable[0]), room), new_salt()
        for share in _CACHED:
            cached = int(share * room) // block * block
            client.send([*prefix[:cached], next(openings)], salt)
            for _, part in itertools.product(range(trials), _FRESH):
                tail = [next(openings), *random.choice(usable, int(part * room)).tolist()]
                reply = client.send(prefix[:cached] + tail, salt)
                times[reply.cached, reply.computed].append(1000 * reply.seconds)
                advance(1)
    cached_counts, fresh_counts = np.array(sorted(times), float).T
    measured = np.array([statistics.median(times[key]) for key in sorted(times)])
    cost = Profile(f"{model.name} on {serving.engine}", *fit(cached_counts, fresh_counts, measured))
    fitted = cost.milliseconds(cached_counts, fresh_counts)
    error = float(np.sqrt(np.mean((fitted / measured - 1) ** 2)))
    poor = f"The fit is {error:.0%} off on average. Run it again on a quiet machine, with more --trials."
    used = Fingerprint(model.name, "tokenizer", tokenizer.sha256) if serving.urls else model.fingerprint("model")
    return ProfileResult(
        kind="profile",
        warnings=(poor,) * (error > _POOR_FIT),
        signature=sign({"engine": serving.engine, "room": room, "trials": trials, "seed": seed}, [used]),
        engine=serving.engine,
        error=error,
        points=tuple(
            TimingPoint(*key, ms, fit)
            for key, ms, fit in zip(sorted(times), measured.tolist(), fitted.tolist(), strict=True)
        ),
        **vars(cost),
    )


def fit(cached: Array, fresh: Array, milliseconds: Array) -> tuple[float, float, float]:
    """Least squares on the relative error, with no term below 0, and at least one that grows with the tokens."""
    terms = np.stack([np.ones(len(fresh)), fresh, fresh * (cached + fresh / 2)], 1) / milliseconds[:, None]
    fits = []
    for used in ([1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2]):
        weights = np.zeros(3)
        weights[used] = np.linalg.lstsq(terms[:, used], np.ones(len(fresh)))[0]
        if (weights[used] > 0).all():
            fits.append((float(((terms @ weights - 1) ** 2).sum()), weights.tolist()))
    request, token, attention = min(fits)[1]
    return request, token, attention

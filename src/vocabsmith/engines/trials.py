"""Send an A/B test's requests to the servers. A trial is a cold pass and then a warm pass, for every model."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from vocabsmith.common import progress
from vocabsmith.engines.client import Client, Reply, ServerError
from vocabsmith.engines.engine import Engine
from vocabsmith.engines.probing import new_salt, probe_block_size
from vocabsmith.engines.requests import Requests
from vocabsmith.engines.result import Agreement
from vocabsmith.engines.servers import Opener, Servers
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.native import Array

_WARM_UP_TOKENS = 64
_PASSES = 2


class TrialRun(NamedTuple):
    """One model's part of one trial."""

    cold: list[Reply]
    warm: list[Reply]
    block_size: int
    agreement: Agreement | None  # It is checked in the first trial only.


def run_trials(
    servers: Servers, models: Sequence[Checkpoint], requests: Requests, *, trials: int
) -> tuple[list[list[TrialRun]], ServerError | None]:
    """Return the finished runs, by trial and then by model, and the error if a server failed after the first trial."""
    finished: list[list[TrialRun]] = []
    total = trials * len(models) * _PASSES * len(requests.texts)
    with (
        servers.openers(models, longest_prompt=requests.longest_prompt) as openers,
        progress.task("Serving", total, "requests") as advance,
    ):
        sender = _Sender(servers.engine, requests, advance)
        for trial in range(trials):
            try:
                finished.append(sender.run_trial(trial, openers))
            except ServerError as failure:
                if not finished:
                    raise
                return finished, failure
    return finished, None


class _Sender:
    """Sends the requests, and counts each on the progress bar."""

    def __init__(self, engine: Engine, requests: Requests, advance: progress.Advance) -> None:
        self._engine = engine
        self._requests = requests
        self._advance = advance

    def run_trial(self, trial: int, openers: Sequence[Opener]) -> list[TrialRun]:
        """Return each model's run. Every other trial takes them in reverse, so that a drift in speed favours none."""
        order = list(range(len(openers)))
        if trial % 2 == 1:
            order.reverse()
        runs = {}
        for model in order:
            with openers[model]() as client:
                runs[model] = self._run_model(client, self._requests.by_model[model].ids, check_tokenizer=trial == 0)
        return [runs[model] for model in sorted(runs)]

    def _run_model(self, client: Client, prompts: Sequence[Array], *, check_tokenizer: bool) -> TrialRun:
        """Probe one server and warm it up, and send it the prompts twice."""
        longest_prompt = self._requests.longest_prompt
        # Prompts of this token load the weights, and empty a slot, without warming the cache.
        token = _unused_first_token(prompts)
        block_size = probe_block_size(client, self._engine, token=token, longest_prompt=longest_prompt)
        client.send([token] * min(_WARM_UP_TOKENS, longest_prompt), new_salt())

        salt = new_salt()
        cold = self._send_all(client, prompts, salt, must_start_cold=True)
        warm = self._send_all(client, prompts, salt, must_start_cold=False)
        agreement = _tokenizer_agreement(client, self._requests.texts, prompts) if check_tokenizer else None
        return TrialRun(cold=cold, warm=warm, block_size=block_size, agreement=agreement)

    def _send_all(self, client: Client, prompts: Sequence[Array], salt: str, *, must_start_cold: bool) -> list[Reply]:
        """Make one pass over the prompts."""
        replies: list[Reply] = []
        for ids, tenant in zip(prompts, self._requests.tenants, strict=True):
            reply = client.send(ids.tolist(), _salt_of_tenant(salt, tenant))
            if must_start_cold and not replies and reply.cached:
                raise ServerError(
                    f"{client.name}: found {reply.cached:,} tokens of the first request in its cache, so the start is "
                    f"not cold. {self._engine.not_cold_advice}."
                )
            replies.append(reply)
            self._advance(1)
        return replies


def _unused_first_token(prompts: Sequence[Array]) -> int:
    """Return the lowest id with which no prompt starts."""
    first_tokens = {int(ids[0]) for ids in prompts}
    return min(set(range(len(prompts) + 1)) - first_tokens)


def _salt_of_tenant(salt: str, tenant: str | None) -> str:
    """Return a salt that differs by run and by tenant, and does not show the tenant's name."""
    return hashlib.sha256(repr((salt, tenant)).encode()).hexdigest()[:32]


def _tokenizer_agreement(client: Client, texts: Sequence[str | None], prompts: Sequence[Array]) -> Agreement | None:
    """Have the server tokenize each text, and compare its ids with ours. Return None if it cannot, or there is none."""
    checked = differing = our_tokens = engine_tokens = 0
    for text, our_ids in zip(texts, prompts, strict=True):
        if text is None:
            continue
        engine_ids = client.tokenize(text)
        if engine_ids is None:
            return None
        checked += 1
        our_tokens += len(our_ids)
        engine_tokens += len(engine_ids)
        if engine_ids != our_ids.tolist():
            differing += 1
    if not checked:
        return None
    return Agreement(checked=checked, differing=differing, our_tokens=our_tokens, engine_tokens=engine_tokens)

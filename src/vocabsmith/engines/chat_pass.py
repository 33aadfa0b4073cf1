"""Hold an A/B test's conversations with one server, several at once, and predict what it computes."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from vocabsmith.common import progress
from vocabsmith.engines.chat_client import ChatAnswer, ChatCall, ChatClient
from vocabsmith.engines.chat_script import ChatTurn, body_of
from vocabsmith.engines.engine import Engine
from vocabsmith.engines.probing import salt_of_tenant
from vocabsmith.traffic.logs.model import Request
from vocabsmith.traffic.workload.tree import TreeBuilder


class ChatExchange(NamedTuple):
    """One request as it was sent, and the server's answer."""

    turn: ChatTurn
    request: Request
    lane: int
    answer: ChatAnswer


class ChatPass:
    """One pass over the conversations, with a thread for each lane.

    Two requests that came at once would race for the prefix that they share, and we could not tell which had paid for
    it. So a request is sent only once the one before it is admitted. Their replies are still written side by side.
    """

    def __init__(self, client: ChatClient, *, salt: str, reply_tokens: int, advance: progress.Advance) -> None:
        self._client = client
        self._salt = salt
        self._reply_tokens = reply_tokens
        self._advance = advance
        self._door = threading.Lock()  # It is held from the sending of a request until that is admitted.
        self._admitted: list[int] = []  # The turns' numbers.
        self._exchanges: dict[int, ChatExchange] = {}
        self._given_up = threading.Event()

    def run(self, lanes: Sequence[Sequence[ChatTurn]]) -> tuple[list[ChatExchange], float]:
        """Return the exchanges in the order in which the server took them in, and the seconds that all of it took."""
        started = time.perf_counter()
        with ThreadPoolExecutor(len(lanes)) as pool:
            try:
                list(pool.map(self._run_lane, range(len(lanes)), lanes))
            finally:
                self._given_up.set()
        return [self._exchanges[number] for number in self._admitted], time.perf_counter() - started

    def _run_lane(self, lane: int, turns: Sequence[ChatTurn]) -> None:
        answers: dict[int, ChatAnswer] = {}
        try:
            for turn in turns:
                request = turn.request(answers)
                body = body_of(request, reply_tokens=self._reply_tokens)
                with ExitStack() as at_the_door:
                    at_the_door.enter_context(self._door)
                    if self._given_up.is_set():
                        return
                    self._admitted.append(turn.number)
                    self._advance(1)
                    salt = salt_of_tenant(self._salt, request.tenant)
                    answers[turn.number] = self._client.chat(ChatCall(body, salt, lane, admitted=at_the_door.close))
                self._exchanges[turn.number] = ChatExchange(turn, request, lane, answers[turn.number])
        except BaseException:
            self._given_up.set()
            raise


def predict_fresh(
    exchanges: Sequence[ChatExchange],
    engine: Engine,
    *,
    block_size: int,
    prompts: Sequence[Sequence[int]] | None = None,
) -> list[int]:
    """Return each exchange's fresh tokens by the simulation of `replay`, from an empty cache. It reads no count.

    A request leaves its prompt in the cache, and all but the last of the ids that were written. `prompts` are other ids
    for the prompts than the server's own.
    """
    if prompts is None:
        prompts = [exchange.answer.prompt_ids for exchange in exchanges]
    sharing: dict[int, list[int]] = {}  # By cache: the indices of its exchanges.
    for index, exchange in enumerate(exchanges):
        sharing.setdefault(exchange.lane if engine.has_slots else 0, []).append(index)

    fresh = np.zeros(len(exchanges), np.int64)
    for indices in sharing.values():
        builder = TreeBuilder()
        prompt_ends, stored_ends = [], []
        for index in indices:
            exchange = exchanges[index]
            tenant = exchange.request.tenant if engine.takes_salt else None
            prompt_ends.append(builder.extend(0, np.array(prompts[index]), tenant))
            stored_ends.append(builder.extend(prompt_ends[-1], np.array(exchange.answer.written_ids[:-1]), tenant))
        fresh[indices] = engine.unlimited_cache(block_size).serve(builder.finish(prompt_ends, stored_ends)).fresh
    return list(fresh.tolist())

"""The requests of an A/B test: the same texts for every model, each as that model's ids."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vocabsmith.common.errors import VocabsmithError, check_choice, check_whole
from vocabsmith.common.options import PathLike
from vocabsmith.common.printable import count_of
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.seen import Seen, unrecorded
from vocabsmith.native import Array
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.mining.compare import CacheOutcome
from vocabsmith.traffic.workload.caches import CacheSettings
from vocabsmith.traffic.workload.encoded import Encoded, encode_all
from vocabsmith.traffic.workload.prompts import ROOT, Prompts, Sent
from vocabsmith.traffic.workload.setting import ChatTokenizer
from vocabsmith.traffic.workload.tree import Tree, TreeBuilder


@dataclass(frozen=True)
class Choosing:
    requests: int = 128
    turns: int | None = None
    order: str = "time"

    def __post_init__(self) -> None:
        check_whole("--requests", self.requests, 1)
        if self.turns is not None:
            check_whole("--turns", self.turns, 1)
        check_choice("--order", self.order, ("time", "conversation"))


@dataclass(frozen=True)
class Requests:
    texts: list[str]
    tenants: list[str | None]
    ids: list[list[Array]]  # By model, then by request.
    conversations: int
    held_out: bool
    order: str
    too_long: int
    everything: list[Tree]  # By model: all the requests that these were chosen from.
    template: str
    warnings: list[str]

    def predicted_for_all(self, model: int, engine: CacheSettings) -> int:
        return int(CacheOutcome.of(self.everything[model], engine).fresh.sum())

    def predicted(self, model: int, engine: CacheSettings, *, salted: bool) -> list[int]:
        """Each request's fresh tokens, by the same simulation as `replay`."""
        builder = TreeBuilder()
        ends = [
            builder.extend(0, ids, tenant if salted else None)
            for ids, tenant in zip(self.ids[model], self.tenants, strict=True)
        ]
        return list(CacheOutcome.of(builder.finish(ends, ends), engine).fresh.tolist())


def choose_requests(
    trace: Trace, models: Sequence[Checkpoint], template: PathLike | None, choosing: Choosing, room: int
) -> Requests:
    """Take the first that fit whole. A prompt that was cut would no longer start as the one before it does."""
    if trace.hashes_only:
        raise VocabsmithError(f"{trace.name}: has hashes and no text, so there is nothing to send. It suits `replay`.")
    seen = Seen.of(models)
    conversations = seen.unused(trace.conversations)
    chat = ChatTokenizer(models[0].tokenizer, template, trace)
    prompts = chat.prompts(conversations, [model.tokenizer for model in models[1:]])
    segments = [encode_all(prompts.segments, model.tokenizer) for model in models]
    waiting = prompts.requests
    if choosing.order == "conversation":
        rank = {number: at for at, number in enumerate(dict.fromkeys(one.conversation for one in waiting))}
        waiting = sorted(waiting, key=lambda one: rank[one.conversation])
    chosen, taken, too_long = list[tuple[Sent, list[int]]](), Counter[int](), 0
    for request in waiting:
        path = _segments(prompts, request.node)
        if max(sum(len(ids[at]) for at in path) for ids in segments) > room:
            too_long += 1
        elif len(chosen) < choosing.requests and taken[request.conversation] != choosing.turns:
            chosen.append((request, path))
            taken[request.conversation] += 1
    if not chosen:
        raise VocabsmithError(f"{trace.name}: no request fits in {room:,} tokens. Give a longer --context or model.")
    used = sum(seen.was_used(conversations[number].digest) for number in taken)
    warnings = [f"{count_of(used, 'conversation')} of these made the patch, so its saving is not held out."] * bool(
        used
    )
    warnings += unrecorded(models[0], models[1:])
    if seen.readings:
        warnings += seen.reading_warnings(trace.files, trace.conversations)
    held_out = not warnings
    if len(chosen) < choosing.requests and too_long:
        warnings.append(
            f"Only {count_of(len(chosen), 'request')} fit in {room:,} tokens. Give a longer --context for more."
        )
    return Requests(
        texts=["".join(prompts.segments[at] for at in path) for _, path in chosen],
        tenants=[request.tenant for request, _ in chosen],
        ids=[[np.concatenate([ids[at] for at in path]) for _, path in chosen] for ids in segments],
        conversations=len(taken),
        held_out=held_out,
        order="one conversation after another" if choosing.order == "conversation" else prompts.order,
        too_long=too_long,
        everything=[Encoded(replace(prompts, requests=waiting), ids).tree() for ids in segments],
        template=chat.digest,
        warnings=warnings,
    )


def _segments(prompts: Prompts, node: int) -> list[int]:
    path = []
    while node != ROOT:
        path.append(prompts.segment_of[node])
        node = prompts.parents[node]
    return path[::-1]

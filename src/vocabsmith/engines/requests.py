"""The requests of an A/B test: the same texts for every model, each as that model's ids."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import count_of
from vocabsmith.engines.engine import Engine
from vocabsmith.engines.options import AbtestOptions
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.seen import Seen, missing_record_warnings
from vocabsmith.native import Array
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.encoded import Encoded
from vocabsmith.traffic.workload.prompts import Prompts, SentRequest
from vocabsmith.traffic.workload.tree import Tree, TreeBuilder


class ModelPrompts(NamedTuple):
    """The requests in one model's tokens."""

    ids: list[Array]  # Of each request that is sent.
    sent: Tree  # The same, as the engine's cache sees them.
    available: Tree  # All the requests that these were chosen from.


@dataclass(frozen=True, kw_only=True)
class Requests:
    """The requests that are sent, in order, and how they were chosen."""

    texts: list[str | None]  # None for a prompt that the log has as token ids which no text encodes to.
    tenants: list[str | None]
    by_model: list[ModelPrompts]
    conversations: int
    held_out: bool
    order: str  # In words, such as "by time".
    longest_prompt: int  # That was allowed.
    available: int  # How many there were to choose from,
    too_long: int  # and how many of those are longer than that for some model.
    template_digest: str
    warnings: list[str]


def choose_requests(
    trace: Trace, models: Sequence[Checkpoint], engine: Engine, options: AbtestOptions, *, longest_prompt: int
) -> Requests:
    """Render the conversations that the models have not seen, and take the first requests that fit every model."""
    if trace.hashes_only:
        raise VocabsmithError(f"{trace.name}: has hashes and no text, so there is nothing to send. It suits `replay`.")
    seen = Seen.of(models)
    conversations = seen.unused(trace.conversations)
    chat = ChatTokenizer(models[0].tokenizer, options.chat_template, trace, preparation=engine.preparation)
    prompts = chat.prompts(conversations, patches=[model.tokenizer for model in models[1:]])
    if options.order == "conversation":
        prompts = _by_conversation(prompts)
    encodings = [Encoded.of(prompts, model.tokenizer) for model in models]

    # A prompt that was cut would no longer start as the one before it does, so a long one is passed over whole.
    fitting = [request for request in prompts.requests if _most_tokens(request, encodings) <= longest_prompt]
    if not fitting:
        raise VocabsmithError(
            f"{trace.name}: no request fits in {longest_prompt:,} tokens. Give a longer --context or model."
        )
    too_long = len(prompts.requests) - len(fitting)
    chosen = _first_requests(fitting, count=options.requests, per_conversation=options.turns)
    chosen_conversations = [conversations[index] for index in {request.conversation for request in chosen}]

    warnings = _held_out_warnings(trace, chosen_conversations, models, seen)
    held_out = not warnings
    if len(chosen) < options.requests and too_long:
        warnings.append(
            f"Only {count_of(len(chosen), 'request')} fit in {longest_prompt:,} tokens. "
            "Give a longer --context for more."
        )
    logged_models = {request.source.model for request in prompts.requests} - {None}
    if len(logged_models) > 1:
        warnings.append(
            f"The traffic names {len(logged_models):,} models. Here one server takes the requests of them all, so they "
            "share a cache, which in `replay` they do not."
        )
    return Requests(
        texts=[_text(request, prompts) for request in chosen],
        tenants=[request.tenant for request in chosen],
        by_model=[_model_prompts(chosen, encoded, tenants_apart=engine.takes_salt) for encoded in encodings],
        conversations=len(chosen_conversations),
        held_out=held_out,
        order=prompts.order,
        longest_prompt=longest_prompt,
        available=len(prompts.requests),
        too_long=too_long,
        template_digest=chat.digest,
        warnings=warnings,
    )


def _by_conversation(prompts: Prompts) -> Prompts:
    """Reorder the requests so that each conversation ends before the next one starts."""
    grouped: dict[int, list[SentRequest]] = {}
    for request in prompts.requests:
        grouped.setdefault(request.conversation, []).append(request)
    requests = [request for group in grouped.values() for request in group]
    return replace(prompts, requests=requests, order="one conversation after another")


def _most_tokens(request: SentRequest, encodings: Sequence[Encoded]) -> int:
    """Return a prompt's length under the tokenizer that makes it longest."""
    segments = encodings[0].prompts.segments_up_to(request.node)
    return max(sum(encoded.ids.lengths[segment] for segment in segments) for encoded in encodings)


def _first_requests(requests: Sequence[SentRequest], *, count: int, per_conversation: int | None) -> list[SentRequest]:
    """Return the first `count` requests, passing over those of a conversation that has had its share."""
    chosen: list[SentRequest] = []
    taken = Counter[int]()
    for request in requests:
        if len(chosen) == count:
            break
        if per_conversation is None or taken[request.conversation] < per_conversation:
            chosen.append(request)
            taken[request.conversation] += 1
    return chosen


def _text(request: SentRequest, prompts: Prompts) -> str | None:
    segments = prompts.segments_up_to(request.node)
    if any(prompts.segments.fixed_ids(segment) is not None for segment in segments):
        return None
    return "".join(prompts.segments[segment] for segment in segments)


def _model_prompts(chosen: Sequence[SentRequest], encoded: Encoded, *, tenants_apart: bool) -> ModelPrompts:
    """Put the chosen requests into one model's tokens. Only an engine that takes a salt can keep tenants apart."""
    builder = TreeBuilder()
    all_ids, ends = [], []
    for request in chosen:
        ids = np.concatenate([encoded.ids[segment] for segment in encoded.prompts.segments_up_to(request.node)])
        all_ids.append(ids)
        ends.append(builder.extend(0, ids, request.tenant if tenants_apart else None))
    on_one_server = replace(encoded.tree(), models=())
    return ModelPrompts(ids=all_ids, sent=builder.finish(ends, ends), available=on_one_server)


def _held_out_warnings(
    trace: Trace, conversations: Sequence[Conversation], models: Sequence[Checkpoint], seen: Seen
) -> list[str]:
    """Return every reason to doubt that these conversations are held out from the models."""
    warnings = []
    if used := sum(seen.was_used(conversation.digest) for conversation in conversations):
        warnings.append(f"{count_of(used, 'conversation')} of these made the patch, so its saving is not held out.")
    warnings.extend(missing_record_warnings(models[0], models[1:]))
    if seen.readings:  # `trace.files` hashes each file, which is spared if there is nothing to compare with.
        warnings.extend(seen.reading_warnings(trace.files, trace.conversations))
    return warnings

"""The options that say how traffic is served, which `replay` and `mine` share."""

from dataclasses import dataclass
from typing import Annotated

from vocabsmith.common.option_kinds import OneOf, Switch, Text, Whole
from vocabsmith.common.options import Option, PathLike, Seed
from vocabsmith.tokenizer.options import ChatTemplate
from vocabsmith.traffic.logs.options import TraceOptions

STICKY, ROUND_ROBIN = ROUTINGS = ("sticky", "round-robin")


@dataclass(frozen=True, kw_only=True)
class WorkloadOptions(TraceOptions):
    """The engine, its cache, what prefill costs, and the order of the requests."""

    engine: Annotated[str, Option(Text("NAME"), "Whose prefix cache to follow, such as sglang or llama.cpp.")] = "vllm"
    block_size: Annotated[
        int | None, Option(Whole(1, 1 << 20), "Tokens in a block or page. Default: the engine's own, 16 for vllm.")
    ] = None
    capacity: Annotated[
        int | None, Option(Whole(0, 1 << 48), "Tokens that the cache holds, such as 500k. Default: it never evicts.")
    ] = None
    warm: Annotated[bool, Option(Switch(), "Count a second pass over the same requests.")] = False
    cache_outputs: Annotated[
        bool, Option(Switch(), "The cache keeps what the model wrote too. Default: prompts only.")
    ] = False
    profile: Annotated[
        PathLike | None,
        Option(Text("FILE"), "What prefill costs. Default: published figures for a small model on an L4."),
    ] = None
    chat_template: ChatTemplate = None
    fallbacks: Annotated[
        bool, Option(Switch(), "Leave out the tools, calls and roles that the template drops, as the engine does.")
    ] = True
    context: Annotated[
        int | None, Option(Whole(1), "The most tokens that the server takes in a request. Default: the model's own.")
    ] = None
    replicas: Annotated[int, Option(Whole(1, 1 << 16), "Servers of each model, each with a cache of its own.")] = 1
    routing: Annotated[
        str, Option(OneOf(ROUTINGS), "How requests are dealt to replicas. Sticky keeps a conversation on one.")
    ] = STICKY
    concurrency: Annotated[int, Option(Whole(1), "Conversations that take turns, where the trace has no times.")] = 1
    seed: Seed = 0

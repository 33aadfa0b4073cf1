"""The options that say how traffic is served, which `replay` and `mine` share."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Annotated, Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.option_kinds import Number, OneOf, Switch, Text, Whole
from vocabsmith.common.options import Option, PathLike, Seed
from vocabsmith.tokenizer.options import ChatTemplate
from vocabsmith.traffic.logs.options import TraceOptions

STICKY, ROUND_ROBIN = ROUTINGS = ("sticky", "round-robin")
LARGEST_BLOCK = 1 << 20


@dataclass(frozen=True)
class Prices:
    """What a million tokens cost, in any one currency."""

    input: float
    cached_input: float
    output: float


class PriceList:
    """The kind of `--prices`: three numbers, or a text with commas between them."""

    metavar = "INPUT,CACHED,OUTPUT"
    _price = Number(0, 10**9, example="2.5")

    def check(self, flag: str, value: Any) -> tuple[float, ...]:
        if isinstance(value, Prices):  # From an earlier result.
            value = astuple(value)
        parts = value.split(",") if isinstance(value, str) else value
        if not isinstance(parts, Sequence) or len(parts) != 3:
            raise VocabsmithError(
                f"{flag} cannot be {value!r}. Give what a million tokens cost as input, as cached input and as output, "
                "such as 2.5,0.25,10."
            )
        prices = Prices(*(float(self._price.check(flag, part)) for part in parts))
        if prices.cached_input > prices.input or prices.input == 0:
            raise VocabsmithError(
                f"{flag} has {prices.input:g} for input and {prices.cached_input:g} for cached input. Give the price "
                "of input first: it must be above 0, and no lower than that of cached input."
            )
        return astuple(prices)


@dataclass(frozen=True, kw_only=True)
class WorkloadOptions(TraceOptions):
    """The engine, its cache, what requests cost, and the order of the requests."""

    engine: Annotated[
        str, Option(Text("NAME"), "Whose rendering and cache to follow, such as vllm@0.35, sglang or llama.cpp.")
    ] = "vllm"
    block_size: Annotated[
        int | None,
        Option(Whole(1, LARGEST_BLOCK), "Tokens in a block or page. Default: the engine's, 16 for a plain vllm."),
    ] = None
    capacity: Annotated[
        int | None, Option(Whole(0, 1 << 48), "Tokens that one cache holds, such as 500k. Default: it never evicts.")
    ] = None
    warm: Annotated[bool, Option(Switch(), "Count a second pass over the same requests.")] = False
    cache_outputs: Annotated[
        bool, Option(Switch(), "The cache keeps what the model wrote too. Default: prompts only.")
    ] = False
    profile: Annotated[
        PathLike | None,
        Option(Text("FILE"), "What a request costs in time. Default: published prefill times of a small model."),
    ] = None
    prices: Annotated[
        str | Sequence[float] | None,
        Option(PriceList(), "What a million tokens cost, such as 2.5,0.25,10. Savings are then shares of the bill."),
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
    concurrency: Annotated[
        int, Option(Whole(1), "Keep so many conversations in flight, whatever their times. 1 keeps the trace's order.")
    ] = 1
    seed: Seed = 0

"""The options of `abtest` and `profile`."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.option_kinds import Data, Number, OneOf, Switch, Text, Whole
from vocabsmith.common.options import Argument, Option, Options, PathLike, Places, ReportFolder, ReportOptions, Seed
from vocabsmith.tokenizer.options import ChatTemplate
from vocabsmith.traffic.logs.options import TraceOptions, Traces

_CONTEXT = Whole(16)
CONCURRENCY = 4
REPLY_TOKENS = 128


@dataclass(frozen=True, kw_only=True)
class ServerOptions(Options):
    """Which engine serves the models, and how long to wait for it."""

    engine: Annotated[
        str, Option(Text("NAME"), "Such as vllm or sglang. Only llama.cpp is started for you, unless you give --url.")
    ] = "llama.cpp"
    timeout: Annotated[float, Option(Number(0.01, 10**6, example="600"), "Seconds to wait for one answer.")] = 600


@dataclass(frozen=True)
class AbtestOptions(ServerOptions, TraceOptions, ReportOptions):
    """The options of `abtest`."""

    model: Annotated[PathLike, Argument(Text("MODEL"))]
    adapted: Annotated[Places, Argument(Text("ADAPTED"), repeated=True)]
    output: ReportFolder = None
    _: KW_ONLY
    on: Annotated[Traces, Option(Data("TRACES"), "The traffic to send.", repeated=True)]
    urls: Annotated[
        Iterable[str],
        Option(Text("URL"), "A running server. Give one for each model, in their order.", flags="--url", repeated=True),
    ] = ()
    requests: Annotated[int, Option(Whole(1), "How many to send: the first that fit.")] = 128
    trials: Annotated[int, Option(Whole(1), "How many times each model serves them.")] = 3
    turns: Annotated[int | None, Option(Whole(1), "The most requests from one conversation. Default: any.")] = None
    order: Annotated[
        str, Option(OneOf(("time", "conversation")), "As they came, or by conversation, as --chat always sends them.")
    ] = "time"
    context: Annotated[
        int | None, Option(_CONTEXT, "Longer requests are passed over. Default: the server's, or 8192.")
    ] = None
    chat_template: ChatTemplate = None
    chat: Annotated[
        bool, Option(Switch(), "Send messages to the chat endpoint, and go on from the replies that it gives.")
    ] = False
    concurrency: Annotated[
        int | None, Option(Whole(1, 64), f"With --chat, conversations at once. Default: {CONCURRENCY}.")
    ] = None
    reply_tokens: Annotated[
        int | None, Option(Whole(1), f"With --chat, the longest reply. Default: {REPLY_TOKENS}.")
    ] = None
    gate: Annotated[
        Places,
        Option(Text("DIR"), "What `gate` wrote of these models. Shipping is never advised without it.", repeated=True),
    ] = ()

    def check_together(self) -> None:
        super().check_together()
        for flag, value in (("--concurrency", self.concurrency), ("--reply-tokens", self.reply_tokens)):
            if value is not None and not self.chat:
                raise VocabsmithError(f"{flag} is for --chat. Give that too.")


@dataclass(frozen=True)
class ProfileOptions(ServerOptions):
    """The options of `profile`."""

    model: Annotated[PathLike, Argument(Text("MODEL"))]
    output: Annotated[
        PathLike | None, Option(Text("FILE"), "The profile to write.", flags="-o --output", required_in_shell=True)
    ] = None
    _: KW_ONLY
    url: Annotated[str | None, Option(Text("URL"), "A running server.")] = None
    context: Annotated[int | None, Option(_CONTEXT, "The longest prompt to time.")] = 4096
    trials: Annotated[int, Option(Whole(1), "Timings of each point.")] = 3
    seed: Seed = 0
    progress: bool = True

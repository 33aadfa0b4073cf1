"""The options of `adapt` and `gate`."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.option_kinds import Data, Number, OneOf, Switch, Text, Whole
from vocabsmith.common.options import Argument, Option, PathLike, Places, ReportFolder, ReportOptions, Seed
from vocabsmith.inputs.options import CorpusLike, CorpusOptions
from vocabsmith.tokenizer.options import ChatTemplate

_TARGET = Option(Data("DATA"), "The traces or text that the patch is for.", repeated=True)
_WINDOW = Option(Whole(8), "Tokens in a window.")


@dataclass(frozen=True, kw_only=True)
class ModelDataOptions(CorpusOptions):
    """What `adapt` and `gate` read beside their target, and how."""

    external: Annotated[
        Places | Mapping[str, CorpusLike], Option(Data("DATA"), "Other traffic or text.", repeated=True)
    ] = ()
    chat_template: ChatTemplate = None
    seed: Seed = 0


@dataclass(frozen=True)
class AdaptOptions(ModelDataOptions, ReportOptions):
    """The options of `adapt`."""

    model: Annotated[PathLike, Argument(Text("MODEL"))]
    output: Annotated[PathLike, Option(Text("DIR"), "The folder to write.", flags="-o --output")]
    _: KW_ONLY
    patch: Annotated[PathLike, Option(Text("DIR"), "What `mine` or `extend` wrote.")]
    on: Annotated[CorpusLike, _TARGET]
    steps: Annotated[int, Option(Whole(0, 10**7), "Training steps.")] = 1000
    recipe: Annotated[str, Option(OneOf(("distill", "next-token")), "What the rows are trained to do.")] = "distill"
    start: Annotated[str, Option(OneOf(("exponential", "mean")), "How a row starts from its pieces.")] = "exponential"
    batch_size: Annotated[int, Option(Whole(1, 1 << 16), "Windows in a step.")] = 6
    window: Annotated[int, _WINDOW] = 64
    learning_rate: Annotated[
        float | None,
        Option(
            Number(0, 100, example="0.05"),
            "A step, as a share of a row's usual size. Default: 0.08, or 0.03 for next-token.",
        ),
    ] = None
    target_share: Annotated[
        float, Option(Number(0, 1, example="0.25"), "The share of the windows that come from --on.")
    ] = 0.25
    holdout: Annotated[
        float,
        Option(Number(0, 0.9, example="0.2"), "The share kept for `gate`, of data that the patch has not split."),
    ] = 0.2
    gguf: Annotated[bool, Option(Switch(), "Also write model.gguf, for llama.cpp.")] = False


@dataclass(frozen=True)
class GateOptions(ModelDataOptions, ReportOptions):
    """The options of `gate`."""

    model: Annotated[PathLike, Argument(Text("MODEL"))]
    adapted: Annotated[PathLike, Argument(Text("ADAPTED"))]
    output: ReportFolder = None
    _: KW_ONLY
    on: Annotated[CorpusLike | None, _TARGET] = None
    margin: Annotated[float, Option(Number(0, 1, example="0.05"), "How much worse the adapted model may be.")] = 0.05
    windows: Annotated[int, Option(Whole(1), "Windows scored in each set, for each measure.")] = 64
    window: Annotated[int, _WINDOW] = 512
    code: Annotated[Places, Option(Text("SUITE"), "humaneval, mbpp, or an evalplus task file.", repeated=True)] = ()
    run_code: Annotated[bool, Option(Switch(), "Allow the models' programs to run on this machine.")] = False
    code_tasks: Annotated[int | None, Option(Whole(1), "A seeded sample of each suite. Default: every task.")] = None
    max_new_tokens: Annotated[int, Option(Whole(1), "The longest answer to a task.")] = 512

    def check_together(self) -> None:
        super().check_together()
        if self.on is None and not self.code:
            raise VocabsmithError("there is nothing to judge on. Give --on the traffic or text that the patch is for.")

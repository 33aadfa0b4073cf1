"""The options of `adapt`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vocabsmith.common.option_kinds import Number, OneOf, Switch, Text, Whole
from vocabsmith.common.options import Argument, Option, PathLike, ReportOptions
from vocabsmith.inputs.options import CorpusLike
from vocabsmith.model.options import TARGET_OPTION, WINDOW_OPTION, ModelDataOptions


@dataclass(frozen=True)
class AdaptOptions(ModelDataOptions, ReportOptions):
    """The options of `adapt`."""

    model: Annotated[PathLike, Argument(Text("MODEL"))]
    output: Annotated[PathLike, Option(Text("DIR"), "The folder to write.", flags="-o --output")]
    _: KW_ONLY
    patch: Annotated[PathLike, Option(Text("DIR"), "What `mine` or `extend` wrote.")]
    on: Annotated[CorpusLike, TARGET_OPTION]
    steps: Annotated[int, Option(Whole(0, 10**7), "Training steps.")] = 1000
    recipe: Annotated[str, Option(OneOf(("distill", "next-token")), "What the rows are trained to do.")] = "distill"
    start: Annotated[str, Option(OneOf(("exponential", "mean")), "How a row starts from its pieces.")] = "exponential"
    batch_size: Annotated[int, Option(Whole(1, 1 << 16), "Windows in a step.")] = 6
    window: Annotated[int, WINDOW_OPTION] = 64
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

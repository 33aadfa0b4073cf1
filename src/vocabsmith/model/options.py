"""The options that `adapt` and `gate` share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from vocabsmith.common.option_kinds import Data, OneOf, Text, Whole
from vocabsmith.common.options import Option, Places, Seed
from vocabsmith.inputs.options import CorpusLike, CorpusOptions
from vocabsmith.tokenizer.options import ChatTemplate

AUTO = "auto"
DTYPES = ("float32", "bfloat16", "float16")

TARGET_OPTION = Option(Data("DATA"), "The traces or text that the patch is for.", repeated=True)
WINDOW_OPTION = Option(Whole(8), "Tokens in a window.")


@dataclass(frozen=True, kw_only=True)
class ModelDataOptions(CorpusOptions):
    """What `adapt` and `gate` read beside their target, and where they run the model."""

    external: Annotated[
        Places | Mapping[str, CorpusLike], Option(Data("DATA"), "Other traffic or text.", repeated=True)
    ] = ()
    chat_template: ChatTemplate = None
    seed: Seed = 0
    device: Annotated[str, Option(Text("NAME"), "Such as cpu or cuda:1. auto takes a GPU if there is one.")] = AUTO
    dtype: Annotated[
        str,
        Option(OneOf((AUTO, *DTYPES)), "The precision. auto is the stored one, where that is fast."),
    ] = AUTO

"""The options that `adapt` and `gate` share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from vocabsmith.common.option_kinds import Data, Whole
from vocabsmith.common.options import Option, Places, Seed
from vocabsmith.inputs.options import CorpusLike, CorpusOptions
from vocabsmith.tokenizer.options import ChatTemplate

TARGET_OPTION = Option(Data("DATA"), "The traces or text that the patch is for.", repeated=True)
WINDOW_OPTION = Option(Whole(8), "Tokens in a window.")


@dataclass(frozen=True, kw_only=True)
class ModelDataOptions(CorpusOptions):
    """What `adapt` and `gate` read beside their target, and how."""

    external: Annotated[
        Places | Mapping[str, CorpusLike], Option(Data("DATA"), "Other traffic or text.", repeated=True)
    ] = ()
    chat_template: ChatTemplate = None
    seed: Seed = 0

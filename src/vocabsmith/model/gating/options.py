"""The options of `gate`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.option_kinds import Number, Switch, Text, Whole
from vocabsmith.common.options import Argument, Option, PathLike, Places, ReportFolder, ReportOptions
from vocabsmith.inputs.options import CorpusLike
from vocabsmith.model.gating.reply_format import check_reply_format
from vocabsmith.model.options import TARGET_OPTION, WINDOW_OPTION, ModelDataOptions

REPLY_OPTIONS = ("conversations", "reply_context", "generations", "reply_tokens", "reply_format")


@dataclass(frozen=True)
class GateOptions(ModelDataOptions, ReportOptions):
    """The options of `gate`."""

    model: Annotated[PathLike, Argument(Text("MODEL"))]
    adapted: Annotated[PathLike, Argument(Text("ADAPTED"))]
    output: ReportFolder = None
    _: KW_ONLY
    on: Annotated[CorpusLike | None, TARGET_OPTION] = None
    margin: Annotated[float, Option(Number(0, 1, example="0.05"), "How much worse the adapted model may be.")] = 0.05
    windows: Annotated[int, Option(Whole(1), "Windows scored in each set, for each measure.")] = 64
    window: Annotated[int, WINDOW_OPTION] = 512
    conversations: Annotated[int, Option(Whole(1), "Conversations of each set whose replies are scored.")] = 16
    reply_context: Annotated[
        int | None, Option(Whole(8), "Tokens read of each of those. Default: as many as the model can.")
    ] = None
    generations: Annotated[int, Option(Whole(0), "How many of those both models also write a reply in.")] = 8
    reply_tokens: Annotated[int, Option(Whole(1), "The longest reply that they write.")] = 256
    reply_format: Annotated[str | None, Option(Text("REGEX"), "A pattern that a well-formed reply holds.")] = None
    code: Annotated[Places, Option(Text("SUITE"), "humaneval, mbpp, or an evalplus task file.", repeated=True)] = ()
    run_code: Annotated[bool, Option(Switch(), "Allow the models' programs to run on this machine.")] = False
    code_tasks: Annotated[int | None, Option(Whole(1), "A seeded sample of each suite. Default: every task.")] = None
    max_new_tokens: Annotated[int, Option(Whole(1), "The longest answer to a task.")] = 512

    def check_together(self) -> None:
        super().check_together()
        if self.on is None and not self.code:
            raise VocabsmithError("there is nothing to judge on. Give --on the traffic or text that the patch is for.")
        if self.reply_format is not None:
            check_reply_format(self.reply_format)
            if not self.generations:
                raise VocabsmithError("--reply-format is tried on written replies. Raise --generations above 0.")

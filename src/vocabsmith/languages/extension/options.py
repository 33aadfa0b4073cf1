"""The options of `extend`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.option_kinds import Data, Switch, Text, Whole
from vocabsmith.common.options import Argument, Option, OutputFolder, ReportOptions, Seed, Threads
from vocabsmith.inputs.options import CorpusLike, CorpusOptions, Texts
from vocabsmith.tokenizer.options import OneTokenizer

_NEW_TOKENS = Whole(1, 1 << 22)


@dataclass(frozen=True)
class ExtendOptions(CorpusOptions, ReportOptions):
    """The options of `extend`."""

    corpus: Annotated[CorpusLike, Argument(Data("CORPUS"), repeated=True)]
    output: OutputFolder = None
    _: KW_ONLY
    tokenizer: OneTokenizer
    add: Annotated[int | None, Option(_NEW_TOKENS, "Add this many tokens.")] = None
    replace: Annotated[
        int | None, Option(_NEW_TOKENS, "Give the ids of this many spare tokens to new ones, and keep the size.")
    ] = None
    repair_marks: Annotated[bool, Option(Switch(), "Also make the pattern keep vowel signs in their words.")] = False
    protect: Annotated[
        Texts, Option(Data("TEXT"), "--replace spares the tokens that this text uses.", repeated=True)
    ] = ()
    evals: Annotated[
        Texts, Option(Data("TEXT"), "A held-out text to measure before and after.", flags="--eval", repeated=True)
    ] = ()
    scripts: Annotated[
        Sequence[str],
        Option(
            Text("NAME|any"), "Learn only in this script. Default: the corpus's own.", flags="--script", repeated=True
        ),
    ] = ()
    drop_scripts: Annotated[
        Sequence[str],
        Option(Text("NAME"), "--replace takes this script's tokens first.", flags="--drop-script", repeated=True),
    ] = ()
    seed: Seed = 0
    threads: Threads = None

    def check_together(self) -> None:
        super().check_together()
        if (self.add is None) == (self.replace is None):
            raise VocabsmithError("give either --add N, to grow the vocabulary, or --replace N, to keep its size.")
        if self.drop_scripts and self.replace is None:
            raise VocabsmithError("--drop-script frees ids, which only --replace needs. Leave it out.")

    @property
    def token_count(self) -> int:
        """How many new tokens are wanted, by `--add` or by `--replace`."""
        return self.add or self.replace or 0

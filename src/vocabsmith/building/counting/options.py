"""The options of `count`, most of which `train` takes too."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.option_kinds import ByteSize, Data, Number, Text
from vocabsmith.common.options import Argument, Option, PathLike, Threads
from vocabsmith.inputs.options import CorpusLike, CorpusOptions
from vocabsmith.tokenizer.options import SchemeOptions

_LEAST_MEMORY = 320_000_000


@dataclass(frozen=True, kw_only=True)
class CountingOptions(SchemeOptions, CorpusOptions):
    """How corpora become one table of counts."""

    weights: Annotated[
        Sequence[float],
        Option(
            Number(1e-9, 1e9, example="0.5 or 3"),
            "Multiply an input's counts. Give one for each CORPUS, in order.",
            flags="--weight",
            repeated=True,
        ),
    ] = ()
    memory_limit: Annotated[
        int | None, Option(ByteSize(), "Drop the rarest pre-tokens to stay under this, such as 4GB.")
    ] = None
    ray: Annotated[str | None, Option(Text("ADDRESS"), "Count on a Ray cluster. `local` starts one.")] = None
    threads: Threads = None

    def check_together(self) -> None:
        super().check_together()
        if self.memory_limit is not None and self.memory_limit < _LEAST_MEMORY:
            raise VocabsmithError(
                f"--memory-limit cannot be {self.memory_limit} bytes. Give {_LEAST_MEMORY // 10**6}MB or more."
            )


@dataclass(frozen=True)
class CountOptions(CountingOptions):
    """The options of `count`."""

    corpus: Annotated[CorpusLike, Argument(Data("CORPUS"), repeated=True)]
    output: Annotated[
        PathLike | None,
        Option(Text("FILE"), "The Parquet file to write.", flags="-o --output", required_in_shell=True),
    ] = None
    _: KW_ONLY
    progress: bool = True

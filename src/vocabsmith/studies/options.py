"""The options of the `study` commands."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from vocabsmith.common import limits
from vocabsmith.common.option_kinds import ByteSize, Data, Number, Switch, Text, Whole
from vocabsmith.common.options import Argument, Option, OutputFolder, PathLike, ReportOptions, Seed, Threads
from vocabsmith.inputs.options import CorpusLike, CorpusOptions, Texts
from vocabsmith.tokenizer.options import Normalize

_SHARE = Number(0, 1, example="0.5", open_below=True, open_above=True)


@dataclass(frozen=True)
class MixingOptions(CorpusOptions, ReportOptions):
    """What `study pair` and `study mixture` share."""

    corpus: Annotated[CorpusLike, Argument(Data("CORPUS"), repeated=True)]
    output: OutputFolder = None
    _: KW_ONLY
    base: Annotated[CorpusLike, Option(Data("CORPUS"), "The other language, usually English.", repeated=True)]
    evals: Annotated[
        Texts, Option(Data("TEXT"), "A held-out text. Give one for each language.", flags="--eval", repeated=True)
    ]
    vocab_size: Annotated[int, Option(Whole(1, limits.VOCAB_SIZE), "The size of each tokenizer.")] = 32_000
    total_bytes: Annotated[
        int | None, Option(ByteSize(), "The size of each mix. Default: the most that the corpora allow.")
    ] = None
    normalize: Normalize = "nfc"
    seed: Seed = 0
    threads: Threads = None


@dataclass(frozen=True, kw_only=True)
class PairOptions(MixingOptions):
    share: Annotated[float, Option(_SHARE, "CORPUS's share of the bytes.")] = 0.5


@dataclass(frozen=True, kw_only=True)
class MixtureOptions(MixingOptions):
    shares: Annotated[Sequence[float], Option(_SHARE, "A share to try.", flags="--share", repeated=True)] = (
        0.05,
        0.2,
        0.35,
        0.5,
        0.65,
        0.8,
        0.95,
    )


@dataclass(frozen=True)
class StudyFileOptions(ReportOptions):
    """The options of a study that a TOML file describes."""

    study: Annotated[PathLike, Argument(Text("STUDY.toml"))]
    output: Annotated[
        PathLike,
        Option(
            Text("DIR"),
            "The study's folder. Default: the file's name less .toml, under out/.",
            flags="-o --output",
            required_in_shell=False,
        ),
    ]
    _: KW_ONLY
    dry_run: Annotated[bool, Option(Switch(), "Show the steps and their work, and run none.")] = False
    ray: Annotated[
        str | None,
        Option(Text("ADDRESS"), "Run the arms on a Ray cluster whose nodes share the folders. `local` starts one."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class SelectorsOptions(StudyFileOptions):
    run_code: Annotated[bool, Option(Switch(), "Allow the models' programs to run, if the file has code suites.")] = (
        False
    )

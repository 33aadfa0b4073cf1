"""`study pair` and `study mixture`."""

from collections.abc import Sequence
from contextlib import closing

from vocabsmith.api.common import job, read_options, save
from vocabsmith.building.bpe.count import thread_count
from vocabsmith.inputs.batch import ReadOptions
from vocabsmith.inputs.corpus import Corpus, CorpusLike
from vocabsmith.inputs.sources import PathLike
from vocabsmith.inputs.texts import Texts, open_texts
from vocabsmith.studies.mixture import Design, MixtureResult, run_mixture


def study_pair(
    corpus: CorpusLike,
    output: PathLike | None = None,
    *,
    base: CorpusLike,
    evals: Texts,
    share: float = 0.5,
    vocab_size: int = 32_000,
    total_bytes: int | None = None,
    normalize: str = "nfc",
    seed: int = 0,
    format: str | None = None,
    unit: str | None = None,
    field: str | Sequence[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    report: bool = True,
    threads: int | None = None,
    progress: bool = True,
) -> MixtureResult:
    """Train two tokenizers that differ only in word class, on `share` of `corpus` by bytes and the rest from `base`."""
    design = Design((share,), vocab_size, total_bytes, normalize, seed)
    with job("study_pair", output, progress):
        options = read_options(format, unit, field, encoding, skip_bad)
        result, files = _run("study_pair", corpus, base, evals, design, options, threads)
        return save(result, output, files, report=report)


def study_mixture(
    corpus: CorpusLike,
    output: PathLike | None = None,
    *,
    base: CorpusLike,
    evals: Texts,
    shares: Sequence[float] = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95),
    vocab_size: int = 32_000,
    total_bytes: int | None = None,
    normalize: str = "nfc",
    seed: int = 0,
    format: str | None = None,
    unit: str | None = None,
    field: str | Sequence[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    report: bool = True,
    threads: int | None = None,
    progress: bool = True,
) -> MixtureResult:
    """Repeat `study_pair` at each of `shares`, with the same total of bytes, to see which arm more data helps."""
    design = Design(tuple(sorted(set(shares))), vocab_size, total_bytes, normalize, seed)
    with job("study_mixture", output, progress):
        options = read_options(format, unit, field, encoding, skip_bad)
        return save(_run("study_mixture", corpus, base, evals, design, options, threads)[0], output, report=report)


def _run(
    kind: str,
    corpus: CorpusLike,
    base: CorpusLike,
    evals: Texts,
    design: Design,
    options: ReadOptions,
    threads: int | None,
) -> tuple[MixtureResult, dict[str, bytes]]:
    with closing(Corpus.of(corpus, options)) as target, closing(Corpus.of(base, options)) as other:
        texts = open_texts(evals, options.lent(), target.notes, required=True)
        return run_mixture(kind, target, other, texts, design, thread_count(threads))

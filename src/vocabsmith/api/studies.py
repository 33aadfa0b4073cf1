"""`study pair` and `study mixture`."""

from contextlib import closing

from vocabsmith.api.common import job, save
from vocabsmith.api.public import public_function
from vocabsmith.building.bpe.count import thread_count
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.options import CorpusLike, ReadOptions, Texts
from vocabsmith.inputs.texts import open_texts
from vocabsmith.studies.mixture import Design, MixtureResult, run_mixture
from vocabsmith.studies.options import MixtureOptions, PairOptions


def study_pair_command(options: PairOptions) -> MixtureResult:
    """Train two tokenizers that differ only in word class, on `share` of `corpus` by bytes and the rest from `base`."""
    design = Design((options.share,), options.vocab_size, options.total_bytes, options.normalize, options.seed)
    with job("study_pair", options.output, options.progress):
        read_options = options.read_options()
        result, files = _run(
            "study_pair", options.corpus, options.base, options.evals, design, read_options, options.threads
        )
        return save(result, options.output, files, report=options.report)


def study_mixture_command(options: MixtureOptions) -> MixtureResult:
    """Repeat `study_pair` at each of `shares`, with the same total of bytes, to see which arm more data helps."""
    design = Design(
        tuple(sorted(set(options.shares))), options.vocab_size, options.total_bytes, options.normalize, options.seed
    )
    with job("study_mixture", options.output, options.progress):
        read_options = options.read_options()
        return save(
            _run("study_mixture", options.corpus, options.base, options.evals, design, read_options, options.threads)[
                0
            ],
            options.output,
            report=options.report,
        )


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


study_pair = public_function(PairOptions, study_pair_command)
study_mixture = public_function(MixtureOptions, study_mixture_command)

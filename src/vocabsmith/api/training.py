"""`train` and `resize`."""

from collections.abc import Sequence
from contextlib import closing
from typing import Literal

from vocabsmith.api.common import job, read_options, save
from vocabsmith.bpe.count import thread_count
from vocabsmith.errors import VocabsmithError
from vocabsmith.inputs.corpus import Corpus, CorpusLike
from vocabsmith.inputs.sources import PathLike
from vocabsmith.inputs.texts import Texts, open_texts
from vocabsmith.training.job import Plan, check_one_domain, check_size, choose_scheme, run_training
from vocabsmith.training.outcome import conclude, files_at
from vocabsmith.training.result import TrainResult
from vocabsmith.training.run import Run, load_run
from vocabsmith.training.sizing import Rules, scaling_law_size


def train(
    corpus: CorpusLike,
    output: PathLike | None = None,
    *,
    vocab_size: int | Literal["auto"] = "auto",
    pattern: str | None = None,
    domain: str | None = None,
    normalize: str = "none",
    special_tokens: Sequence[str] = (),
    max_token_bytes: int = 256,
    keep_whole: str | None = None,
    evals: Texts = (),
    rule: str = "plateau",
    tolerance: float = 0.006,
    epsilon: float = 0.003,
    patience: int = 2,
    max_size: int | None = None,
    model_params: float | None = None,
    model_width: int | None = None,
    stability: bool = False,
    max_bytes: int | None = None,
    seed: int = 0,
    format: str | None = None,
    unit: str | None = None,
    field: str | Sequence[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    sample_text: str | None = None,
    report: bool = True,
    threads: int | None = None,
    progress: bool = True,
) -> TrainResult:
    """Train a BPE tokenizer, measure every size, pick one, and write it to the folder `output`.

    `corpus` is a path, a glob or a URL, a list of those, or any other iterable of strings or rows. Without `output`
    nothing is written. The options are those of `vocabsmith train`; `docs/train.md` describes them.
    """
    if model_width is not None and model_params is None:
        raise VocabsmithError("--model-width is of no use without --model-params. Give both.")
    plan = Plan(
        vocab_size=None if vocab_size == "auto" else vocab_size,
        max_size=max_size,
        max_token_bytes=max_token_bytes,
        max_bytes=max_bytes,
        seed=seed,
        stability=stability,
        rules=Rules(rule, tolerance, epsilon, patience),
        scaling_law_size=None if model_params is None else scaling_law_size(model_params, model_width),
        keep_whole=keep_whole,
    )
    options, threads = read_options(format, unit, field, encoding, skip_bad), thread_count(threads)
    with job("train", output, progress), closing(Corpus.of(corpus, options)) as opened:
        texts = open_texts(evals, options.lent(), opened.notes)
        scheme = choose_scheme(opened, domain, pattern, normalize, special_tokens)
        run = run_training(opened, texts, scheme, plan, threads=threads, sample_text=sample_text)
        if domain is None:
            check_one_domain(opened, scheme.domain)
    return _finish(run, plan.vocab_size, output, kind="train", report=report)


def resize(folder: PathLike, output: PathLike | None = None, *, vocab_size: int, report: bool = True) -> TrainResult:
    """Write the tokenizer of another size from a folder that `train` wrote. The corpus is not needed."""
    run = load_run(folder)
    check_size("--vocab-size", vocab_size, run.scheme)
    if vocab_size > run.log.size:
        remedy = "on more text" if run.out_of_pairs else f"with --vocab-size {vocab_size}"
        raise VocabsmithError(
            f"{folder}: its merge log ends at {run.log.size:,} entries. Give that or less, or train again {remedy}."
        )
    with job("resize", output, progress=False):
        return _finish(run, vocab_size, output, kind="resize", report=report)


def _finish(run: Run, size: int | None, output: PathLike | None, *, kind: str, report: bool) -> TrainResult:
    result = conclude(run, size, kind=kind, samples=report)
    return result if output is None else save(result, output, files_at(run, result.vocab_size), report=report)

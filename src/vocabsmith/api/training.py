"""`train`, `resize` and `count`."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Literal

from vocabsmith.api.common import check_file, job, read_options, save
from vocabsmith.building.bpe.collector import room_in
from vocabsmith.building.bpe.count import thread_count
from vocabsmith.building.counting.gather import gather
from vocabsmith.building.counting.inputs import Inputs
from vocabsmith.building.counting.result import CountResult, count_result
from vocabsmith.building.counting.schemes import Asked, check_one_domain, choose_scheme
from vocabsmith.building.counting.stored import StoredCounts, write_counts
from vocabsmith.building.training.job import Plan, Training, check_size
from vocabsmith.building.training.outcome import conclude, files_at
from vocabsmith.building.training.result import TrainResult
from vocabsmith.building.training.run import TrainingRun, load_run
from vocabsmith.building.training.sizing import Rules, scaling_law_size
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.output import write_file
from vocabsmith.common.progress import showing
from vocabsmith.inputs.corpus import CorpusLike
from vocabsmith.inputs.sources import PathLike, find_sources
from vocabsmith.inputs.texts import Texts, open_texts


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
    weights: Sequence[float] = (),
    memory_limit: int | None = None,
    ray: str | None = None,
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
        memory_limit=memory_limit,
    )
    options, threads = read_options(format, unit, field, encoding, skip_bad), thread_count(threads)
    with job("train", output, progress):
        inputs, asked = Inputs.of(corpus, weights, options, output), Asked(domain, pattern, normalize, special_tokens)
        texts = open_texts(evals, options.lent(), inputs.notes)
        if ray is None and (opened := inputs.plain):
            with closing(opened):
                scheme = choose_scheme(opened, asked)
                run = Training(texts, scheme, plan, threads, sample_text).on_corpus(opened)
                if domain is None:
                    check_one_domain(opened.declared_domains(), scheme.domain)
        elif max_bytes or stability:
            raise VocabsmithError(
                "--max-bytes and --stability draw documents, which --ray, --weight and tables of counts do not keep. "
                "Leave them out; --memory-limit bounds the work."
            )
        else:
            training = Training(texts, scheme := inputs.scheme(asked), plan, threads, sample_text)
            run = training.on_counts(
                gather(inputs, scheme, asked, ray=ray, room=room_in(memory_limit), threads=threads)
            )
    return _finish(run, plan.vocab_size, output, kind="train", report=report)


def resize(
    folder: PathLike, output: PathLike | None = None, *, vocab_size: int, report: bool = True, progress: bool = True
) -> TrainResult:
    """Write the tokenizer of another size from a folder that `train` wrote. The corpus is not needed."""
    run = load_run(folder)
    check_size("--vocab-size", vocab_size, run.scheme)
    if vocab_size > run.log.size:
        remedy = "on more text" if run.out_of_pairs else f"with --vocab-size {vocab_size}"
        raise VocabsmithError(
            f"{folder}: its merge log ends at {run.log.size:,} entries. Give that or less, or train again {remedy}."
        )
    with job("resize", output, progress):
        return _finish(run, vocab_size, output, kind="resize", report=report)


def count(
    corpus: CorpusLike,
    output: PathLike | None = None,
    *,
    pattern: str | None = None,
    domain: str | None = None,
    normalize: str = "none",
    special_tokens: Sequence[str] = (),
    weights: Sequence[float] = (),
    memory_limit: int | None = None,
    ray: str | None = None,
    format: str | None = None,
    unit: str | None = None,
    field: str | Sequence[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    threads: int | None = None,
    progress: bool = True,
) -> CountResult:
    """Count the pre-tokens of corpora, or add up tables, into the Parquet file `output`, which `train` takes."""
    options, threads, room = (
        read_options(format, unit, field, encoding, skip_bad),
        thread_count(threads),
        room_in(memory_limit),
    )
    if output is not None:
        check_file(output, "table of counts", lambda path: bool(StoredCounts.of(find_sources([path], [])[0])))
    with showing(progress):
        inputs, asked = Inputs.of(corpus, weights, options, output), Asked(domain, pattern, normalize, special_tokens)
        counted = gather(inputs, scheme := inputs.scheme(asked), asked, ray=ray, room=room, threads=threads)
    result = count_result(counted, scheme)
    if output is not None:
        write_file(output, partial(write_counts, counted, scheme))
    return result


def _finish(run: TrainingRun, size: int | None, output: PathLike | None, *, kind: str, report: bool) -> TrainResult:
    result = conclude(run, size, kind=kind, samples=report)
    return result if output is None else save(result, output, files_at(run, result.vocab_size), report=report)

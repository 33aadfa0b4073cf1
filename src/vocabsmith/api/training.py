"""`train`, `resize` and `count`."""

from contextlib import closing
from functools import partial

from vocabsmith.api.common import check_file, job, save
from vocabsmith.api.public import public_function
from vocabsmith.building.bpe.collector import room_in
from vocabsmith.building.bpe.count import thread_count
from vocabsmith.building.counting.gather import gather
from vocabsmith.building.counting.inputs import Inputs
from vocabsmith.building.counting.options import CountOptions
from vocabsmith.building.counting.result import CountResult, count_result
from vocabsmith.building.counting.schemes import check_one_domain, choose_scheme
from vocabsmith.building.counting.stored import StoredCounts, write_counts
from vocabsmith.building.training.job import Plan, Training, check_size
from vocabsmith.building.training.options import ResizeOptions, TrainOptions
from vocabsmith.building.training.outcome import conclude, files_at
from vocabsmith.building.training.result import TrainResult
from vocabsmith.building.training.run import TrainingRun, load_run
from vocabsmith.building.training.sizing import Rules, scaling_law_size
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.output import write_file
from vocabsmith.common.progress import showing
from vocabsmith.inputs.sources import find_sources
from vocabsmith.inputs.texts import open_texts


def train_command(options: TrainOptions) -> TrainResult:
    """Train a BPE tokenizer, measure every size, pick one, and write it to the folder `output`.

    `corpus` is a path, a glob or a URL, a list of those, or any other iterable of strings or rows. Without `output`
    nothing is written. The options are those of `vocabsmith train`; `docs/train.md` describes them.
    """
    plan = Plan(
        vocab_size=None if options.vocab_size == "auto" else options.vocab_size,
        max_size=options.max_size,
        max_token_bytes=options.max_token_bytes,
        max_bytes=options.max_bytes,
        seed=options.seed,
        stability=options.stability,
        rules=Rules(options.rule, options.tolerance, options.epsilon, options.patience),
        scaling_law_size=None
        if options.model_params is None
        else scaling_law_size(options.model_params, options.model_width),
        keep_whole=options.keep_whole,
        memory_limit=options.memory_limit,
    )
    read_options, threads = options.read_options(), thread_count(options.threads)
    with job("train", options.output, options.progress):
        inputs = Inputs.of(options.corpus, options.weights, read_options, options.output)
        texts = open_texts(options.evals, read_options.lent(), inputs.notes)
        if options.ray is None and (opened := inputs.plain):
            with closing(opened):
                scheme = choose_scheme(opened, options)
                run = Training(texts, scheme, plan, threads, options.sample_text).on_corpus(opened)
                if options.domain is None:
                    check_one_domain(opened.declared_domains(), scheme.domain)
        elif options.max_bytes or options.stability:
            raise VocabsmithError(
                "--max-bytes and --stability draw documents, which --ray, --weight and tables of counts do not keep. "
                "Leave them out; --memory-limit bounds the work."
            )
        else:
            training = Training(texts, scheme := inputs.scheme(options), plan, threads, options.sample_text)
            run = training.on_counts(
                gather(inputs, scheme, options, ray=options.ray, room=room_in(options.memory_limit), threads=threads)
            )
    return _finish(run, plan.vocab_size, options.output, kind="train", report=options.report)


def resize_command(options: ResizeOptions) -> TrainResult:
    """Write the tokenizer of another size from a folder that `train` wrote. The corpus is not needed."""
    run = load_run(options.folder)
    check_size("--vocab-size", options.vocab_size, run.scheme)
    if options.vocab_size > run.log.size:
        remedy = "on more text" if run.out_of_pairs else f"with --vocab-size {options.vocab_size}"
        raise VocabsmithError(
            f"{options.folder}: its merge log ends at {run.log.size:,} entries. "
            f"Give that or less, or train again {remedy}."
        )
    with job("resize", options.output, options.progress):
        return _finish(run, options.vocab_size, options.output, kind="resize", report=options.report)


def count_command(options: CountOptions) -> CountResult:
    """Count the pre-tokens of corpora, or add up tables, into the Parquet file `output`, which `train` takes."""
    read_options, threads, room = (
        options.read_options(),
        thread_count(options.threads),
        room_in(options.memory_limit),
    )
    if options.output is not None:
        check_file(options.output, "table of counts", lambda path: bool(StoredCounts.of(find_sources([path], [])[0])))
    with showing(options.progress):
        inputs = Inputs.of(options.corpus, options.weights, read_options, options.output)
        counted = gather(inputs, scheme := inputs.scheme(options), options, ray=options.ray, room=room, threads=threads)
    result = count_result(counted, scheme)
    if options.output is not None:
        write_file(options.output, partial(write_counts, counted, scheme))
    return result


def _finish(run: TrainingRun, size: int | None, output: PathLike | None, *, kind: str, report: bool) -> TrainResult:
    result = conclude(run, size, kind=kind, samples=report)
    return result if output is None else save(result, output, files_at(run, result.vocab_size), report=report)


train = public_function(TrainOptions, train_command)
resize = public_function(ResizeOptions, resize_command)
count = public_function(CountOptions, count_command)

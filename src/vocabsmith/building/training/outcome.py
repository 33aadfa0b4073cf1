"""From a run to the result and the files at one size."""

from collections.abc import Iterator, Sequence

from vocabsmith.building.training import curve as curves
from vocabsmith.building.training.result import Evaluation, TokenizedSample, TrainResult
from vocabsmith.building.training.run import LOG_FILE, TrainingRun
from vocabsmith.building.training.trust import size_warnings
from vocabsmith.common.results import sign
from vocabsmith.tokenizer.export import tokenizer_files, tokenizer_json
from vocabsmith.tokenizer.pieces import group_by_character


def conclude(run: TrainingRun, given: int | None, *, kind: str, samples: bool) -> TrainResult:
    curve = curves.whole_curve(run)
    size, sizing = curves.pick(run, curve, given)
    named = {one for one in (size, run.scaling_law_size) if one and run.scheme.base_size <= one <= run.log.size}
    points = {point.size: point for point in (*curve, *curves.measure(run, sorted(named)))}
    chosen = points[size]
    merges = size - run.scheme.base_size
    small = _round_size(run, size / 20)
    large = run.log.size if run.log.size > size else None
    shown = sorted({small, size, large or _round_size(run, size / 4)})
    return TrainResult(
        kind=kind,
        warnings=(*run.warnings, *_broken_units(run, size), *size_warnings(chosen, sizing, given, run.stability)),
        signature=sign({**run.signature.settings, "vocab_size": given or "auto"}, run.signature.inputs),
        vocab_size=size,
        documents=run.corpus.documents,
        domain=run.scheme.domain,
        pattern=run.scheme.pattern,
        corpus=run.corpus,
        sizing=sizing,
        chosen=chosen,
        evals=tuple(
            Evaluation(text.name, text.per, text.tokens_after(merges), chosen.fertility[text.name])
            for text in run.held_out
        ),
        stability=run.stability,
        curve=tuple(points[one] for one in sorted(points)),
        rank_frequency=tuple(curves.rank_frequency(run, sorted({*shown, _round_size(run, size / 4)}))),
        samples=tuple(_sample(run, one) for one in shown) if samples else (),
    )


def _broken_units(run: TrainingRun, size: int) -> Iterator[str]:
    if run.whole_from == run.scheme.base_size and run.log.size > run.whole_from:
        yield f"--keep-whole changed nothing: the corpus has no {run.signature.settings['keep_whole']} to join."
    elif run.whole_from and (size < run.whole_from or (run.whole_from == run.log.size and not run.out_of_pairs)):
        yield f"At {size:,} entries some units are still cut: they take {run.whole_from:,} or more. Raise the size."


def files_at(run: TrainingRun, size: int) -> dict[str, bytes]:
    return {**tokenizer_files(run.scheme, _merges(run, size)), LOG_FILE: run.to_bytes()}


def _merges(run: TrainingRun, size: int) -> Sequence[Sequence[int]]:
    merges: list[list[int]] = run.log.pairs[: size - run.scheme.base_size].tolist()
    return merges


def _round_size(run: TrainingRun, size: float) -> int:
    step = curves.step_of(run)
    return min(max(round(size / step), run.scheme.base_size // step + 1) * step, run.log.size)


def _sample(run: TrainingRun, size: int) -> TokenizedSample:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_buffer(tokenizer_json(run.scheme, _merges(run, size)))
    pieces = group_by_character(run.sample_text, tokenizer.encode(run.sample_text).offsets)
    return TokenizedSample(size, tuple(text for text, _ in pieces), tuple(tokens for _, tokens in pieces))

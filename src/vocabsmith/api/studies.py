"""`study pair` and `study mixture`."""

from vocabsmith.api.common import job, save
from vocabsmith.api.public import public_function
from vocabsmith.studies.mixture import MixtureResult, run_mixture
from vocabsmith.studies.options import MixtureOptions, PairOptions


def study_pair_command(options: PairOptions) -> MixtureResult:
    """Train two tokenizers that differ only in word class, on `share` of `corpus` by bytes and the rest from `base`."""
    with job("study_pair", options.output, options.progress):
        result, tokenizer_files = run_mixture(options, shares=[options.share], kind="study_pair")
        return save(result, options.output, tokenizer_files, report=options.report)


def study_mixture_command(options: MixtureOptions) -> MixtureResult:
    """Repeat `study_pair` at each of `shares`, with the same total of bytes, to see which arm more data helps."""
    with job("study_mixture", options.output, options.progress):
        result, _ = run_mixture(options, shares=options.shares, kind="study_mixture")
        return save(result, options.output, report=options.report)


study_pair = public_function(PairOptions, study_pair_command)
study_mixture = public_function(MixtureOptions, study_mixture_command)

"""`extend`."""

from vocabsmith.api.common import job, save
from vocabsmith.api.public import public_function
from vocabsmith.languages.extension.job import run_extend
from vocabsmith.languages.extension.options import ExtendOptions
from vocabsmith.languages.extension.result import ExtendResult

__all__ = ["ExtendResult", "extend"]


def extend_command(options: ExtendOptions) -> ExtendResult:
    """Teach a BPE tokenizer the corpus's language: `add` tokens to it, or `replace` as many that it can spare."""
    with job("extend", options.output, options.progress):
        result, files = run_extend(options)
        return save(result, options.output, files, report=options.report)


extend = public_function(ExtendOptions, extend_command)

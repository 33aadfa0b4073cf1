"""`extend`."""

from collections.abc import Sequence

from vocabsmith.api.common import job, listed, read_options, save
from vocabsmith.building.bpe.count import thread_count
from vocabsmith.inputs.corpus import Corpus, CorpusLike
from vocabsmith.inputs.sources import PathLike
from vocabsmith.inputs.texts import Texts, open_texts
from vocabsmith.languages.extension.job import Mending, run_extend
from vocabsmith.languages.extension.result import ExtendResult
from vocabsmith.languages.extension.vocabulary import check_extensible
from vocabsmith.tokenizer.loading import load_tokenizer, read_config
from vocabsmith.tokenizer.patch import patch_files

__all__ = ["ExtendResult", "extend"]


def extend(
    corpus: CorpusLike,
    output: PathLike | None = None,
    *,
    tokenizer: PathLike,
    add: int | None = None,
    replace: int | None = None,
    repair_marks: bool = False,
    protect: Texts = (),
    evals: Texts = (),
    scripts: str | Sequence[str] = (),
    drop_scripts: str | Sequence[str] = (),
    seed: int = 0,
    format: str | None = None,
    unit: str | None = None,
    field: str | Sequence[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    report: bool = True,
    threads: int | None = None,
    progress: bool = True,
) -> ExtendResult:
    """Teach a BPE tokenizer the corpus's language: `add` tokens to it, or `replace` as many that it can spare."""
    plan = Mending(add, replace, repair_marks, tuple(listed(scripts)), tuple(listed(drop_scripts)), seed)
    options = read_options(format, unit, field, encoding, skip_bad)
    with job("extend", output, progress):
        opened, base = Corpus.of(corpus, options), check_extensible(load_tokenizer(tokenizer))
        protected, held_out = (open_texts(texts, options.lent(), opened.notes) for texts in (protect, evals))
        result, mended = run_extend(opened, base, protected, held_out, plan, thread_count(threads))
        return save(result, output, patch_files(mended, read_config(base)), report=report)

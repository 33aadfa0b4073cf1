"""`extend`."""

from vocabsmith.api.common import job, save
from vocabsmith.api.public import public_function
from vocabsmith.building.bpe.count import thread_count
from vocabsmith.common.options import listed
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.inputs.reading import file_hashes
from vocabsmith.inputs.texts import open_texts
from vocabsmith.languages.extension.job import Mending, run_extend
from vocabsmith.languages.extension.options import ExtendOptions
from vocabsmith.languages.extension.result import ExtendResult
from vocabsmith.languages.extension.vocabulary import check_extensible
from vocabsmith.tokenizer.loading import load_tokenizer, read_config
from vocabsmith.tokenizer.patch_record import PatchOrigin, patch_folder_files

__all__ = ["ExtendResult", "extend"]


def extend_command(options: ExtendOptions) -> ExtendResult:
    """Teach a BPE tokenizer the corpus's language: `add` tokens to it, or `replace` as many that it can spare."""
    plan = Mending(
        options.add,
        options.replace,
        options.repair_marks,
        tuple(listed(options.scripts)),
        tuple(listed(options.drop_scripts)),
        options.seed,
    )
    read_options = options.read_options()
    with job("extend", options.output, options.progress):
        opened, base = Corpus.of(options.corpus, read_options), check_extensible(load_tokenizer(options.tokenizer))
        protected, held_out = (
            open_texts(texts, read_options.lent(), opened.notes) for texts in (options.protect, options.evals)
        )
        result, mended = run_extend(opened, base, protected, held_out, plan, thread_count(options.threads))
        files = patch_folder_files(base, mended, read_config(base), _origin(opened))
        return save(result, options.output, files, report=options.report)


def _origin(corpus: Corpus) -> PatchOrigin:
    """Return the record of a corpus that has been read, by which `gate` will know it."""
    hashes, readings = file_hashes(corpus.sources), corpus.account.readings
    by_hash = {hashes[name]: reading for name, reading in readings.items() if name in hashes}
    return PatchOrigin(corpora=(corpus.account.sha256, *by_hash), readings=by_hash)


extend = public_function(ExtendOptions, extend_command)

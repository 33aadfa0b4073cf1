"""`floor`, `audit`, `show` and `census`."""

from collections.abc import Sequence

from vocabsmith.api.common import Places, job, listed, read_options, save
from vocabsmith.common.errors import VocabsmithError, check_choice, check_seed, check_whole
from vocabsmith.inputs.sources import PathLike
from vocabsmith.inputs.texts import Texts, open_texts
from vocabsmith.languages.auditing.audit import read_conditions, run_audit
from vocabsmith.languages.auditing.census import CensusResult, take_census
from vocabsmith.languages.auditing.floor import FloorResult, measure_floors
from vocabsmith.languages.auditing.result import AuditResult
from vocabsmith.languages.auditing.show import ShowResult, show_string
from vocabsmith.tokenizer.loading import load_tokenizers
from vocabsmith.tokenizer.scheme import NORMALIZERS


def floor(
    texts: Texts,
    output: PathLike | None = None,
    *,
    normalize: str = "nfc",
    seed: int = 0,
    format: str | None = None,
    unit: str | None = None,
    field: str | Sequence[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    report: bool = True,
    progress: bool = True,
) -> FloorResult:
    """Give each text's floor under a letters-only and a mark-aware word class. No tokenizer is needed.

    `texts` is paths, each file being one text, or a mapping from a name to a path or to documents.
    """
    check_choice("--normalize", normalize, NORMALIZERS)
    check_seed(seed)
    notes: list[str] = []
    with job("floor", output, progress):
        opened = open_texts(texts, read_options(format, unit, field, encoding, skip_bad), notes, required=True)
        return save(measure_floors(opened, normalize, seed, notes), output, report=report)


def audit(
    texts: Texts,
    output: PathLike | None = None,
    *,
    tokenizers: Places,
    reference: str | None = None,
    fail_on: str | Sequence[str] = (),
    checks: bool = True,
    seed: int = 0,
    format: str | None = None,
    unit: str | None = None,
    field: str | Sequence[str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    report: bool = True,
    progress: bool = True,
) -> AuditResult:
    """Measure each tokenizer on each text, and say what holds it back. `texts` is as for `floor`.

    What `fail_on` catches is listed in the result's `failures`; nothing is raised for it.
    """
    conditions = read_conditions(fail_on, checks)
    check_seed(seed)
    notes: list[str] = []
    with job("audit", output, progress):
        opened = open_texts(texts, read_options(format, unit, field, encoding, skip_bad), notes, required=True)
        loaded = load_tokenizers(listed(tokenizers))
        result = run_audit(
            opened, loaded, reference=reference, conditions=conditions, checks=checks, seed=seed, notes=notes
        )
        return save(result, output, report=report)


def show(
    text: str, output: PathLike | None = None, *, tokenizers: Places, report: bool = True, progress: bool = True
) -> ShowResult:
    """Cut one string into pre-tokens and tokens under each tokenizer."""
    with job("show", output, progress):
        return save(show_string(text, list(load_tokenizers(listed(tokenizers)).values())), output, report=report)


def census(
    tokenizers: Places = (),
    output: PathLike | None = None,
    *,
    top: int | None = None,
    task: str | None = None,
    report: bool = True,
    progress: bool = True,
) -> CensusResult:
    """Classify tokenizers by word class: those named, those in folders or lists, and the hub's `top` by downloads."""
    places = listed(tokenizers)
    if top is not None:
        check_whole("--top", top, 1)
    elif task is not None or not places:
        raise VocabsmithError(
            "--task needs --top." if places else "nothing to classify. Name tokenizers, or give --top."
        )
    with job("census", output, progress):
        return save(take_census(places, top, task), output, report=report)

"""`floor`, `audit`, `show` and `census`."""

from vocabsmith.api.common import job, save
from vocabsmith.api.public import public_function
from vocabsmith.common.options import listed
from vocabsmith.inputs.texts import open_texts
from vocabsmith.languages.auditing.audit import read_conditions, run_audit
from vocabsmith.languages.auditing.census import CensusResult, take_census
from vocabsmith.languages.auditing.floor import FloorResult, measure_floors
from vocabsmith.languages.auditing.options import AuditOptions, CensusOptions, FloorOptions, ShowOptions
from vocabsmith.languages.auditing.result import AuditResult
from vocabsmith.languages.auditing.show import ShowResult, show_string
from vocabsmith.tokenizer.loading import load_tokenizers


def floor_command(options: FloorOptions) -> FloorResult:
    """Give each text's floor under a letters-only and a mark-aware word class. No tokenizer is needed.

    `texts` is paths, each file being one text, or a mapping from a name to a path or to documents.
    """
    notes: list[str] = []
    with job("floor", options.output, options.progress):
        opened = open_texts(options.texts, options.read_options(), notes, required=True)
        return save(
            measure_floors(opened, options.normalize, options.seed, notes), options.output, report=options.report
        )


def audit_command(options: AuditOptions) -> AuditResult:
    """Measure each tokenizer on each text, and say what holds it back. `texts` is as for `floor`.

    What `fail_on` catches is listed in the result's `failures`; nothing is raised for it.
    """
    conditions = read_conditions(options.fail_on, options.checks)
    notes: list[str] = []
    with job("audit", options.output, options.progress):
        opened = open_texts(options.texts, options.read_options(), notes, required=True)
        loaded = load_tokenizers(listed(options.tokenizers))
        result = run_audit(
            opened,
            loaded,
            reference=options.reference,
            conditions=conditions,
            checks=options.checks,
            seed=options.seed,
            notes=notes,
        )
        return save(result, options.output, report=options.report)


def show_command(options: ShowOptions) -> ShowResult:
    """Cut one string into pre-tokens and tokens under each tokenizer."""
    with job("show", options.output, options.progress):
        return save(
            show_string(options.text, list(load_tokenizers(listed(options.tokenizers)).values())),
            options.output,
            report=options.report,
        )


def census_command(options: CensusOptions) -> CensusResult:
    """Classify tokenizers by word class: those named, those in folders or lists, and the hub's `top` by downloads."""
    places = listed(options.tokenizers)
    with job("census", options.output, options.progress):
        return save(take_census(places, options.top, options.task), options.output, report=options.report)


floor = public_function(FloorOptions, floor_command)
audit = public_function(AuditOptions, audit_command)
show = public_function(ShowOptions, show_command)
census = public_function(CensusOptions, census_command)

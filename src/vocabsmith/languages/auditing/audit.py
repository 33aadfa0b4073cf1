"""Measure every tokenizer on every text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vocabsmith.common.errors import VocabsmithError, check_choice
from vocabsmith.common.progress import task
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.inputs.corpus import Corpus
from vocabsmith.languages.auditing.borders import Units, unit_of
from vocabsmith.languages.auditing.checks import CHECKS, run_checks
from vocabsmith.languages.auditing.diagnosis import DATA, PATTERN, PROBLEMS, diagnose
from vocabsmith.languages.auditing.result import AuditResult, AuditRow, TextFacts, TokenizerFacts
from vocabsmith.languages.auditing.texts import Column, Sizes, pre_token_counts, whole_batches
from vocabsmith.languages.auditing.usage import Usage
from vocabsmith.metrics.intervals import ratio, ratio_interval
from vocabsmith.metrics.zipf import spread
from vocabsmith.tokenizer.loaded import LoadedTokenizer
from vocabsmith.tokenizer.word_class import LETTERS_ONLY, word_class

CONDITIONS = (*PROBLEMS, LETTERS_ONLY, *CHECKS)

_SHORT_NAMES = {"pattern": PATTERN, "data": DATA}
_ENGLISH = re.compile(r"(?<![a-z])(en|eng|english)(?![a-z])", re.IGNORECASE)
_PROBE_DOCUMENTS, _PROBE_CHARACTERS = 10, 2000


@dataclass
class Measured:
    """One text under several tokenizers."""

    name: str
    usages: list[Usage]
    sizes: Sizes = field(default_factory=Sizes)
    under_marks: Column = field(default_factory=Column)
    opening: list[str] = field(default_factory=list)
    unit: str | None = None

    def is_parallel_to(self, other: "Measured") -> bool:
        mine, theirs = ((one.sizes.lines, len(one.sizes.bytes.values)) for one in (self, other))
        return mine == theirs


def measure(text: Corpus, tokenizers: Sequence[LoadedTokenizer]) -> Measured:
    measured = Measured(text.name, list(map(Usage, tokenizers)))
    for batch in whole_batches(text):
        documents = measured.sizes.add(batch)
        measured.unit = measured.unit if measured.opening else unit_of(documents)
        units = Units(documents, measured.unit) if measured.unit else None
        measured.opening = measured.opening or [one[:_PROBE_CHARACTERS] for one in documents[:_PROBE_DOCUMENTS]]
        measured.under_marks.add(pre_token_counts(batch, "marks"))
        for usage in measured.usages:
            usage.add(documents, units)
    return measured


def row_of(text: Measured, usage: Usage, reference: Usage | None, seed: int) -> AuditRow:
    per = text.sizes.extent.per
    units, scale = text.sizes.units(per)
    tokens, floor, marks, size = usage.tokens, usage.pre_tokens, text.under_marks, text.sizes.bytes
    r2, _, renyi = spread(usage.ordinary_counts())
    return AuditRow(
        tokenizer=usage.tokenizer.name,
        text=text.name,
        tokens=tokens.total,
        per=per,
        fertility=scale * tokens.total / int(units.sum()),
        fertility_interval=ratio_interval(tokens.values, units, seed, scale),
        bytes_per_token=ratio(size.total, tokens.total),
        bytes_per_token_interval=ratio_interval(size.values, tokens.values, seed),
        floor=scale * floor.total / int(units.sum()),
        floor_interval=ratio_interval(floor.values, units, seed, scale),
        above_floor=ratio(tokens.total - floor.total, floor.total),
        above_floor_interval=ratio_interval(tokens.values - floor.values, floor.values, seed),
        marks_floor=scale * marks.total / int(units.sum()),
        marks_floor_interval=ratio_interval(marks.values, units, seed, scale),
        cost=ratio(tokens.total, reference.tokens.total) if reference else None,
        cost_interval=ratio_interval(tokens.values, reference.tokens.values, seed) if reference else None,
        r2=r2,
        renyi=renyi,
        lossless=not usage.changed_documents,
        unknown_tokens=usage.unknown_tokens,
        lost_characters=usage.lost.total(),
        lost_examples=tuple(f"U+{ord(character):04X}" for character, _ in usage.lost.most_common(10)),
        changed_documents=usage.changed_documents,
        unit=text.unit,
        inside_units=ratio(usage.inner_borders.total, usage.borders.total) if text.unit else None,
        inside_units_interval=ratio_interval(usage.inner_borders.values, usage.borders.values, seed)
        if text.unit
        else None,
    )


def read_conditions(fail_on: str | Sequence[str], checks: bool) -> list[str]:
    words = ",".join([fail_on] if isinstance(fail_on, str) else fail_on).replace(",", " ").split()
    conditions = list(dict.fromkeys(_SHORT_NAMES.get(word, word) for word in words))
    for condition in conditions:
        check_choice("--fail-on", condition, (*CONDITIONS, "any"))
        if condition in CHECKS and not checks:
            raise VocabsmithError(f"--fail-on {condition} needs the checks. Drop --no-checks.")
    return list(CONDITIONS) if "any" in conditions else conditions


def run_audit(
    texts: Sequence[Corpus],
    tokenizers: Mapping[str, LoadedTokenizer],
    *,
    reference: str | None,
    conditions: Sequence[str],
    checks: bool,
    seed: int,
    notes: Sequence[str],
) -> AuditResult:
    """`tokenizers` are keyed by how the user named them."""
    names = [text.name for text in texts]
    if reference is not None and reference not in names:
        reference = next((text.name for text in texts if text.is_file(reference)), reference)
    if reference is not None and reference not in names:
        raise VocabsmithError(f"--reference {reference} is none of the texts. Give one of: {', '.join(names)}.")
    loaded = list(tokenizers.values())
    with task("Auditing", len(texts), "texts") as advance:
        measured = []
        for text in texts:
            measured.append(measure(text, loaded))
            advance(1)
    base, unmatched = _find_reference(measured, reference)
    opening = [document for text in measured for document in text.opening]
    facts = [
        TokenizerFacts(
            one.name,
            one.model_type,
            one.vocab_size,
            word_class(one),
            tuple(one.patterns),
            run_checks(one, opening) if checks else (),
        )
        for one in loaded
    ]
    rows = []
    for index, place in enumerate(tokenizers):
        for one in measured:
            row = row_of(
                one, one.usages[index], base.usages[index] if base and one.is_parallel_to(base) else None, seed
            )
            rows.append(diagnose(row, facts[index], one.sizes.extent, place))
    inputs = [Fingerprint(one.name, "tokenizer", one.sha256) for one in loaded]
    inputs += [Fingerprint(text.name, "text", text.account.sha256) for text in texts]
    return AuditResult(
        kind="audit",
        warnings=(*notes, *(warning for text in texts for warning in text.warnings()), *unmatched),
        signature=sign({"reference": base and base.name, "seed": seed}, inputs),
        reference=base.name if base else None,
        tokenizers=tuple(facts),
        texts=tuple(map(_text_facts, measured)),
        rows=tuple(rows),
        failures=tuple(failure for condition, failure in _faults(facts, rows) if condition in conditions),
    )


def _find_reference(texts: Sequence[Measured], name: str | None) -> tuple[Measured | None, list[str]]:
    """Without a name, English is the reference if another text has as many lines, and they are more than one."""
    english = [text for text in texts if _ENGLISH.search(text.name)]
    if len(english) > 1:  # As in `news.en-de.en`, where the last tag is the file's own.
        english = [text for text in english if _ENGLISH.fullmatch(re.split(r"[._-]", text.name)[-1])]
    usable = [text for text in english if text.sizes.lines > 1 and sum(map(text.is_parallel_to, texts)) > 1]
    base = next((text for text in texts if text.name == name), usable[0] if len(usable) == 1 else None)
    if base is None:
        return None, ["Several texts are named as English. Choose one with --reference to get costs."] * bool(usable)
    others = ", ".join(text.name for text in texts if not text.is_parallel_to(base))
    return base, [f"No cost is given for {others}: the lines do not match those of {base.name}."] * bool(others)


def _text_facts(text: Measured) -> TextFacts:
    extent, size = text.sizes.extent, text.sizes.bytes
    mark_share = extent.marks / extent.characters
    return TextFacts(
        text.name, extent.script, extent.per, len(size.values), size.total, extent.words, extent.characters, mark_share
    )


def _faults(tokenizers: Sequence[TokenizerFacts], rows: Sequence[AuditRow]) -> Iterator[tuple[str, str]]:
    for facts in tokenizers:
        if facts.word_class == LETTERS_ONLY:
            yield LETTERS_ONLY, f"{facts.name}: {LETTERS_ONLY}"
        yield from ((check.name, f"{facts.name}: {check.name}") for check in facts.checks if check.status == "fail")
    for row in rows:
        yield from ((problem, f"{row.tokenizer} on {row.text}: {problem}") for problem in row.problems)

"""The view of `census`."""

from vocabsmith.common.printable import count_of
from vocabsmith.languages.auditing.census import CensusResult
from vocabsmith.report.blocks import Block, Section, Table, View, figure
from vocabsmith.tokenizer.word_class import LETTERS_ONLY, WORD_CLASSES

_COMMONEST, _SHOWN_CHARACTERS = 8, 60


def view(result: CensusResult) -> View:
    shares = [
        (population.name, by, f"{total:,}", *(f"{share[kind]:.1%}" for kind in WORD_CLASSES))
        for population in result.populations
        for by, total, share in (
            ("repositories", population.repositories, population.by_repository),
            ("distinct tokenizers", population.tokenizers, population.by_tokenizer),
            ("downloads", population.downloads, population.by_downloads),
        )
        if share
    ]
    patterns = [
        (one.word_class, one.example, f"{one.repositories:,}", one.name or " then ".join(one.patterns) or "none")
        for one in result.patterns
    ]
    head = ("word class", "example", "repositories", "pattern")
    short = [
        (*row[:3], row[3][:_SHOWN_CHARACTERS] + "..." * (len(row[3]) > _SHOWN_CHARACTERS))
        for row in patterns[:_COMMONEST]
    ]
    summary: list[Block] = [
        Table(("population", "share of", "total", *WORD_CLASSES), shares, left=2),
        Table(head, short, left=2, prose=1),
    ]
    if result.left_out:
        examples = {one.left_out: one.name for one in reversed(result.repositories)}
        left_out = [(reason, f"{count:,}", examples[reason]) for reason, count in result.left_out.items()]
        summary.append(Table(("left out", "repositories", "example"), left_out, prose=1))
    members = [
        (one.name, figure(one.downloads, ","), one.word_class or f"left out: {one.detail}")
        for one in result.repositories
    ]
    sections = [
        Section("Every pattern", [Table(head, patterns, left=2, prose=1)], folded=True),
        Section("Every repository", [Table(("repository", "downloads", "word class"), members, prose=1)], folded=True),
    ]
    everyone = result.populations[0]
    classified = count_of(everyone.repositories, "classified repository", "classified repositories")
    share = (everyone.by_repository or {})[LETTERS_ONLY]
    finding = f"{share:.1%} of {classified} have a letters-only pattern, which cuts words at their vowel signs."
    return View("Word classes in use", [finding], summary, sections)

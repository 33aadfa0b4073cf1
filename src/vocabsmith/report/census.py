"""The view of `census`."""

from collections.abc import Sequence

from vocabsmith.common.printable import count_of
from vocabsmith.languages.auditing.census import CensusResult, PatternUse
from vocabsmith.report.blocks import Block, Section, Table, View, figure
from vocabsmith.tokenizer.word_class import LETTERS_ONLY, WORD_CLASSES

_PATTERNS_IN_SUMMARY = 8
_PATTERN_CHARACTERS_IN_SUMMARY = 60


def view(result: CensusResult) -> View:
    """Lay out the shares, the commonest patterns and what was left out, and then every pattern and repository."""
    commonest = _pattern_table(result.patterns[:_PATTERNS_IN_SUMMARY], most_characters=_PATTERN_CHARACTERS_IN_SUMMARY)
    summary: list[Block] = [_share_table(result), commonest]
    if result.left_out:
        summary.append(_left_out_table(result))
    sections = [
        Section("Every pattern", [_pattern_table(result.patterns)], folded=True),
        Section("Every repository", [_repository_table(result)], folded=True),
    ]
    return View(title="Word classes in use", findings=[_finding(result)], summary=summary, sections=sections)


def _finding(result: CensusResult) -> str:
    everyone = result.populations[0]
    assert everyone.by_repository is not None  # A census that classifies nothing is an error.
    classified = count_of(everyone.repositories, "classified repository", "classified repositories")
    share = everyone.by_repository[LETTERS_ONLY]
    return f"{share:.1%} of {classified} have a letters-only pattern, which cuts words at their vowel signs."


def _share_table(result: CensusResult) -> Table:
    """Return the share of each word class in each population, by each of the three ways to count."""
    rows = []
    for population in result.populations:
        for counted, total, shares in (
            ("repositories", population.repositories, population.by_repository),
            ("distinct tokenizers", population.tokenizers, population.by_tokenizer),
            ("downloads", population.downloads, population.by_downloads),
        ):
            if shares:
                percentages = [f"{shares[word_class]:.1%}" for word_class in WORD_CLASSES]
                rows.append((population.name, counted, f"{total:,}", *percentages))
    return Table(("population", "share of", "total", *WORD_CLASSES), rows, left=2)


def _pattern_table(uses: Sequence[PatternUse], most_characters: int | None = None) -> Table:
    """Return each pattern by our name for it, or else by its stages."""
    rows = []
    for use in uses:
        pattern = use.name or " then ".join(use.patterns) or "none"
        if most_characters is not None and len(pattern) > most_characters:
            pattern = pattern[:most_characters] + "..."
        rows.append((use.word_class, use.example, f"{use.repositories:,}", pattern))
    return Table(("word class", "example", "repositories", "pattern"), rows, left=2, prose=1)


def _left_out_table(result: CensusResult) -> Table:
    rows = []
    for reason, count in result.left_out.items():
        example = next(repository.name for repository in result.repositories if repository.left_out == reason)
        rows.append((reason, f"{count:,}", example))
    return Table(("left out", "repositories", "example"), rows, prose=1)


def _repository_table(result: CensusResult) -> Table:
    rows = []
    for repository in result.repositories:
        verdict = repository.word_class or f"left out: {repository.detail}"
        rows.append((repository.name, figure(repository.downloads, ","), verdict))
    return Table(("repository", "downloads", "word class"), rows, prose=1)

"""What is recomputed and why, as `replay` and `mine` show it."""

from vocabsmith.report.blocks import Block, Section, Table
from vocabsmith.traffic.mining.result import ReplayResult


def findings(result: ReplayResult) -> list[str]:
    """Return the sentences that lead the report."""
    return [f"{cause.tokens:,} tokens are computed again through {cause.kind}." for cause in result.recomputed[:1]]


def summary(result: ReplayResult) -> list[Block]:
    """Return the evidence, which stands first in the terminal and on the page."""
    if not result.recomputed:
        return []
    return [Table(("recomputed through", "tokens"), [(cause.kind, f"{cause.tokens:,}") for cause in result.recomputed])]


def sections(result: ReplayResult) -> list[Section]:
    """Return what only the page shows."""
    return [Section(f"Recomputed through {cause.kind}", [cause.remedy]) for cause in result.recomputed]

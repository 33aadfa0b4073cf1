"""What is recomputed and why, as `replay` shows it."""

from collections.abc import Sequence
from typing import NamedTuple

from vocabsmith.common.printable import count_of
from vocabsmith.report.blocks import Block, Section, Table
from vocabsmith.traffic.diagnosis import result as kinds
from vocabsmith.traffic.diagnosis.result import Recomputed
from vocabsmith.traffic.mining.result import ReplayResult

# By kind: the cause, and the remedy as the subject of a sentence.
_WORDS = {
    kinds.FIXED_TEXT: ("fixed text behind text that varies", "moving the fixed text to the front"),
    kinds.TIMESTAMP: ("a timestamp or id early in the prompt", "holding the timestamp or id fixed"),
    kinds.TOOL_ORDER: ("tools in a changing order", "sorting the tools"),
    kinds.TEMPLATE: ("a chat template that rewrites earlier turns", "a template that only appends"),
    kinds.EDITED_HISTORY: ("a client that edits or cuts its history", "keeping the history as it was sent"),
    kinds.EVICTION: ("eviction from the cache", "a cache that never evicts"),
    kinds.ROUTING: ("turns that go to different replicas", "sticky routing"),
}


class _Saving(NamedTuple):
    tokens: int
    share: float

    def __str__(self) -> str:
        if self.tokens < 0:
            return f"adds {-self.tokens:,} ({-self.share:.1%})"
        return f"{self.tokens:,} ({self.share:.1%})"


def findings(result: ReplayResult) -> list[str]:
    """Return the sentences that lead the report. Their figures are for an ordinary server, which caches replies."""
    causes = result.recomputed
    if not causes:
        return []
    server = "on a server that caches replies"
    savings = [_Saving(cause.tokens_with_cached_outputs, cause.share_with_cached_outputs) for cause in causes]
    if not _figures_differ(causes) or sum(saving.tokens for saving in savings) <= 0:
        server = "on this server"
        savings = [_Saving(cause.tokens, cause.share) for cause in causes]
    tokens, share = map(sum, zip(*savings, strict=True))
    opening = (
        f"{share:.1%} of the prefill {server} ({count_of(tokens, 'token')}) is spent on text that it has seen before"
    )
    saving, largest = max(zip(savings, causes, strict=True), key=lambda pair: pair[0])
    cause, remedy = _words(largest.kind)
    if len(causes) == 1:
        return [f"{opening}. The cause is {cause}. {_capitalized(remedy)} saves it, with no change to the model."]
    return [
        f"{opening}. The largest of {len(causes)} causes is {cause}. {_capitalized(remedy)} saves "
        f"{saving.share:.1%}{_condition(largest)}, with no change to the model."
    ]


def summary(result: ReplayResult) -> list[Block]:
    """Return each cause's figures, example and remedy, which stand first in the terminal and on the page."""
    causes = result.recomputed
    if not causes:
        return []
    head = ["computed again because of", "tokens saved"]
    rows = [[_words(cause.kind)[0], str(_Saving(cause.tokens, cause.share))] for cause in causes]
    if _figures_differ(causes):
        head[1:] = ["tokens saved, replies cached", "prompts only"]
        for row, cause in zip(rows, causes, strict=True):
            row.insert(1, str(_Saving(cause.tokens_with_cached_outputs, cause.share_with_cached_outputs)))
    blocks: list[Block] = [Table(head, rows)]
    for cause in causes:
        text = f"{_capitalized(_words(cause.kind)[0])}: {cause.example} Remedy: {cause.remedy}"
        if cause.after:
            text += f" The figure is what that saves{_condition(cause)}."
        blocks.append(text)
    return blocks


def sections(result: ReplayResult) -> list[Section]:
    """Return what only the page shows: how to read the figures."""
    if not result.recomputed:
        return []
    method = (
        "Each figure is the difference between two replays: of the traffic as it is, and with the remedy applied. "
        "Remedies are applied one on top of another, so the figures add up and no token is counted twice. A cause of "
        "under 1% is left out. Examples are masked where they have the usual shapes of keys, passwords, ids and "
        "e-mail addresses. Read them before you share this page."
    )
    return [Section("How recomputed tokens are counted", [method], folded=True)]


def _words(kind: str) -> tuple[str, str]:
    return _WORDS.get(kind, (kind, "its remedy"))  # A result may come from a later version.


def _figures_differ(causes: Sequence[Recomputed]) -> bool:
    """Whether caching replies changes a figure. It does not if the named cache keeps them, or the log has none."""
    return any(
        (cause.tokens, cause.share) != (cause.tokens_with_cached_outputs, cause.share_with_cached_outputs)
        for cause in causes
    )


def _condition(cause: Recomputed) -> str:
    """Say which other remedies a figure takes as applied, as in " on top of sorting the tools"."""
    if not cause.after:
        return ""
    return " on top of " + " and ".join(_words(kind)[1] for kind in cause.after)


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]

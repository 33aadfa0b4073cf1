"""What is recomputed and why, as `replay` shows it."""

from collections.abc import Sequence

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


def findings(result: ReplayResult) -> list[str]:
    """Return the sentences that lead the report. Their figures are for an ordinary server, which caches replies."""
    causes = result.recomputed
    if not causes:
        return []
    largest = max(causes, key=lambda cause: cause.tokens_with_cached_outputs)
    server, tokens, share = "a server that caches replies", largest.tokens_with_cached_outputs, _ordinary_share(causes)
    if len(causes) == 1:
        cause, remedy = _words(largest.kind)
        return [
            f"{_amount(tokens, share)} that {server} computes are avoidable, because of {cause}. "
            f"{_capitalized(remedy)} removes them, with no change to the model."
        ]
    total = sum(cause.tokens_with_cached_outputs for cause in causes)
    return [
        f"{_amount(total, share)} that {server} computes are avoidable, with no change to the model. The largest of "
        f"{len(causes)} causes is {_words(largest.kind)[0]}: {_words(largest.kind)[1]} removes "
        f"{largest.share_with_cached_outputs:.1%}{_condition(largest)}."
    ]


def summary(result: ReplayResult) -> list[Block]:
    """Return each cause's figures, example and remedy, which stand first in the terminal and on the page."""
    causes = result.recomputed
    if not causes:
        return []
    head = ["computed again because of", "tokens saved, replies cached"]
    rows = [
        [_words(cause.kind)[0], _saving(cause.tokens_with_cached_outputs, cause.share_with_cached_outputs)]
        for cause in causes
    ]
    if any(
        (cause.tokens, cause.share) != (cause.tokens_with_cached_outputs, _ordinary_share([cause])) for cause in causes
    ):
        head.append("only prompts cached")
        for row, cause in zip(rows, causes, strict=True):
            row.append(_saving(cause.tokens, cause.share))
    else:
        head[1] = "tokens saved"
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


def _ordinary_share(causes: Sequence[Recomputed]) -> float:
    return sum(cause.share_with_cached_outputs for cause in causes)


def _amount(tokens: int, share: float) -> str:
    return f"{tokens:,} of the tokens ({share:.1%})"


def _saving(tokens: int, share: float) -> str:
    return f"{tokens:,} ({share:.1%})" if tokens >= 0 else f"adds {-tokens:,} ({-share:.1%})"


def _condition(cause: Recomputed) -> str:
    """Say which other remedies a figure takes as applied, as in " on top of sorting the tools"."""
    if not cause.after:
        return ""
    return " on top of " + " and ".join(_words(kind)[1] for kind in cause.after)


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]

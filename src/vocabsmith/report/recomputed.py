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


_NOTABLY_LONGER = 0.01  # Of the prompts' tokens.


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
    server = "An ordinary server" if _figures_differ(causes) or result.engine.cache_outputs else "The server"
    savings = [_on_an_ordinary_server(cause) for cause in causes]
    if sum(saving.tokens for saving in savings) <= 0:
        server = "A server that caches only prompts"
        savings = [_in_the_named_cache(cause) for cause in causes]
    tokens, share = map(sum, zip(*savings, strict=True))
    opening = (
        f"{server} spends {share:.1%} of its prefill ({count_of(tokens, 'token')}) on text that it has seen before"
    )
    saving, largest = max(zip(savings, causes, strict=True), key=lambda pair: pair[0])
    cause, remedy = _words(largest.kind)
    if len(causes) == 1:
        finding = f"{opening}. The cause is {cause}. {_capitalized(remedy)} saves it"
    else:
        finding = f"{opening}. The largest of {len(causes)} causes is {cause}. {_capitalized(remedy)} saves "
        finding += f"{saving.share:.1%}{_condition(largest)}"
    if growth := _growth(result, largest):
        return [f"{finding}, but lengthens prompts by {growth:.1%}."]
    return [f"{finding}, with no change to the model."]


def summary(result: ReplayResult) -> list[Block]:
    """Return the causes' figures, and then each one's example and remedy. They stand first in the report."""
    causes = sorted(result.recomputed, key=_on_an_ordinary_server, reverse=True)
    if not causes:
        return []
    blocks: list[Block] = [_causes_table(causes)]
    for number, cause in enumerate(causes, 1):
        remedy = f"Remedy: {cause.remedy}"
        if growth := _growth(result, cause):
            remedy += (
                f" Prompts grow by {growth:.1%}, the longest to {cause.longest_prompt:,} tokens. Cached tokens take "
                "room and time too."
            )
        blocks += [f"{number}. {_capitalized(_words(cause.kind)[0])}. {cause.example}", remedy]
    return blocks


def scope(result: ReplayResult) -> list[Block]:
    """Say so if no cause was found, or if only some could be sought."""
    if result.decoding is None:  # The result is from before causes were sought.
        return []
    sentences = []
    if not result.recomputed:
        sentences.append("No cause of recomputed tokens was found.")
    if not result.arms[0].fresh_by_role:
        sentences.append("Without the prompts' text, only eviction and routing were looked for.")
    return [" ".join(sentences)] if sentences else []


def sections(result: ReplayResult) -> list[Section]:
    """Return what only the page shows: how to read the figures."""
    if not result.recomputed:
        return []
    method = (
        "Each figure is the difference between two replays: without the remedy, and with it. Remedies are applied one "
        "on top of another, so the figures add up and no token is counted twice. A cause of under 1% is left out, "
        "unless another remedy needs it. Examples are masked where they have the usual shapes of keys, passwords, ids "
        "and e-mail addresses. Read them before you share this page."
    )
    return [Section("How recomputed tokens are counted", [method], folded=True)]


def _causes_table(causes: Sequence[Recomputed]) -> Table:
    """Return a numbered row for each cause, with its figures and the rows whose remedies they take as applied."""
    number_of = {cause.kind: str(number) for number, cause in enumerate(causes, 1)}
    columns = {"computed again because of": [f"{number_of[cause.kind]}. {_words(cause.kind)[0]}" for cause in causes]}
    columns["tokens saved"] = [str(_on_an_ordinary_server(cause)) for cause in causes]
    if _figures_differ(causes):
        columns["if only prompts are cached"] = [str(_in_the_named_cache(cause)) for cause in causes]
    has_conditions = any(cause.after for cause in causes)
    if has_conditions:
        columns["after mending"] = [", ".join(sorted(number_of[kind] for kind in cause.after)) for cause in causes]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), prose=int(has_conditions))


def _on_an_ordinary_server(cause: Recomputed) -> _Saving:
    return _Saving(cause.tokens_with_cached_outputs, cause.share_with_cached_outputs)


def _in_the_named_cache(cause: Recomputed) -> _Saving:
    return _Saving(cause.tokens, cause.share)


def _growth(result: ReplayResult, cause: Recomputed) -> float | None:
    """Return by what share a remedy lengthens the prompts, if that is worth a word."""
    growth = cause.added_prompt_tokens / max(result.arms[0].prompt_tokens, 1)
    return growth if growth >= _NOTABLY_LONGER else None


def _words(kind: str) -> tuple[str, str]:
    return _WORDS.get(kind, (kind, "its remedy"))  # A result may come from a later version.


def _figures_differ(causes: Sequence[Recomputed]) -> bool:
    """Whether caching replies changes a figure. It does not if the named cache keeps them, or the log has none."""
    return any(_in_the_named_cache(cause) != _on_an_ordinary_server(cause) for cause in causes)


def _condition(cause: Recomputed) -> str:
    """Say which other remedies a figure takes as applied, as in " on top of sorting the tools"."""
    if len(cause.after) > 1:
        return f" on top of {len(cause.after)} other remedies"
    return "".join(f" on top of {_words(kind)[1]}" for kind in cause.after)


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]

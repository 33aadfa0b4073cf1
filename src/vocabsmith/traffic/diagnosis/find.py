"""Find what is recomputed. Each figure is the difference between two simulations: before a remedy, and after it.

Remedies are applied one on top of another, at each step the one that removes the most. So no token is counted twice,
and a fault that another hides is found once that one is mended.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from vocabsmith.traffic.diagnosis.draft import Draft, Version
from vocabsmith.traffic.diagnosis.fixed_text import move_fixed_text
from vocabsmith.traffic.diagnosis.history import keep_history
from vocabsmith.traffic.diagnosis.result import (
    EDITED_HISTORY,
    EVICTION,
    FIXED_TEXT,
    ROUTING,
    TEMPLATE,
    TIMESTAMP,
    TOOL_ORDER,
    Recomputed,
)
from vocabsmith.traffic.diagnosis.rewriting import only_append
from vocabsmith.traffic.diagnosis.serving import mended_cache, serving_example, serving_remedy
from vocabsmith.traffic.diagnosis.timestamps import hold_timestamps
from vocabsmith.traffic.diagnosis.tool_order import sort_tools
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.caches import CacheOutcome, PrefixCache
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.tree import Tree

Kinds = frozenset[str]

# In the order in which they are applied. The first two render messages anew, which would undo the others.
_PROMPT_REMEDIES: dict[str, Callable[[Draft, Version], Version | None]] = {
    TOOL_ORDER: sort_tools,
    EDITED_HISTORY: keep_history,
    TIMESTAMP: hold_timestamps,
    TEMPLATE: only_append,
    FIXED_TEXT: move_fixed_text,
}
_SERVING_KINDS = (ROUTING, EVICTION)
_BEFORE_FIXED_TEXT = (TOOL_ORDER, TIMESTAMP)  # What these block is fixed text too, but the fault is theirs.

# A cause is left out if its remedy removes less than this.
_LEAST_SHARE = 0.01
_LEAST_TOKENS = 64
_ABOUT_THE_SAME = 0.02


def find_recomputed(
    baseline: Baseline, cache: PrefixCache, *, chat: ChatTokenizer, conversations: Sequence[Conversation] = ()
) -> tuple[Recomputed, ...]:
    """Return what is recomputed in traffic that has text, the largest first."""
    draft = Draft(baseline, chat)
    places = [request.source.place for request in baseline.prompts.requests]
    return _causes(_Trials(draft.tree(draft.original), cache, draft, places))


def find_recomputed_in_tree(tree: Tree, cache: PrefixCache) -> tuple[Recomputed, ...]:
    """Return what is recomputed in traffic of which only the shared prefixes are known, the largest first."""
    return _causes(_Trials(tree, cache))


class _Gain(NamedTuple):
    """The fresh tokens that a remedy removes."""

    named: int  # In the cache that the user named.
    ordinary: int  # In one that keeps replies too.


class _Trials:
    """Serves the traffic with any set of remedies. Nothing is mended, encoded or served twice."""

    def __init__(self, tree: Tree, cache: PrefixCache, draft: Draft | None = None, places: Sequence[str] = ()) -> None:
        """`tree` has the replies, where they are known. Without a draft, only the cache can be mended."""
        self._cache = cache
        self._draft = draft
        self._places = places
        self._original = draft.original if draft else Version(requests=())
        self._versions: dict[tuple[Version, str], Version | None] = {}
        self._tree = tree
        self._outcomes: dict[tuple[Version, PrefixCache, bool], CacheOutcome] = {}
        self._outputs = (cache.settings.cache_outputs, True)  # Whether each cache of a `_Gain` keeps them.

    def kinds(self) -> list[str]:
        """Return the kinds whose remedies change anything."""
        kinds = list(self._mended(frozenset(_PROMPT_REMEDIES)))
        return kinds + [kind for kind in _SERVING_KINDS if mended_cache(self._cache, frozenset([kind])) != self._cache]

    def fresh(self, kinds: Kinds) -> _Gain:
        """Return the fresh tokens that are left after some remedies."""
        return _Gain(*(int(self._outcome(kinds, keep_outputs=keep).fresh.sum()) for keep in self._outputs))

    def gain(self, kind: str, applied: Kinds) -> _Gain:
        before, after = self.fresh(applied), self.fresh(applied | {kind})
        return _Gain(before.named - after.named, before.ordinary - after.ordinary)

    def matters(self, kind: str, applied: Kinds) -> bool:
        """Whether a remedy removes enough, in either cache, and not just by shifting where the blocks end."""
        for keep, gain, fresh in zip(self._outputs, self.gain(kind, applied), self.fresh(applied), strict=True):
            least = max(_LEAST_SHARE * fresh, _LEAST_TOKENS)
            if least <= gain < least + self._cache.settings.block_size * len(self._tree.prompts):
                gain = self._unrounded(applied, keep_outputs=keep) - self._unrounded(
                    applied | {kind}, keep_outputs=keep
                )
            if gain >= least:
                return True
        return False

    def example_and_remedy(self, kind: str, applied: Kinds) -> tuple[str, str]:
        if kind in _SERVING_KINDS:
            keep = self._outputs[0] or self.gain(kind, applied).named <= 0
            before, after = (self._outcome(kinds, keep_outputs=keep) for kinds in (applied, applied | {kind}))
            return serving_example(kind, before, after, self._places), serving_remedy(kind, self._cache)
        version = self._mended(applied | {kind})[kind]
        return version.example, version.remedy

    def _mended(self, kinds: Kinds) -> dict[str, Version]:
        """Return the version after each of these remedies that finds something to mend."""
        versions = {}
        version = self._original
        for kind, remedy in _PROMPT_REMEDIES.items():
            if kind in kinds and self._draft is not None:
                if (version, kind) not in self._versions:
                    self._versions[version, kind] = remedy(self._draft, version)
                if mended := self._versions[version, kind]:
                    versions[kind] = version = mended
        return versions

    def _outcome(self, kinds: Kinds, *, keep_outputs: bool) -> CacheOutcome:
        *_, version = self._original, *self._mended(kinds).values()
        tree = self._draft.tree(version) if self._draft else self._tree
        cache = mended_cache(self._cache, kinds)
        keep_outputs = keep_outputs and tree.stored != tree.prompts
        if (version, cache, keep_outputs) not in self._outcomes:
            served = tree if keep_outputs else replace(tree, stored=tree.prompts)
            self._outcomes[version, cache, keep_outputs] = cache.serve(served)
        return self._outcomes[version, cache, keep_outputs]

    def _unrounded(self, kinds: Kinds, *, keep_outputs: bool) -> int:
        tree = self._outcome(kinds, keep_outputs=keep_outputs).tree
        return int((tree.lengths() - mended_cache(self._cache, kinds).unrounded_hits(tree)).sum())


def _causes(trials: _Trials) -> tuple[Recomputed, ...]:
    causes: list[Recomputed] = []
    applied: Kinds = frozenset()
    waiting = trials.kinds()
    while waiting:
        ready = [kind for kind in waiting if kind != FIXED_TEXT or not set(waiting) & set(_BEFORE_FIXED_TEXT)]
        gains = {kind: trials.gain(kind, applied) for kind in ready}
        kind = max(gains, key=lambda kind: sum(gains[kind]))
        waiting.remove(kind)
        # A remedy that removes little is still listed if the later ones need it.
        for context in (applied, applied.union(waiting)):
            if trials.matters(kind, context):
                causes.append(_cause(trials, kind, [cause.kind for cause in causes], shown_after=context))
                applied |= {kind}
                break
    return tuple(sorted(causes, key=lambda cause: (-cause.tokens, -cause.tokens_with_cached_outputs)))


def _cause(trials: _Trials, kind: str, applied: list[str], *, shown_after: Kinds) -> Recomputed:
    """Describe a remedy that is applied after some others. Its example is of the traffic after `shown_after`."""
    gain, whole = trials.gain(kind, frozenset(applied)), trials.fresh(frozenset())
    # Fixed text is never tried before the faults that it would take for its own.
    earliest = frozenset(applied) & frozenset(_BEFORE_FIXED_TEXT if kind == FIXED_TEXT else ())
    alone = trials.gain(kind, earliest)
    if all(abs(first - second) <= _ABOUT_THE_SAME * abs(first) for first, second in zip(gain, alone, strict=True)):
        applied = [other for other in applied if other in earliest]
    example, remedy = trials.example_and_remedy(kind, shown_after)
    return Recomputed(
        kind=kind,
        tokens=gain.named,
        tokens_with_cached_outputs=gain.ordinary,
        share=gain.named / max(whole.named, 1),
        share_with_cached_outputs=gain.ordinary / max(whole.ordinary, 1),
        after=tuple(applied),
        example=example,
        remedy=remedy,
    )

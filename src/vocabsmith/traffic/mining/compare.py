"""Serve the same requests under several tokenizers, and compare the work."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vocabsmith.common.printable import count_of
from vocabsmith.metrics.intervals import ratio_interval
from vocabsmith.native import Array
from vocabsmith.native.utf8 import END_BYTE
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch import added_literals
from vocabsmith.traffic.mining.result import Arm, CapacityPoint, LiteralUse, Saving
from vocabsmith.traffic.workload.caches import CacheSettings, cached_tokens, fitting
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.encoded import Encoded, encode_all, encode_replies
from vocabsmith.traffic.workload.prompts import Prompts
from vocabsmith.traffic.workload.tree import Tree

_SWEEP_POINTS = 7


@dataclass(frozen=True)
class CacheOutcome:
    """Each request's tokens under one tokenizer and one cache."""

    tree: Tree
    cached: Array
    fresh: Array

    @classmethod
    def of(cls, tree: Tree, engine: CacheSettings) -> "CacheOutcome":
        cached = cached_tokens(tree, engine)
        return cls(tree, cached, tree.lengths() - cached)

    def arm(self, name: str, engine: CacheSettings, profile: Profile) -> Arm:
        cached, fresh = int(self.cached.sum()), int(self.fresh.sum())
        time = float(profile.milliseconds(self.cached, self.fresh).sum())
        return Arm(name, cached + fresh, cached, fresh, time, {}, int((~fitting(self.tree, engine)).sum()))


class Comparison:
    """The base's side of a comparison, worked out once."""

    def __init__(
        self, base: LoadedTokenizer, encoded: Encoded, engine: CacheSettings, profile: Profile, seed: int
    ) -> None:
        self._base, self._encoded, self._engine, self._profile, self._seed = base, encoded, engine, profile, seed
        self._prompts: Prompts = encoded.prompts
        self._conversations = np.unique(
            [request.conversation for request in self._prompts.requests], return_inverse=True
        )[1]
        self.served = self._serve(encoded, engine.cache_outputs)

    def _serve(self, encoded: Encoded, cache_outputs: bool) -> CacheOutcome:
        return CacheOutcome.of(encoded.tree(self._replies if cache_outputs else None), self._engine)

    @functools.cached_property
    def _replies(self) -> list[Array]:
        return encode_replies(self._prompts, self._base)

    def _encode(self, patch: LoadedTokenizer) -> Encoded:
        return Encoded(self._prompts, encode_all(self._prompts.segments, patch))

    def saving(self, before: Array, after: Array) -> Saving:
        old, new = (np.bincount(self._conversations, values) for values in (before, after))
        return Saving(float(1 - new.sum() / old.sum()) if old.sum() else 0, ratio_interval(old - new, old, self._seed))

    def fresh_saving(self, patch: LoadedTokenizer) -> Saving:
        return self.saving(self.served.fresh, self._serve(self._encode(patch), self._engine.cache_outputs).fresh)

    def arms(self, patches: Sequence[LoadedTokenizer]) -> tuple[tuple[Arm, ...], tuple[CapacityPoint, ...]]:
        """Return the base's arm and each patch's, and the same at several capacities."""
        base, profile = self.served, self._profile
        arms, trees = [self._arm(self._base.name, self._encoded, base)], [base.tree]
        has_replies = any(request.reply for request in self._prompts.requests)
        base_with_outputs = self._serve(self._encoded, True) if patches and has_replies else None
        fresh_text = self._fresh_text() if patches else {}
        for patch in patches:
            encoded = self._encode(patch)
            served = self._serve(encoded, self._engine.cache_outputs)
            literals = self._uses(patch, encoded, served, fresh_text)
            arm = replace(
                self._arm(patch.name, encoded, served),
                fresh_saving=self.saving(base.fresh, served.fresh),
                prompt_saving=self.saving(base.cached + base.fresh, served.cached + served.fresh),
                time_saving=self.saving(*(profile.milliseconds(one.cached, one.fresh) for one in (base, served))),
                saving_with_cached_outputs=self.saving(base_with_outputs.fresh, self._serve(encoded, True).fresh)
                if base_with_outputs
                else None,
                longer_requests=int((served.tree.lengths() > base.tree.lengths()).sum()),
                costlier_requests=int((served.fresh > base.fresh).sum()),
                separate_estimates=sum(one.separate_estimate for one in literals) if literals else None,
                literals=literals,
            )
            arms.append(arm)
            trees.append(served.tree)
        return tuple(arms), sweep(trees, self._engine, profile)

    def _arm(self, name: str, encoded: Encoded, served: CacheOutcome) -> Arm:
        roles = Counter[str]()
        for _, node, start in encoded.tails(served.fresh):
            roles[self._prompts.roles[node]] += len(encoded.ids[self._prompts.segment_of[node]]) - start
        return replace(served.arm(name, self._engine, self._profile), fresh_by_role=dict(roles.most_common()))

    def _fresh_parts(self, encoded: Encoded, served: CacheOutcome) -> Counter[tuple[int, int]]:
        return Counter((self._prompts.segment_of[node], start) for _, node, start in encoded.tails(served.fresh))

    def _fresh_text(self) -> dict[int, bytes]:
        """The text that the base computes, joined by how many times it does."""
        texts: dict[int, list[str]] = {}
        parts = self._fresh_parts(self._encoded, self.served)
        cut = [part for part in parts if part[1]]
        decoded = dict(
            zip(
                cut,
                self._base.decode([self._encoded.ids[segment][start:].tolist() for segment, start in cut]),
                strict=True,
            )
        )
        for part, times in parts.items():
            texts.setdefault(times, []).append(decoded.get(part, self._prompts.segments[part[0]]))
        return {times: END_BYTE.join(map(str.encode, group)) for times, group in texts.items()}

    def _uses(
        self, patch: LoadedTokenizer, encoded: Encoded, served: CacheOutcome, fresh_text: dict[int, bytes]
    ) -> tuple[LiteralUse, ...]:
        if not (isinstance(self._base, JsonTokenizer) and isinstance(patch, JsonTokenizer)):
            return ()
        literals = added_literals(self._base, patch)
        uses = np.zeros(max(patch.backend.get_vocab().values()) + 1, np.int64)
        for (segment, start), times in self._fresh_parts(encoded, served).items():
            np.add.at(uses, encoded.ids[segment][start:], times)
        listed = []
        for (literal, index), pieces in zip(literals.items(), self._base.ids(list(literals)), strict=True):
            alone = sum(times * text.count(literal.encode()) for times, text in fresh_text.items())
            removed = len(pieces) - 1
            listed.append(
                LiteralUse(index, literal, tuple(pieces), int(uses[index]), int(uses[index]) * removed, alone * removed)
            )
        return tuple(listed)


def sweep(trees: Sequence[Tree], engine: CacheSettings, profile: Profile) -> tuple[CapacityPoint, ...]:
    """From a cache that just holds the longest request to one that never evicts. One slot has no such choice."""
    if engine.name == "llama.cpp":
        return ()
    least = max(max(tree.depths) for tree in trees) + engine.block_size
    most = max(
        sum(depth - trees[0].depths[parent] for depth, parent in zip(trees[0].depths, trees[0].parents, strict=True)),
        least,
    )
    steps = np.geomspace(least, most, _SWEEP_POINTS, endpoint=False)
    capacities = sorted(
        {int(-(-step // (unit := 10 ** max(len(str(int(step))) - 2, 0))) * unit) for step in steps.tolist()}
    )
    points = []
    for capacity in (*capacities, None):
        sized = replace(engine, capacity=capacity)
        arms = [CacheOutcome.of(tree, sized).arm("", sized, profile) for tree in trees]
        points.append(
            CapacityPoint(capacity, tuple(arm.fresh_tokens for arm in arms), tuple(arm.prefill_ms for arm in arms))
        )
    return tuple(points)


def caveats(arms: Sequence[Arm], engine: CacheSettings) -> Iterator[str]:
    if arms[0].too_long:
        many = count_of(arms[0].too_long, "request")
        yield f"--capacity is too small for {many}. They were counted as all fresh; an engine would refuse them."
    for arm in arms[1:]:
        plain, kept = arm.fresh_saving, arm.saving_with_cached_outputs
        if plain and plain.share < 0:
            hint = " Only the `exact` selector allows for cached outputs." * engine.cache_outputs
            yield f"{arm.name} adds {-plain.share:.1%} to the work.{hint}"
        if plain and kept and not engine.cache_outputs and kept.share < plain.share - 0.02:
            yield (
                f"{arm.name} saves {plain.share:.1%} when only prompts are cached, and {kept.share:.1%} where the "
                "engine also keeps what the model wrote: the next prompt respells each reply, which then misses. "
                "See --cache-outputs and --spare-replies."
            )

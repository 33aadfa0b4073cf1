"""Serve the same requests under several tokenizers, and compare the work. Each tokenizer's figures are an *arm*."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vocabsmith.common.printable import count_of
from vocabsmith.metrics.intervals import ratio_interval
from vocabsmith.native import Array
from vocabsmith.native.utf8 import END_BYTE
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch import added_literals
from vocabsmith.traffic.mining.result import Arm, CapacityPoint, LiteralUse, Saving
from vocabsmith.traffic.mining.sweep import sweep_capacities
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.caches import CacheOutcome, CacheSettings
from vocabsmith.traffic.workload.encoded import Encoded
from vocabsmith.traffic.workload.simulator import Simulator

_NOTABLE_LOSS = 0.02  # Of the saving, where outputs are cached too.


class Compared(NamedTuple):
    """The base's arm and then each patch's, and the same at several capacities."""

    arms: tuple[Arm, ...]
    sweep: tuple[CapacityPoint, ...]


def arm_of(name: str, outcome: CacheOutcome, simulator: Simulator) -> Arm:
    """Add up the requests' counts. The arm has no roles, and no comparison with a base."""
    cached, fresh = int(outcome.cached.sum()), int(outcome.fresh.sum())
    return Arm(
        name=name,
        prompt_tokens=cached + fresh,
        cached_tokens=cached,
        fresh_tokens=fresh,
        prefill_ms=float(simulator.profile.milliseconds(outcome.cached, outcome.fresh).sum()),
        fresh_by_role={},
        too_long=int((~simulator.cache.fits(outcome.tree)).sum()),
    )


class Comparison:
    """Compares patches with a base on some prompts. The base's side is worked out once."""

    def __init__(self, baseline: Baseline, simulator: Simulator, *, seed: int) -> None:
        """`seed` is for the bootstrap."""
        self.baseline = baseline
        self._base = baseline.tokenizer
        self._simulator = simulator
        self._seed = seed
        self.encoded = baseline.encoded
        self.prompts = baseline.prompts
        # By request: its conversation, numbered without gaps. Intervals draw whole conversations.
        conversations = [request.conversation for request in self.prompts.requests]
        _, self._conversation_of = np.unique(conversations, return_inverse=True)
        self.base_outcome = simulator.cache.serve(baseline.tree(keep_outputs=simulator.cache.settings.cache_outputs))

    def fresh_saving(self, patch: LoadedTokenizer) -> Saving:
        """Return the share of the base's fresh tokens that a patch removes."""
        outcome = self._serve(Encoded.of(self.prompts, patch))
        return self._saving(self.base_outcome.fresh, outcome.fresh)

    def compare(self, patches: Sequence[LoadedTokenizer]) -> Compared:
        """Return every figure of the base and of each patch."""
        arms = [self._arm(self._base.name, self.encoded, self.base_outcome)]
        trees = [self.base_outcome.tree]
        for patch in patches:
            encoded = Encoded.of(self.prompts, patch)
            outcome = self._serve(encoded)
            arms.append(self._patch_arm(patch, encoded, outcome))
            trees.append(outcome.tree)
        return Compared(tuple(arms), sweep_capacities(trees, self._simulator))

    def _serve(self, encoded: Encoded) -> CacheOutcome:
        """Serve the prompts from the cache that the user asked for."""
        if self._simulator.cache.settings.cache_outputs:
            return self._serve_keeping_outputs(encoded)
        return self._simulator.cache.serve(encoded.tree())

    def _serve_keeping_outputs(self, encoded: Encoded) -> CacheOutcome:
        return self._simulator.cache.serve(encoded.tree(self.baseline.replies))

    @functools.cached_property
    def _base_fresh_keeping_outputs(self) -> Array:
        return self._simulator.cache.serve(self.baseline.tree(keep_outputs=True)).fresh

    def _saving(self, before: Array, after: Array) -> Saving:
        """Return by what share a figure of each request falls in total, with its interval over conversations."""
        old = np.bincount(self._conversation_of, before)
        new = np.bincount(self._conversation_of, after)
        share = float(1 - new.sum() / old.sum()) if old.sum() else 0
        return Saving(share, ratio_interval(old - new, old, self._seed))

    def _arm(self, name: str, encoded: Encoded, outcome: CacheOutcome) -> Arm:
        """Return a tokenizer's totals, with its fresh tokens by role."""
        roles = Counter[str]()
        for _, node, start in encoded.tails(outcome.fresh):
            roles[self.prompts.roles[node]] += encoded.ids.lengths[self.prompts.segment_of[node]] - start
        return replace(arm_of(name, outcome, self._simulator), fresh_by_role=dict(roles.most_common()))

    def _patch_arm(self, patch: LoadedTokenizer, encoded: Encoded, outcome: CacheOutcome) -> Arm:
        """Return a patch's totals, and how they compare with the base's."""
        base, profile = self.base_outcome, self._simulator.profile
        base_lengths, lengths = base.tree.lengths(), outcome.tree.lengths()
        base_times = profile.milliseconds(base.cached, base.fresh)
        times = profile.milliseconds(outcome.cached, outcome.fresh)
        with_outputs = None
        if self.prompts.replies:
            with_outputs = self._saving(self._base_fresh_keeping_outputs, self._serve_keeping_outputs(encoded).fresh)
        literals = self._literal_uses(patch, encoded, outcome)
        return replace(
            self._arm(patch.name, encoded, outcome),
            fresh_saving=self._saving(base.fresh, outcome.fresh),
            prompt_saving=self._saving(base_lengths, lengths),
            time_saving=self._saving(base_times, times),
            saving_with_cached_outputs=with_outputs,
            longer_requests=int((lengths > base_lengths).sum()),
            costlier_requests=int((outcome.fresh > base.fresh).sum()),
            separate_estimates=sum(literal.separate_estimate for literal in literals) if literals else None,
            literals=literals,
        )

    def _literal_uses(self, patch: LoadedTokenizer, encoded: Encoded, outcome: CacheOutcome) -> tuple[LiteralUse, ...]:
        """Count each of a patch's literals among its fresh tokens, and in the text that the base computes."""
        if not (isinstance(self._base, JsonTokenizer) and isinstance(patch, JsonTokenizer)):
            return ()
        uses_by_id = np.zeros(max(patch.backend.get_vocab().values()) + 1, np.int64)
        for (segment, start), times in self._fresh_parts(encoded, outcome).items():
            np.add.at(uses_by_id, encoded.ids[segment][start:], times)

        literals = added_literals(self._base, patch)
        listed = []
        for (literal, token_id), pieces in zip(literals.items(), self._base.ids(list(literals)), strict=True):
            uses = int(uses_by_id[token_id])
            uses_if_alone = sum(times * text.count(literal.encode()) for times, text in self._base_fresh_text.items())
            saved_per_use = len(pieces) - 1
            use = LiteralUse(
                id=token_id,
                literal=literal,
                pieces=tuple(pieces),
                uses=uses,
                replaced=uses * saved_per_use,
                separate_estimate=uses_if_alone * saved_per_use,
            )
            listed.append(use)
        return tuple(listed)

    def _fresh_parts(self, encoded: Encoded, outcome: CacheOutcome) -> Counter[tuple[int, int]]:
        """Count how often each (segment, start) is computed: the segment's tokens from the one at `start` on."""
        return Counter((self.prompts.segment_of[node], start) for _, node, start in encoded.tails(outcome.fresh))

    @functools.cached_property
    def _base_fresh_text(self) -> dict[int, bytes]:
        """For each number of times, all the text that the base computes so often. No literal spans the joints."""
        parts = self._fresh_parts(self.encoded, self.base_outcome)
        cut_parts = [(segment, start) for segment, start in parts if start > 0]
        cut_texts = self._base.decode([self.encoded.ids[segment][start:].tolist() for segment, start in cut_parts])
        text_of_cut = dict(zip(cut_parts, cut_texts, strict=True))
        by_times: dict[int, list[str]] = {}
        for (segment, start), times in parts.items():
            text = text_of_cut[segment, start] if start > 0 else self.prompts.segments[segment]
            by_times.setdefault(times, []).append(text)
        return {times: END_BYTE.join(map(str.encode, texts)) for times, texts in by_times.items()}


def arm_warnings(arms: Sequence[Arm], cache: CacheSettings) -> Iterator[str]:
    """Warn of requests that do not fit, of a patch that adds work, and of one that cached outputs would undo."""
    if arms[0].too_long:
        requests = count_of(arms[0].too_long, "request")
        yield f"--capacity is too small for {requests}. They were counted as all fresh; an engine would refuse them."
    for arm in arms[1:]:
        saving, with_outputs = arm.fresh_saving, arm.saving_with_cached_outputs
        if saving is None:
            continue
        if saving.share < 0:
            hint = " Only the `exact` selector allows for cached outputs." if cache.cache_outputs else ""
            yield f"{arm.name} adds {-saving.share:.1%} to the work.{hint}"
        if with_outputs and not cache.cache_outputs and with_outputs.share < saving.share - _NOTABLE_LOSS:
            yield (
                f"{arm.name} saves {saving.share:.1%} when only prompts are cached, and {with_outputs.share:.1%} where "
                "the engine also keeps what the model wrote: the next prompt respells each reply, which then misses. "
                "See --cache-outputs and --spare-replies."
            )

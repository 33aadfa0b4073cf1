"""The traffic that a selector learns from: each distinct segment once, with how often each token is computed."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.native import Array
from vocabsmith.native.utf8 import END_BYTE
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.traffic.mining.own_selector import Segment
from vocabsmith.traffic.mining.screen import Screen
from vocabsmith.traffic.mining.search import PADDING, Finder
from vocabsmith.traffic.mining.secrets import secret_spans
from vocabsmith.traffic.workload.caches import CacheSettings, unrounded
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.encoded import Encoded, encode_replies, in_batches
from vocabsmith.traffic.workload.prompts import ROOT, Prompts

BARRIER = -1


class TrafficIndex:
    """What our selectors are given. A user's own may rely only on what `own_selector` lists."""

    def __init__(
        self,
        prompts: Prompts,
        groups: Sequence[int],
        screen: Screen,
        engine: CacheSettings,
        profile: Profile,
        min_conversations: int,
    ) -> None:
        """`groups` numbers each conversation. Those that share a number count as one."""
        self._screen, self.min_conversations, self.base = screen, min_conversations, screen.base
        self.data = END_BYTE.join([*map(str.encode, prompts.segments), PADDING])
        if len(self.data) >= 2**31:
            raise VocabsmithError("the traffic has over 2 GB of distinct text. Mine on a shorter period.")
        ids, starts = zip(*_encode(prompts.segments, self.base), strict=True)
        self.encoded = Encoded(prompts, list(ids))
        # One slot for each token, and one after each segment. A slot's bytes run up to the next slot's.
        self.first_slots = np.cumsum([0, *(len(one) + 1 for one in ids)])
        self.first_bytes = np.cumsum([0, *(int(one[-1]) + 1 for one in starts)])
        self.starts = np.concatenate(
            [*(one + first for one, first in zip(starts, self.first_bytes, strict=False)), self.first_bytes[-1:]]
        ).astype(np.int32)
        self.ids = np.concatenate([part for one in ids for part in (one, [BARRIER])] + [[BARRIER]]).astype(np.int32)
        spans = [np.arange(start, stop, dtype=np.int32) for start, stop in secret_spans(self.data)]
        self._secret_places = np.unique(np.concatenate([np.empty(0, np.int32), *spans]))
        self.counts, self._holders = _presence(prompts, groups)
        self.forecasts: dict[str, int] = {}  # The fresh tokens that each literal removes, where a selector can say.
        self.fresh, self.fresh_time = self._weigh(engine, profile, engine.cache_outputs)
        # By slot: how often it is cached only because the model wrote it in these very tokens.
        self.written = self._weigh(engine, profile, False)[0] - self.fresh if engine.cache_outputs else None

    def stretches(self) -> Iterator[Segment]:
        for at, (text, ids) in enumerate(zip(self.encoded.prompts.segments, self.encoded.ids, strict=True)):
            yield Segment(text, ids, int(self.counts[at]), self.fresh[self.first_slots[at] :][: len(ids)])

    def allows(self, literal: str) -> bool:
        return self.objection(literal) is None

    def objection(self, literal: str) -> str | None:
        if reason := self._screen.objection(literal):
            return reason
        if self.conversations_with(literal, self.min_conversations) < self.min_conversations:
            return f"is in fewer than {self.min_conversations} conversations, secrets and addresses aside"
        return None

    def might_allow(self, literal: str) -> bool:
        """The quickest of the tests, which spares a selector most of its wasted work."""
        return not self._screen.crosses_the_prompt(literal)

    def conversations_with(self, literal: str, enough: int | None = None) -> int:
        data = literal.encode()
        places = self.finder.find(data)
        places = places[
            np.searchsorted(self._secret_places, places) == np.searchsorted(self._secret_places, places + len(data))
        ]
        holders: set[int] = set()
        for segment in np.unique(np.searchsorted(self.first_bytes, places, "right") - 1).tolist():
            holders |= self._holders[segment]
            if enough and len(holders) >= enough:
                break
        return len(holders)

    @functools.cached_property
    def finder(self) -> Finder:
        return Finder(np.frombuffer(self.data, np.uint8))

    @functools.cached_property
    def tokens(self) -> Array:
        """The ids, with BARRIER for each token that no literal may hold: added, unknown, or part of a secret."""
        barred = np.isin(self.ids, [*self.base.backend.get_added_tokens_decoder(), self.base.unknown_id or BARRIER])
        barred[np.searchsorted(self.starts, self._secret_places, "right") - 1] = True
        return np.where(barred, BARRIER, self.ids).astype(np.int32)

    def by_slot(self, by_segment: Array) -> Array:
        return np.repeat(by_segment, np.diff(self.first_slots))

    def spread(self) -> Array:
        """By segment: how many conversations hold it."""
        return np.array(list(map(len, self._holders)), np.int64)

    def owners(self) -> Array:
        """By segment: the first conversation that holds it."""
        return np.array([min(holders, default=0) for holders in self._holders], np.int64)

    def literal_at(self, slot: int, pieces: int) -> str:
        return self.data[self.starts[slot] : self.starts[slot + pieces]].decode(errors="replace")

    def _weigh(self, engine: CacheSettings, profile: Profile, outputs: bool) -> tuple[Array, Array]:
        """By slot: how often it is computed, and to scale, the time that this takes."""
        tree = self.encoded.tree(encode_replies(self.encoded.prompts, self.base) if outputs else None)
        lengths = tree.lengths()
        tails = np.array(list(self.encoded.tails(lengths - unrounded(tree, engine))), np.int64).reshape(-1, 3)
        segments = np.array(self.encoded.prompts.segment_of)[tails[:, 1]]
        begins, ends = self.first_slots[segments] + tails[:, 2], self.first_slots[segments + 1]

        def summed(weights: Array) -> Array:
            steps = np.zeros(self.first_slots[-1] + 1, np.int64)
            np.add.at(steps, begins, weights)
            np.subtract.at(steps, ends, weights)
            return np.cumsum(steps, out=steps)[:-1]

        marginal = profile.marginal(lengths)
        times = np.rint(1000 * marginal / marginal.max()).astype(np.int64)
        return summed(np.ones(len(tails), np.int64)), summed(times[tails[:, 0]])


def _encode(texts: Sequence[str], tokenizer: JsonTokenizer) -> Iterator[tuple[Array, Array]]:
    """Yield each text's ids, and the byte at which each token starts, then the text's length.

    A token that starts inside a character is placed one byte into it, so that a literal cut there is no valid text.
    """
    for batch in in_batches(texts, f"Tokenizing with {tokenizer.name}"):
        for text, encoding in zip(batch, tokenizer.encodings(batch), strict=True):
            spans = np.fromiter(itertools.chain.from_iterable(encoding.offsets), np.int64).reshape(-1, 2)
            starts = np.append(spans[:, 0], len(text))
            if not text.isascii():
                data = np.frombuffer(text.encode() + END_BYTE, np.uint8)
                starts = np.flatnonzero(data & 0xC0 != 0x80)[starts]
                starts[1:-1] += spans[1:, 0] < spans[:-1, 1]
            yield np.array(encoding.ids, np.int32), np.maximum.accumulate(starts).astype(np.int32)


def _presence(prompts: Prompts, groups: Sequence[int]) -> tuple[Array, list[set[int]]]:
    """By segment: how many prompts hold it, and which conversations."""
    through = [0] * len(prompts.parents)
    holders: list[set[int]] = [set() for _ in prompts.segments]
    visited = set()
    for request in prompts.requests:
        through[request.node] += 1
        node, group = request.node, groups[request.conversation]
        while node != ROOT and (node, group) not in visited:
            visited.add((node, group))
            holders[prompts.segment_of[node]].add(group)
            node = prompts.parents[node]
    counts = np.zeros(len(prompts.segments), np.int64)
    for node in reversed(range(len(through))):
        counts[prompts.segment_of[node]] += through[node]
        if prompts.parents[node] != ROOT:
            through[prompts.parents[node]] += through[node]
    return counts, holders

"""The traffic that a selector learns from: each distinct segment once, with how often each token is computed.

The segments' bytes lie end to end in `data`, with an end byte after each. Arrays "by slot" have an entry for each
token, and one for each end byte. The segments "ab c" and "d", whose tokens are "ab", " c" and "d", give:

    slot      0    1    2         3   4
    bytes     ab   ␣c   end       d   end
    ids       7    9    BARRIER   4   BARRIER
    starts    0    2    4         5   6

Here `first_slots` is [0, 3, 5] and `first_bytes` is [0, 5, 7]. These two, `ids` and `starts` have a last entry for
the end of the data.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.spool import SpooledIds
from vocabsmith.native import Array
from vocabsmith.native.utf8 import END_BYTE
from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.traffic.diagnosis.secrets import secret_spans
from vocabsmith.traffic.mining.own_selector import Segment
from vocabsmith.traffic.mining.screen import Screen
from vocabsmith.traffic.mining.search import PADDING, Finder
from vocabsmith.traffic.workload.caches import PrefixCache
from vocabsmith.traffic.workload.cost import Profile
from vocabsmith.traffic.workload.encoded import Encoded, encode_segments, in_batches
from vocabsmith.traffic.workload.prompts import ROOT, Prompts

BARRIER = -1  # In place of an id that no literal may span.

_MOST_BYTES = 2**31  # Positions in the data are 32-bit.
_TIME_SCALE = 1000  # The weight of a token in the longest prompt. Weights are whole numbers, so that sums are exact.


class TrafficIndex:
    """What our selectors are given. A user's own may rely only on what `own_selector` lists."""

    def __init__(
        self,
        prompts: Prompts,
        *,
        groups: Sequence[int],
        screen: Screen,
        cache: PrefixCache,
        profile: Profile,
        min_conversations: int,
    ) -> None:
        """`groups` numbers each conversation. Those that share a number count as one."""
        self._screen = screen
        self.base = screen.base
        self.min_conversations = min_conversations
        self.forecasts: dict[str, int] = {}  # The fresh tokens that each literal removes, where a selector can say.

        self.data = END_BYTE.join([*map(str.encode, prompts.segments), PADDING])
        if len(self.data) >= _MOST_BYTES:
            raise VocabsmithError("the traffic has over 2 GB of distinct text. Mine on a shorter period.")
        segment_ids, segment_starts = _encode_with_starts(prompts.segments, self.base)
        self.encoded = Encoded(prompts, SpooledIds(segment_ids))
        self.first_slots = np.cumsum([0, *(len(ids) + 1 for ids in segment_ids)])  # By segment.
        self.first_bytes = np.cumsum([0, *(int(starts[-1]) + 1 for starts in segment_starts)])  # By segment.
        self.starts = _starts_by_slot(segment_starts, self.first_bytes)
        self.ids = _ids_by_slot(segment_ids)
        self._secret_bytes = _secret_positions(self.data)

        self.counts = _prompt_counts(prompts)  # By segment: how many prompts hold it,
        self._holders = _holding_groups(prompts, groups)  # and which conversations.
        keeps_outputs = cache.settings.cache_outputs
        # By slot: how often it is computed, and to scale, the time that this takes.
        self.fresh, self.fresh_time = self._weigh(cache, profile, keep_outputs=keeps_outputs)
        # By slot: how often it is cached only because the model wrote it in these very tokens.
        self.written: Array | None = None
        if keeps_outputs:
            fresh_without_outputs, _ = self._weigh(cache, profile, keep_outputs=False)
            self.written = fresh_without_outputs - self.fresh

    def stretches(self) -> Iterator[Segment]:
        """Yield each distinct segment of the prompts."""
        for index, (text, ids) in enumerate(zip(self.encoded.prompts.segments, self.encoded.ids, strict=True)):
            first = self.first_slots[index]
            yield Segment(text=text, ids=ids, count=int(self.counts[index]), fresh=self.fresh[first : first + len(ids)])

    def allows(self, literal: str) -> bool:
        """Whether a patch may hold a literal."""
        return self.objection(literal) is None

    def objection(self, literal: str) -> str | None:
        """Return why a patch may not hold a literal, or None."""
        if reason := self._screen.objection(literal):
            return reason
        if self.conversations_with(literal, enough=self.min_conversations) < self.min_conversations:
            return f"is in fewer than {self.min_conversations} conversations, secrets and addresses aside"
        return None

    def might_allow(self, literal: str) -> bool:
        """Whether a literal passes the quickest test of `allows`, which spares a selector most of its wasted work."""
        return not self._screen.crosses_the_prompt(literal)

    def conversations_with(self, literal: str, enough: int | None = None) -> int:
        """Count the conversations that hold a literal outside of any secret. The count may stop at `enough`."""
        needle = literal.encode()
        positions = self.finder.find(needle)
        secrets_before_start = np.searchsorted(self._secret_bytes, positions)
        secrets_before_stop = np.searchsorted(self._secret_bytes, positions + len(needle))
        positions = positions[secrets_before_start == secrets_before_stop]
        segments = np.unique(np.searchsorted(self.first_bytes, positions, "right") - 1)
        holders: set[int] = set()
        for segment in segments.tolist():
            holders |= self._holders[segment]
            if enough and len(holders) >= enough:
                break
        return len(holders)

    @functools.cached_property
    def finder(self) -> Finder:
        """Finds every position of some bytes in `data`."""
        return Finder(np.frombuffer(self.data, np.uint8))

    @functools.cached_property
    def tokens(self) -> Array:
        """The ids, with BARRIER for each token that no literal may hold: added, unknown, or part of a secret."""
        barred = np.isin(self.ids, [*self.base.backend.get_added_tokens_decoder(), self.base.unknown_id or BARRIER])
        barred[np.searchsorted(self.starts, self._secret_bytes, "right") - 1] = True
        return np.where(barred, BARRIER, self.ids).astype(np.int32)

    def by_slot(self, by_segment: Array) -> Array:
        """Repeat each segment's value for every one of its slots."""
        return np.repeat(by_segment, np.diff(self.first_slots))

    def spread(self) -> Array:
        """Return, for each segment, how many conversations hold it."""
        return np.array([len(holders) for holders in self._holders], np.int64)

    def owners(self) -> Array:
        """Return, for each segment, the first conversation that holds it."""
        return np.array([min(holders, default=0) for holders in self._holders], np.int64)

    def literal_at(self, slot: int, pieces: int) -> str:
        """Return the text of so many tokens from a slot on."""
        return self.data[self.starts[slot] : self.starts[slot + pieces]].decode(errors="replace")

    def _weigh(self, cache: PrefixCache, profile: Profile, *, keep_outputs: bool) -> tuple[Array, Array]:
        """Return, by slot, how often it is computed, and to scale, the time that this takes."""
        prompts = self.encoded.prompts
        tree = self.encoded.tree(encode_segments(prompts.replies, self.base) if keep_outputs else None)
        lengths = tree.lengths()
        fresh_tails = list(self.encoded.tails(lengths - cache.unrounded_hits(tree)))
        requests, nodes, first_tokens = np.array(fresh_tails, np.int64).reshape(-1, 3).T
        segments = np.array(prompts.segment_of)[nodes]
        start_slots = self.first_slots[segments] + first_tokens
        stop_slots = self.first_slots[segments + 1]

        def sum_by_slot(weights: Array) -> Array:
            """Add each tail's weight to all of its slots, as a step up at its start and a step down at its stop."""
            steps = np.zeros(self.first_slots[-1] + 1, np.int64)
            np.add.at(steps, start_slots, weights)
            np.subtract.at(steps, stop_slots, weights)
            return np.cumsum(steps, out=steps)[:-1]

        marginal = profile.marginal(lengths)
        token_times = np.rint(_TIME_SCALE * marginal / marginal.max()).astype(np.int64)  # By request.
        return sum_by_slot(np.ones(len(requests), np.int64)), sum_by_slot(token_times[requests])


def _encode_with_starts(texts: Sequence[str], tokenizer: JsonTokenizer) -> tuple[list[Array], list[Array]]:
    """Return each text's ids, and for each text the byte at which each token starts and then its length in bytes.

    A token that starts inside a character is placed one byte into it, so that a literal cut there is no valid text.
    """
    all_ids, all_starts = [], []
    for batch in in_batches(texts, f"Tokenizing with {tokenizer.name}"):
        for text, encoding in zip(batch, tokenizer.encodings(batch), strict=True):
            spans = np.fromiter(itertools.chain.from_iterable(encoding.offsets), np.int64).reshape(-1, 2)
            starts = np.append(spans[:, 0], len(text))  # In characters.
            if not text.isascii():
                data = np.frombuffer(text.encode() + END_BYTE, np.uint8)
                character_starts = np.flatnonzero(data & 0xC0 != 0x80)  # All but UTF-8's continuation bytes.
                starts = character_starts[starts]
                shares_a_character = spans[1:, 0] < spans[:-1, 1]  # With the token before it.
                starts[1:-1] += shares_a_character
            all_ids.append(np.array(encoding.ids, np.int32))
            all_starts.append(np.maximum.accumulate(starts).astype(np.int32))
    return all_ids, all_starts


def _starts_by_slot(segment_starts: Sequence[Array], first_bytes: Array) -> Array:
    """Return the position in the whole data at which each slot starts. Its bytes run up to the next slot's."""
    parts = [starts + first for starts, first in zip(segment_starts, first_bytes[:-1], strict=True)]
    return np.concatenate([*parts, first_bytes[-1:]]).astype(np.int32)


def _ids_by_slot(segment_ids: Sequence[Array]) -> Array:
    """Concatenate the segments' ids, with BARRIER after each segment and once more at the end."""
    barrier = np.array([BARRIER], np.int32)
    parts = []
    for ids in segment_ids:
        parts += [ids, barrier]
    return np.concatenate([*parts, barrier])


def _secret_positions(data: bytes) -> Array:
    """Return, in order, the position of every byte that is part of a secret or an address."""
    spans = [np.arange(start, stop, dtype=np.int32) for start, stop in secret_spans(data)]
    return np.unique(np.concatenate([np.empty(0, np.int32), *spans]))


def _prompt_counts(prompts: Prompts) -> Array:
    """Return, for each segment, how many prompts hold it."""
    through = [0] * len(prompts.parents)  # By node: the prompts that end at it or below it.
    for request in prompts.requests:
        through[request.node] += 1
    counts = np.zeros(len(prompts.segments), np.int64)
    for node in reversed(range(len(through))):  # Children before their parents.
        counts[prompts.segment_of[node]] += through[node]
        if prompts.parents[node] != ROOT:
            through[prompts.parents[node]] += through[node]
    return counts


def _holding_groups(prompts: Prompts, groups: Sequence[int]) -> list[set[int]]:
    """Return, for each segment, the groups of the conversations that hold it."""
    holders: list[set[int]] = [set() for _ in prompts.segments]
    visited = set()
    for request in prompts.requests:
        node, group = request.node, groups[request.conversation]
        while node != ROOT and (node, group) not in visited:
            visited.add((node, group))
            holders[prompts.segment_of[node]].add(group)
            node = prompts.parents[node]
    return holders

"""Read-back probes: a few held-out tokens around a new one, then `Again:`, and the same once more in old ids.

With `ab` new, the passage `xaby` gives three sequences, in each of which the last `a b` is scored:

    adapted   x ab y    Again:   x a b
    base      x a b y   Again:   x a b
    control   x y       Again:   x a b

Other new tokens are spelled in old ids, so that a probe tests only one.
"""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vocabsmith.model.gating.measures.measurement import GateTexts
from vocabsmith.model.windows import Aligned

_AGAIN = "\nAgain:\n"
_TEXTS_A_TOKEN = 4  # So many texts are searched for each token of a sample.
_TEXTS_TO_PLANT_IN = 16  # Each has to be tokenized.
# The tokens before and after the new one, in each of its probes. Where its text always stands in the same sentence,
# only these set the probes apart.
_SURROUNDINGS = ((12, 4), (8, 6), (16, 2))


class _Place(NamedTuple):
    """Where in the held-out texts a new token stands, or is planted."""

    passage: int
    span: int


@dataclass(frozen=True, kw_only=True)
class ReadbackProbe:
    """What each model reads, and the old ids that all must then predict."""

    token_id: int
    passage: int  # Its passage's number in the set.
    is_planted: bool
    adapted_context: list[int]
    base_context: list[int]
    control_context: list[int]
    pieces: list[int]
    is_first: bool = False  # Of its token's probes.


class ProbeMaker:
    """Draws probes from the held-out texts of one set."""

    def __init__(self, texts: GateTexts, seed: int) -> None:
        self._texts = texts
        self._patch = texts.patch
        self._chance = random.Random(seed)
        count = len(texts.passages.items)
        self._numbers = self._chance.sample(range(count), count)
        (self._again,) = self._patch.base.ids([_AGAIN])

    def sample_tokens(self, token_ids: Sequence[int], count: int) -> list[int]:
        """Return up to `count` of the tokens that held-out texts hold. A frequent one is likelier to be drawn."""
        occurrences: list[int] = []
        for number in self._numbers[: _TEXTS_A_TOKEN * count]:
            found, _ = self._texts.aligned(number).spans_of(token_ids)
            occurrences += found.tolist()
        self._chance.shuffle(occurrences)
        return list(dict.fromkeys(occurrences))[:count]

    def where_they_stand(self, token_ids: Sequence[int]) -> dict[int, list[ReadbackProbe]]:
        """Return each token's probes, from as many texts as hold it. It has none if none does."""
        probes = {}
        for token_id, places in self._find_places(token_ids).items():
            made = (
                self._probe(token_id, place, surroundings, is_planted=False)
                for surroundings, place in zip(_SURROUNDINGS, itertools.cycle(places), strict=False)
            )
            probes[token_id] = [probe for probe in made if probe is not None]
        return probes

    def planted(self, token_id: int) -> list[ReadbackProbe]:
        """Return probes in which a token is put at random places of the held-out texts."""
        probes = []
        for surroundings in _SURROUNDINGS:
            number = self._chance.choice(self._numbers[:_TEXTS_TO_PLANT_IN])
            place = _Place(number, self._chance.randint(0, self._texts.aligned(number).span_count))
            if probe := self._probe(token_id, place, surroundings, is_planted=True):
                probes.append(probe)
        return probes

    def _find_places(self, token_ids: Sequence[int]) -> dict[int, list[_Place]]:
        """Find one place in each of a few texts for each token. A text that can hold none is not even tokenized."""
        places: dict[int, list[_Place]] = {token_id: [] for token_id in token_ids}
        # A token that is part of a character has no text to look for.
        wanted = {token_id: self._patch.text(token_id).strip("\ufffd") for token_id in token_ids}
        for number in self._numbers:
            if not any(text in self._texts.passages.items[number].text for text in wanted.values()):
                continue
            found, spans = self._texts.aligned(number).spans_of(list(wanted))
            for token_id in dict.fromkeys(found.tolist()):
                places[token_id].append(_Place(number, self._chance.choice(spans[found == token_id].tolist())))
                if len(places[token_id]) == len(_SURROUNDINGS):
                    del wanted[token_id]
        return places

    def _probe(
        self, token_id: int, place: _Place, surroundings: tuple[int, int], *, is_planted: bool
    ) -> ReadbackProbe | None:
        """Return a probe, or None if the token's text cannot be spelled in old ids, or the models cannot read it."""
        text = self._texts.aligned(place.passage)
        if is_planted:
            first, last = place.span, place.span
            pieces, patched = self._patch.pieces[token_id], [token_id]
        else:
            first, last = place.span, place.span + 1
            span = text.cut(first, last)
            pieces, patched = span.base_ids.tolist(), self._with_only(token_id, span)
        if not pieces or not all(self._is_shared(piece) for piece in pieces):
            return None

        tokens_before, tokens_after = surroundings
        before = text.cut(text.border_before(first, tokens_before), first).base_ids.tolist()
        after = text.cut(last, text.border_after(last, tokens_after)).base_ids.tolist()
        while self._gives_away(before, token_id):
            del before[0]
        while self._gives_away(after, token_id):
            del after[-1]

        opening = self._texts.bos_prefix + before
        closing = after + self._again + before
        probe = ReadbackProbe(
            token_id=token_id,
            passage=place.passage,
            is_planted=is_planted,
            adapted_context=opening + patched + closing,
            base_context=opening + pieces + closing,
            control_context=opening + [other for other in patched if other != token_id] + closing,
            pieces=pieces,
        )
        length = len(probe.base_context) + len(pieces)
        if any(length > (model.context or length) for model in (self._texts.base, self._texts.adapted)):
            return None
        return probe

    def _with_only(self, token_id: int, span: Aligned) -> list[int]:
        """Return a span's patched ids, with every other new token spelled in its pieces."""
        ids: list[int] = []
        for other in span.patched_ids.tolist():
            ids += [other] if other == token_id else self._patch.pieces.get(other, [other])
        return ids

    def _is_shared(self, token_id: int) -> bool:
        """Whether an id of the base stands for the same text in both tokenizers."""
        return token_id not in self._patch.pieces and token_id != self._patch.base.unknown_id

    def _gives_away(self, ids: list[int], token_id: int) -> bool:
        """Whether surroundings hold the token's own text, or an id that the adapted model would read otherwise."""
        if not ids:
            return False
        text = self._patch.text(token_id)
        holds_its_text = (text.strip() or text) in self._patch.base.text_of(ids)
        return holds_its_text or any(other in self._patch.pieces for other in ids)

"""Leaf pruning, after Purason et al., with the choice by script of Didenko (2026)."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from vocabsmith.languages.extension.vocabulary import Vocabulary
from vocabsmith.languages.extension.words import letter_scripts

_DROPPED, _FOREIGN, _NON_WORD, _WORD, _CHARACTER = range(5)


def leaves(
    vocabulary: Vocabulary,
    uses: Mapping[str, int],
    spared: Collection[str],
    kept: Collection[str],
    dropped: Collection[str],
) -> Iterator[str]:
    """Yield tokens in the order in which they can go. A leaf is a token that forms no other.

    The least used leaf goes first, and its uses pass to its two parts, which may then be leaves. Most are never used
    in the texts that we have, and among those the order is that of `_expendability`. The `spared` never go.
    """
    makers: dict[str, list[tuple[str, str]]] = defaultdict(list)
    forms, counts = Counter[str](), Counter(uses)
    for left, right in vocabulary.merges:
        makers[left + right].append((left, right))
        forms.update((left, right))
    order = _expendability(
        vocabulary, [token for token in vocabulary.ordinary if token in makers and token not in spared], kept, dropped
    )
    heap = [(counts[token], place, token) for token, place in order.items() if not forms[token]]
    heapq.heapify(heap)
    while heap:
        count, _, token = heapq.heappop(heap)
        yield token
        for part in makers[token][0]:
            counts[part] += count
        for part in (part for pair in makers[token] for part in pair):
            forms[part] -= 1
            if not forms[part] and part in order:
                heapq.heappush(heap, (counts[part], order[part], part))


def _expendability(
    vocabulary: Vocabulary, tokens: list[str], kept: Collection[str], dropped: Collection[str]
) -> dict[str, tuple[int, float]]:
    """Words of other scripts, then what is no plain word (mostly code), then words, and single characters last.

    Within a kind, each script gives up the same share of its latest, and so rarest, tokens.
    """
    groups: dict[tuple[int, str], list[str]] = defaultdict(list)
    for token in tokens:
        text = vocabulary.text(token).removeprefix(" ")
        scripts = letter_scripts(text)
        script = min(scripts.difference(kept), default="")
        if scripts.intersection(dropped):
            kind, script = _DROPPED, ""
        elif len(text) < 2 or "\ufffd" in text:
            kind = _CHARACTER
        elif script:
            kind = _FOREIGN
        else:
            kind = _WORD if text[0].isalpha() and (not text.isascii() or text[1:].islower()) else _NON_WORD
        groups[kind, script].append(token)
    return {
        token: (kind, -(at + 0.5) / len(group)) for (kind, _), group in groups.items() for at, token in enumerate(group)
    }

"""A corpus as another tokenizer's pre-tokens, and the parts of those that are in its own script."""

import functools
import itertools
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from vocabsmith.building.bpe.count import count_pre_tokens
from vocabsmith.inputs.batch import Batch
from vocabsmith.languages.extension.vocabulary import Vocabulary
from vocabsmith.metrics.units import HAN_SCRIPTS, script_of
from vocabsmith.tokenizer.loaded import SPACE_SIGN, JsonTokenizer
from vocabsmith.tokenizer.scan import AT_SPACES
from vocabsmith.tokenizer.scheme import Scheme

_script_of = functools.cache(script_of)


def count_words(batches: Iterable[Batch], tokenizer: JsonTokenizer, threads: int) -> Counter[str]:
    """Our scanner cuts at the spaces, and the tokenizer's own pipeline then cuts each distinct piece once."""
    added = (token.content for token in tokenizer.backend.get_added_tokens_decoder().values() if token.special)
    scheme = Scheme(pattern=AT_SPACES, special_tokens=tuple(added))
    adds_a_space = tokenizer.pre_tokens("a") != ["a"]
    words = Counter[str]()
    for data, count in count_pre_tokens(batches, scheme, line_ends=False, threads=threads).to_dict().items():
        text = data.decode()
        for word in tokenizer.pre_tokens(text.removeprefix(" ") if adds_a_space else text):
            words[word] += count
    return words


def letter_scripts(text: str) -> set[str]:
    return {_script_of(character) for character in text if character.isalpha()}


def script_shares(words: Mapping[str, int], vocabulary: Vocabulary) -> dict[str, float]:
    """Each script's share of the words that have letters, the commonest first."""
    scripts = Counter[str]()
    for word, count in words.items():
        if letter := next(filter(str.isalpha, vocabulary.text(word)), None):
            scripts[_script_of(letter)] += count
    return {script: count / scripts.total() for script, count in scripts.most_common()}


def own_scripts(shares: Mapping[str, float]) -> list[str]:
    main = list(shares)[:1]
    return [script for script in shares if script in HAN_SCRIPTS] if set(main) & set(HAN_SCRIPTS) else main


class ScriptFilter:
    """Says which characters a new token may hold. Without scripts, all."""

    def __init__(self, scripts: Collection[str] | None) -> None:
        self._scripts = scripts
        self._own: set[str] = set()  # Of the characters met so far: those of the scripts,
        self._allowed: set[str] = set()  # and those with the marks and joiners.
        self._met: set[str] = set()

    def holds(self, character: str) -> bool:
        self._meet(character)
        return character in self._allowed

    def _meet(self, text: str) -> None:
        for character in () if self._met.issuperset(text) else set(text) - self._met:
            self._met.add(character)
            if self._scripts is None or _script_of(character) in self._scripts:
                self._own.add(character)
            if character in self._own or _attaches(character):
                self._allowed.add(character)

    def runs(
        self, word: str, vocabulary: Vocabulary, model: Any, joinable: Collection[int]
    ) -> Iterator[tuple[int, ...]]:
        """Yield the runs of a pre-token's tokens that hold only such characters, after an optional space."""
        text = vocabulary.text(word)
        self._meet(text)
        if self._own.isdisjoint(text):
            return
        tokens = model.tokenize(word)
        ids, clean = [token.id for token in tokens], self._allowed.issuperset(text.removeprefix(" "))
        if clean and all(map(joinable.__contains__, ids)):
            yield from [tuple(ids)] * (len(ids) > 1)
            return
        usable = [index in joinable for index in ids]
        if not clean:
            allowed = [self.holds(character) or (character == " " and not at) for at, character in enumerate(text)]
            # The model's offsets are in the bytes of the pre-token as it is spelled.
            spelled = (word if vocabulary.byte_level else text.replace(" ", SPACE_SIGN)).encode()
            by_byte = [ok for ok, character in zip(allowed, text, strict=True) for _ in character.encode()]
            spans = (
                [len(vocabulary.data(spelled[:end].decode(errors="ignore"))) for end in token.offsets]
                for token in tokens
            )
            usable = [ok and all(by_byte[start:stop]) for ok, (start, stop) in zip(usable, spans, strict=True)]
        for ok, group in itertools.groupby(zip(usable, ids, strict=True), lambda pair: pair[0]):
            if ok and len(run := tuple(index for _, index in group)) > 1:
                yield run


def _attaches(character: str) -> bool:
    return character in "\u200c\u200d" or unicodedata.category(character).startswith("M")

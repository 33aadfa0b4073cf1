"""A tokenizer that someone else made, set up to measure with: no padding, truncation, dropout or added ends."""

import functools
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.tokenizer.deadline import in_time
from vocabsmith.tokenizer.growth import most_growth
from vocabsmith.tokenizer.hub import Unavailable
from vocabsmith.tokenizer.patterns import PATTERNS, guarded

SPACE_SIGN = "▁"  # How SentencePiece-style vocabularies spell a space.

# SentencePiece-style models have no pre-tokenizer. Where no token has the space sign after another character, they
# still never join across it, and these are in effect their pre-tokens.
SIGN_WORDS = re.compile("▁*[^▁]+|▁+")
INNER_SIGN = re.compile("[^▁]▁")
_PIPELINE = ("normalizer", "pre_tokenizer", "decoder")


Spans = Sequence[tuple[int, int]]  # Of a text's tokens, in characters.


class Token(NamedTuple):
    id: int
    token: str
    start: int  # In characters of the text.
    stop: int
    pre_token: int


@dataclass
class LoadedTokenizer(ABC):
    name: str
    sha256: str
    folder: Path | None  # Where `AutoTokenizer` would find it, if it can.

    @property
    @abstractmethod
    def model_type(self) -> str: ...

    @property
    @abstractmethod
    def vocab_size(self) -> int: ...

    @property
    @abstractmethod
    def unknown_id(self) -> int | None: ...

    @property
    @abstractmethod
    def special_ids(self) -> list[int]: ...

    @property
    @abstractmethod
    def patterns(self) -> list[str]:
        """The stages of the pre-tokenizer, each as its regex or its name."""

    @abstractmethod
    def encode(self, texts: Sequence[str], spans: list[Spans] | None = None) -> tuple[list[list[int]], list[int]]:
        """Return each text's ids, and how many pre-tokens it has up to its last token. `spans` is filled too."""

    @abstractmethod
    def ids(self, texts: Sequence[str]) -> list[list[int]]: ...

    @abstractmethod
    def decode(self, ids: Sequence[list[int]]) -> list[str]: ...

    @abstractmethod
    def pre_tokens(self, text: str) -> list[str]:
        """Run the normalizer and the pre-tokenizer alone."""

    @abstractmethod
    def tokens(self, text: str) -> list[Token]: ...

    def text_of(self, ids: Sequence[int]) -> str:
        """Decoded after a letter, since some decoders drop a leading space."""
        (letter,) = self.ids(["a"])
        return self.decode([[*letter, *ids]])[0][1:]


def stages(stage: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """Yield the stages of a normalizer, pre-tokenizer or decoder, with sequences laid flat."""
    if stage and stage.get("type") == "Sequence":
        for inner in stage.get("normalizers") or stage.get("pretokenizers") or stage.get("decoders") or ():
            yield from stages(inner)
    elif stage:
        yield stage


def number_by_sign(tokens: list[Token]) -> list[Token]:
    starts = [
        now.token.startswith("▁") and not before.token.endswith("▁") for before, now in itertools.pairwise(tokens)
    ]
    numbers = itertools.accumulate(starts, initial=0)
    return [token._replace(pre_token=number) for token, number in zip(tokens, numbers, strict=False)]


@dataclass
class JsonTokenizer(LoadedTokenizer):
    """One that `tokenizers` runs. `spec` is its `tokenizer.json` as stored."""

    spec: dict[str, Any]

    def __post_init__(self) -> None:
        from tokenizers import Tokenizer

        try:
            self._check_ids()
            plain = {**self.spec, "padding": None, "truncation": None, "post_processor": None}
            plain["model"] = {key: value for key, value in self.spec["model"].items() if key != "dropout"}
            with guarded(self.name):
                self.backend = Tokenizer.from_buffer(orjson.dumps(plain))
            for part in _PIPELINE:  # Old files leave out a stage's type, which the backend has now worked out.
                if any("type" not in stage for stage in stages(self.spec.get(part))):
                    self.spec = {**self.spec, part: orjson.loads(getattr(self.backend, part).__getstate__())}
        except (VocabsmithError, ValueError, LookupError, TypeError, AttributeError) as error:
            message = f"{self.name}: is not a tokenizer.json that loads ({error}). Fetch it again."
            raise Unavailable("unreadable", message) from None
        steps = {part: list(stages(self.spec.get(part))) for part in _PIPELINE}
        for part in (part for part, some in steps.items() if most_growth(some) > limits.GROWTH):
            raise VocabsmithError(
                f"{self.name}: its {part} could make a text over {limits.GROWTH:,} times as long. Mend it."
            )
        regexes = {one["pattern"].get("Regex") for some in steps.values() for one in some if "pattern" in one}
        self._has_own_regex = bool(regexes - {None, *PATTERNS.values()})

    def _check_ids(self) -> None:
        vocab = self.spec["model"]["vocab"]
        ids = [*(one["id"] for one in self.spec.get("added_tokens") or ()), len(vocab) - 1]
        highest = max(*ids, max(vocab.values(), default=0) if isinstance(vocab, dict) else 0)
        if highest >= limits.VOCAB_SIZE:
            raise ValueError(f"it has the id {highest:,}, and the limit is {limits.VOCAB_SIZE:,} entries")

    def _run(self, method: Any, texts: Sequence[Any], **options: bool) -> Any:
        with guarded(self.name):
            call = functools.partial(method, texts, **options)
            return in_time(self.name, texts, call) if self._has_own_regex else call()

    def encodings(self, texts: Sequence[str]) -> list[Any]:
        return list(self._run(self.backend.encode_batch, texts, add_special_tokens=False))

    def vet(self, texts: Sequence[str]) -> None:
        """Call this before running one of the backend's stages directly, which has no time limit."""
        if self._has_own_regex:
            self.ids(texts)

    @property
    def model_type(self) -> str:
        return type(self.backend.model).__name__

    @property
    def vocab_size(self) -> int:
        return int(self.backend.get_vocab_size())

    @functools.cached_property
    def unknown_id(self) -> int | None:
        model = self.spec["model"]
        found: int | None = (
            self.backend.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        )
        return found

    @property
    def special_ids(self) -> list[int]:
        return [index for index, token in self.backend.get_added_tokens_decoder().items() if token.special]

    @property
    def byte_level(self) -> bool:
        before = (*stages(self.spec.get("normalizer")), *stages(self.spec.get("pre_tokenizer")))
        return any(stage["type"] == "ByteLevel" for stage in before)

    @property
    def patterns(self) -> list[str]:
        found = []
        for stage in stages(self.spec.get("pre_tokenizer")):
            if stage["type"] == "Split":
                found += stage["pattern"].values()
            elif stage["type"] != "ByteLevel":
                found.append(stage["type"])
            elif stage.get("use_regex", True):
                found.append(PATTERNS["gpt2"])
        return found

    @functools.cached_property
    def _cuts_at_sign(self) -> bool:
        unsplit = all(stage.get("split") is False for stage in stages(self.spec.get("pre_tokenizer")))
        if not unsplit or self.backend.token_to_id("▁") is None:
            return False
        return not any(map(INNER_SIGN.search, self.backend.get_vocab()))

    def encode(self, texts: Sequence[str], spans: list[Spans] | None = None) -> tuple[list[list[int]], list[int]]:
        encodings = self.encodings(texts)
        if spans is not None:
            spans += (encoding.offsets for encoding in encodings)
        if self._cuts_at_sign:
            pre_tokens = [len(self._pre_tokens(text)) for text in texts]
        else:
            pre_tokens = [one.token_to_word(len(one) - 1) + 1 if len(one) else 0 for one in encodings]
        return [encoding.ids for encoding in encodings], pre_tokens

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [one.ids for one in self._run(self.backend.encode_batch_fast, texts, add_special_tokens=False)]

    def decode(self, ids: Sequence[list[int]]) -> list[str]:
        return list(self._run(self.backend.decode_batch, ids, skip_special_tokens=False))

    def pre_tokens(self, text: str) -> list[str]:
        self.vet([text])
        return self._pre_tokens(text)

    def _pre_tokens(self, text: str) -> list[str]:
        normalizer, pre_tokenizer = self.backend.normalizer, self.backend.pre_tokenizer
        with guarded(self.name):
            text = normalizer.normalize_str(text) if normalizer else text
            pieces = [piece for piece, _ in pre_tokenizer.pre_tokenize_str(text)] if pre_tokenizer else [text]
        return SIGN_WORDS.findall("".join(pieces)) if self._cuts_at_sign else pieces

    def tokens(self, text: str) -> list[Token]:
        (found,) = self.encodings([text])
        columns = zip(found.ids, found.offsets, found.word_ids, strict=True)
        tokens = [
            Token(index, self.backend.id_to_token(index), span[0], span[1], word) for index, span, word in columns
        ]
        return number_by_sign(tokens) if self._cuts_at_sign else tokens

"""Find the text that replies copy from earlier in the conversation.

A *term* is a piece of text that two writers would not hit on by chance: a word such as `HAT069` or `swap_dims`, a name
that stands in quotation marks as in `"Amelia"`, two words joined as in `db/models` or `05-20`, or any four words in a
row with what stands between them. A reply *quotes* a term if a user or a tool wrote it earlier, and neither the
instructions nor an earlier reply had it. It is taken to come from the last such place. The punctuation beside it is
part of the quote as far as the reply has the same, like the brackets that close a call.
"""

import functools
import re
import string
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.needs.standing import SOURCES
from vocabsmith.traffic.needs.transcripts import INSTRUCTIONS, REPLIES, TOOLS, Transcript

_STANDING = (INSTRUCTIONS, TOOLS)
_WIDE = r"\u3040-\u9fff"  # In Chinese and Japanese, each character counts as a word.
_WORD = re.compile(rf"([^\W{_WIDE}]+|[{_WIDE}])")
_ESCAPES = ("\\n", "\\t", "\\r")  # In JSON, their letters would join the next word.
_JOINERS = np.array([ord(character) for character in "./:@-\\"])
_PUNCTUATION = np.array([ord(character) for character in string.punctuation])
_MOST_PUNCTUATION = 8  # Characters, on each side of a term.
_PHRASE_WORDS = 4
_LEAST_CHARACTERS = 3  # Of a term of one word,
_LEAST_PAIR_CHARACTERS = 5  # and of one of two.
_COMMON, _CAPITALIZED, _DISTINCTIVE = range(3)  # The kinds of word.
_MULTIPLIER = 0x2D358DCCAA6C78A5


class _Terms(NamedTuple):
    """Each place at which a text has a term."""

    hashes: Array
    starts: Array
    stops: Array
    is_plain: Array  # It is a capitalized word outside quotation marks, which a reply may quote but is no source.


def find_quotes(transcript: Transcript) -> tuple[Array, Array]:
    """Return the starts and the stops, in a transcript's text, of the places that its replies quote from."""
    # Many conversations have the same long instructions. Those are left blank here, and their terms are looked up.
    terms = _terms("".join("\0" * len(text) if origin in _STANDING else text for origin, text in transcript.parts))
    part_stops = np.cumsum([len(part.text) for part in transcript.parts])
    parts = np.searchsorted(part_stops, terms.starts, "right")
    is_reply = np.array([part.origin == REPLIES for part in transcript.parts], bool)[parts]
    is_source = np.array([part.origin in SOURCES for part in transcript.parts], bool)[parts]

    # Line up each term's places, in the order of the text. A quote is a first place outside the sources that is in a
    # reply, and that is not the first place of all.
    places = np.flatnonzero((terms.stops <= part_stops[parts]) & ~(is_source & terms.is_plain))
    places = places[np.argsort(terms.hashes[places], kind="stable")]
    hashes = terms.hashes[places]
    outside = np.flatnonzero(~is_source[places])
    firsts = outside[np.unique(hashes[outside], return_index=True)[1]]
    quotes = firsts[is_reply[places[firsts]] & (firsts > 0) & (hashes[firsts - 1] == hashes[firsts])]
    for number, (origin, text) in enumerate(transcript.parts):
        if origin in _STANDING and len(quotes):
            quotes = quotes[(parts[places[quotes]] < number) | ~np.isin(hashes[quotes], _hashes_in(text))]
    sources, copies = places[quotes - 1], places[quotes]
    codes = code_points(f"{transcript.text} ")
    before = _shared_punctuation(codes, terms.starts[sources] - 1, terms.starts[copies] - 1, step=-1)
    after = _shared_punctuation(codes, terms.stops[sources], terms.stops[copies], step=1)
    return terms.starts[sources] - before, terms.stops[sources] + after


def _shared_punctuation(codes: Array, sources: Array, copies: Array, *, step: int) -> Array:
    """Return for how many characters the punctuation is the same, from each source on and from its copy on.

    A `step` of -1 goes backwards. The text must end in a space, which stops both directions.
    """
    lengths = np.zeros(len(sources), np.int64)
    going = np.arange(len(sources))
    for length in range(_MOST_PUNCTUATION):
        found = codes[sources[going] + step * length]
        going = going[(found == codes[copies[going] + step * length]) & np.isin(found, _PUNCTUATION)]
        lengths[going] += 1
    return lengths


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", errors="surrogatepass"), np.uint32)


@functools.lru_cache(256)
def _hashes_in(text: str) -> Array:
    return _terms(text).hashes


def _terms(text: str) -> _Terms:
    """Return a text's terms. The places of one term are in the order of the text."""
    for escape in _ESCAPES:
        text = text.replace(escape, "  ")
    text = text.replace('\\"', '""')  # Some templates write a tool's JSON as a JSON string.
    pieces = _WORD.split(text)  # What stands between words, and words, in turn.
    borders = np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)))
    starts, stops, words = borders[:-1:2], borders[1::2], pieces[1::2]
    hashes = np.fromiter(map(hash, pieces), np.int64, len(pieces))

    codes = code_points(f"{text} ")  # The space stands both after the last word and before the first.
    kinds = np.fromiter(map(_kind_of, words), np.int8, len(words))
    is_plain = (kinds == _CAPITALIZED) & ((codes[starts - 1] != ord('"')) | (codes[stops] != ord('"')))
    singles = np.flatnonzero(kinds)
    is_joined = (starts[1:] == stops[:-1] + 1) & np.isin(codes[stops[:-1]], _JOINERS)
    pairs = np.flatnonzero(is_joined & (stops[1:] - starts[:-1] >= _LEAST_PAIR_CHARACTERS))
    phrases = np.arange(len(words) - _PHRASE_WORDS + 1)
    found = []
    for firsts, length in ((singles, 1), (pairs, 2), (phrases, _PHRASE_WORDS)):
        term_hashes = np.zeros(len(firsts), np.int64)
        for piece in range(1, 2 * length):
            term_hashes = term_hashes * _MULTIPLIER + hashes[2 * firsts + piece]
        found.append((term_hashes, starts[firsts], stops[firsts + length - 1], is_plain[firsts] & (length == 1)))
    return _Terms(*map(np.concatenate, zip(*found, strict=True)))


@functools.lru_cache(1 << 16)
def _kind_of(word: str) -> int:
    """A distinctive word has a digit, an underscore, or a capital after its first letter."""
    if len(word) < _LEAST_CHARACTERS:
        return _COMMON
    if not word.isalpha() or word[1:] != word[1:].lower():
        return _DISTINCTIVE
    return _CAPITALIZED if word[0].isupper() else _COMMON

"""Units that a token border should not fall inside: the syllables of Indic scripts, and the atoms of SMILES."""

import re
import unicodedata
from collections.abc import Iterable

SYLLABLES, ATOMS = "syllables", "atoms"

_BLOCKS = range(0x900, 0xD80, 0x80)  # Devanagari to Malayalam, which share one layout. Sinhala follows, with its own.
_INDIC = range(0x900, 0xE00)


def _class(points: Iterable[int], category: str) -> str:
    return "[" + "".join(chr(one) for one in points if unicodedata.category(chr(one)).startswith(category)) + "]"


_CONSONANT = _class(
    [
        *(block + at for block in _BLOCKS for at in (*range(0x15, 0x3A), *range(0x58, 0x60))),
        0x9F0,
        0x9F1,
        0xB71,
        *range(0xD9A, 0xDC7),
    ],
    "L",
)
_VIRAMA = _class([*(block + 0x4D for block in _BLOCKS), 0xDCA], "M")
_NUKTA = _class((block + 0x3C for block in _BLOCKS[:-1]), "M")
_LETTER, _MARK, _JOINER = _class(_INDIC, "L"), _class(_INDIC, "M"), "[\u200c\u200d]"

# SGPE's syllable: consonants joined by viramas, or another letter, and then whatever signs follow.
_SYLLABLE = f"(?:{_CONSONANT}{_NUKTA}?(?:{_VIRAMA}{_JOINER}?{_CONSONANT}{_NUKTA}?)*|{_LETTER}){_MARK}*"

UNITS = {
    SYLLABLES: re.compile(f"{_SYLLABLE}(?:(?<={_VIRAMA}){_JOINER})?"),
    ATOMS: re.compile(r"Cl|Br|\[[^\[\]\s]{1,30}\]"),
}

"""NFC as `tokenizers` does it, at scanning speed.

Nearly all text is in NFC already. A kernel finds the few spans that might not be, after the quick check of
Unicode Standard Annex 15, and only those go through `tokenizers`.
"""

import functools
import itertools

import numpy as np

from vocabsmith.common.cache import cached
from vocabsmith.native import Array, Kernel
from vocabsmith.native.utf8 import END
from vocabsmith.tokenizer.classes import CODE_POINTS, MARK, class_table, every_character, look_up

_CHANGES = 1  # NFC never leaves this character as it is.
_ATTACHES = 2  # It may compose with a character before it.
_ACCEPTS = 4  # A character after it may compose with it.
_REORDERS = 8  # Its combining class is not zero.
_UNSETTLED = _CHANGES | _ATTACHES | _REORDERS  # Nothing interacts across the start of any other character.


@functools.cache
def nfc_table() -> Array:
    """Return the flags above for each code point."""
    import tokenizers

    return np.frombuffer(cached("nfc", f"1 {tokenizers.__version__}", _ask_tokenizers), np.uint8)


def _ask_tokenizers() -> bytes:
    """Build the table from what the library's NFD and NFC do to each character."""
    from tokenizers.normalizers import NFC, NFD

    compose, decompose = NFC().normalize_str, NFD().normalize_str
    table = np.zeros(CODE_POINTS, np.uint8)
    characters = every_character()[0x80:]
    for character, parts in zip(characters, decompose("\n".join(characters)).split("\n"), strict=True):
        if parts == character:
            continue
        if compose(character) != character:
            table[ord(character)] |= _CHANGES
            continue
        table[[ord(character), ord(parts[0])]] |= _ACCEPTS
        table[[ord(part) for part in parts[1:]]] |= _ATTACHES | _ACCEPTS
    for point in np.flatnonzero(class_table() & MARK).tolist():
        probe = f"\u0345{chr(point)}\u0334"  # The highest and the lowest class swap, unless a starter is between them.
        if decompose(probe) != probe:
            table[point] |= _REORDERS
    return table.tobytes()


@Kernel
def _find_suspects(text: Array, table: Array, spans: Array) -> int:
    """Write the start and stop of each span that NFC might change, and return how many numbers that is."""
    at = start = written = 0
    previous = starter = 0  # The flags of the last character, and of the last that does not reorder.
    suspect = False
    while at < len(text):
        flags, after = look_up(text, table, at)
        if flags & _UNSETTLED:
            composes = flags & _ATTACHES and starter & _ACCEPTS
            if flags & _CHANGES or composes or flags & previous & _REORDERS:
                suspect = True
        else:
            if suspect:
                spans[written], spans[written + 1] = start, at
                written += 2
                suspect = False
            start = at if text[at] != END else after
        if not flags & _REORDERS:
            starter = flags
        previous, at = flags, after
    return written


def to_nfc(chunk: bytes) -> bytes:
    """Normalize documents that each end in END."""
    from tokenizers.normalizers import NFC

    spans = np.empty(len(chunk) + 2, np.int64)
    written = _find_suspects(np.frombuffer(chunk, np.uint8), nfc_table(), spans)
    if not written:
        return chunk
    borders = [0, *spans[:written].tolist(), len(chunk)]
    pieces = [chunk[start:stop] for start, stop in itertools.pairwise(borders)]  # Every second one is a suspect.
    normalize = NFC().normalize_str
    normal = {suspect: normalize(suspect.decode()).encode() for suspect in set(pieces[1::2])}
    pieces[1::2] = [normal[suspect] for suspect in pieces[1::2]]
    return b"".join(pieces)

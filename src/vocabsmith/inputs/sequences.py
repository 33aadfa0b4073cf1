"""Records from FASTA, FASTQ and SMILES files, without their headers and names."""

import re
import string
from collections.abc import Iterator

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.lines import TextStream, numbered_lines

_SPACES = string.whitespace.encode()
_SMILES_HEADER = re.compile(rb"\w*smiles\w*|mol|molecule|structure", re.IGNORECASE)
_SMILES_SEPARATOR = re.compile(rb"\s*[,;]\s*|\s+")


def read_fasta(text: TextStream) -> Iterator[bytes]:
    """Yield the sequence under each `>` header, without white space."""
    sequence: bytearray | None = None  # None before the first header.
    for number, line in numbered_lines(text, longest=limits.SEQUENCE_BYTES):
        line = line.strip()
        if line.startswith(b">"):
            if sequence is not None:
                yield bytes(sequence.translate(None, _SPACES))
            sequence = bytearray()
        elif line.startswith(b";"):  # A comment, in Pearson's first form of the format.
            continue
        elif sequence is not None:
            sequence += line
            _check_length(len(sequence), limits.SEQUENCE_BYTES, text, number)
        elif line:
            text.ledger.bad_record(text.place(number), "comes before any '>' header", "Add a header, try --format text")
    if sequence is not None:
        yield bytes(sequence.translate(None, _SPACES))


def read_fastq(text: TextStream) -> Iterator[bytes]:
    """Yield the sequence of each record: an `@` header, lines of bases, a `+` line, and a quality score for each base.

    A line of scores may start with `@` or `+`, so only their number says where a record ends.
    """
    lines = ((number, line.strip()) for number, line in numbered_lines(text))
    in_bad_record = False  # The lines up to the next header belong to it, and are not reported again.
    for number, header in lines:
        if not header.startswith(b"@"):
            if header and not in_bad_record:
                text.ledger.bad_record(
                    text.place(number), "should be a FASTQ header, starting with '@'", "Mend the record"
                )
                in_bad_record = True
            continue
        sequence = bytearray()
        has_plus_line = False
        for _, line in lines:
            if line.startswith(b"+"):
                has_plus_line = True
                break
            sequence += line
            _check_length(len(sequence), limits.RECORD_BYTES, text, number)
        scores = 0
        if sequence:
            for _, line in lines:
                scores += len(line)
                if scores >= len(sequence):
                    break
        in_bad_record = not has_plus_line or scores != len(sequence)
        if in_bad_record:
            problem = f"the record has {len(sequence):,} bases and {scores:,} quality scores"
            text.ledger.bad_record(text.place(number), problem, "Mend the record")
        else:
            yield bytes(sequence)


def _check_length(length: int, limit: int, text: TextStream, line: int) -> None:
    if length > limit:
        raise VocabsmithError(f"{text.place(line)}: the sequence is {limits.over(limit)}. Cut it into several records.")


def read_smiles(text: TextStream) -> Iterator[bytes]:
    """Yield each line's molecule: its first cell, or the one that a header names. Spaces, commas or `;` part cells."""
    column: int | None = None  # None before the first line.
    for number, line in numbered_lines(text):
        line = line.strip()
        if not line or line.startswith(b"#"):  # No molecule starts with a bond.
            continue
        if column is None:
            column = _smiles_column(line)
            if column is not None:
                continue
            column = 0
        cells = _SMILES_SEPARATOR.split(line, maxsplit=column + 1)
        if column < len(cells):
            yield cells[column].strip(b'"')
        else:
            text.ledger.bad_record(text.place(number), "has no cell under the SMILES header", "Mend the line")


def _smiles_column(line: bytes) -> int | None:
    """Return the column that a header gives to the molecules, or None if the line is no header."""
    for column, cell in enumerate(_SMILES_SEPARATOR.split(line)):
        name = cell.strip(b'"')
        # After the first cell, a word like "molecule" may be part of a molecule's name.
        if _SMILES_HEADER.fullmatch(name) and (column == 0 or b"smiles" in name.lower()):
            return column
    return None

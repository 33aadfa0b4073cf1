"""Records from FASTA, FASTQ and SMILES files, without their headers and names."""

import re
import string
from collections.abc import Iterator

from vocabsmith.common import limits
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.lines import TextStream, numbered_lines

_SPACES = string.whitespace.encode()
_SMILES_HEADER = re.compile(rb"\w*smiles\w*|mol|molecule|structure", re.IGNORECASE)
_SMILES_END = re.compile(rb"\s*[,;]\s*|\s+")


def read_fasta(text: TextStream) -> Iterator[bytes]:
    sequence: bytearray | None = None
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
            text.ledger.bad(text.place(number), "comes before any '>' header", "Add a header, try --format text")
    if sequence is not None:
        yield bytes(sequence.translate(None, _SPACES))


def read_fastq(text: TextStream) -> Iterator[bytes]:
    """A quality line may start with `@` or `+`, so only its length says where a record ends."""
    lines = ((number, line.strip()) for number, line in numbered_lines(text))
    lost = False
    for number, header in lines:
        if not header.startswith(b"@"):
            if header and not lost:
                text.ledger.bad(text.place(number), "should be a FASTQ header, starting with '@'", "Mend the record")
                lost = True
            continue
        sequence, quality, complete = bytearray(), 0, False
        for _, line in lines:
            if complete := line.startswith(b"+"):
                break
            sequence += line
            _check_length(len(sequence), limits.RECORD_BYTES, text, number)
        while quality < len(sequence) and (following := next(lines, None)):
            quality += len(following[1])
        if lost := not complete or quality != len(sequence):
            problem = f"the record has {len(sequence):,} bases and {quality:,} quality scores"
            text.ledger.bad(text.place(number), problem, "Mend the record")
        else:
            yield bytes(sequence)


def _check_length(length: int, limit: int, text: TextStream, line: int) -> None:
    if length > limit:
        raise VocabsmithError(f"{text.place(line)}: the sequence is {limits.over(limit)}. Cut it into several records.")


def read_smiles(text: TextStream) -> Iterator[bytes]:
    """A line is a molecule and then, after a space, a tab or a comma, its name."""
    column: int | None = None
    for number, line in numbered_lines(text):
        line = line.strip()
        if not line or line.startswith(b"#"):  # No molecule starts with a bond.
            continue
        cells = [cell.strip(b'"') for cell in _SMILES_END.split(line, 0 if column is None else column + 1)]
        if column is None:
            named = [
                at
                for at, cell in enumerate(cells)
                if _SMILES_HEADER.fullmatch(cell) and (not at or b"smiles" in cell.lower())
            ]
            column = next(iter(named), 0)
            if named:
                continue
        if column < len(cells):
            yield cells[column]
        else:
            text.ledger.bad(text.place(number), "has no cell under the SMILES header", "Mend the line")

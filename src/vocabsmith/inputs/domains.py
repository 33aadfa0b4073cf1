"""Tell DNA and molecules from text."""

import re
from collections.abc import Mapping, Sequence

from vocabsmith.inputs.formats import SMILES_SPELLING
from vocabsmith.inputs.reading import Reading

_DOMAIN_OF_FORMAT = {"fasta": "dna", "fastq": "dna", "smi": "smiles"}

_SAMPLE_DOCUMENTS = 200
_SAMPLE_DOCUMENT_BYTES = 10_000
_BASES = b"ACGTNacgtn"
_CARBON_AND_BOND = re.compile(rb"(?=.*[Cc])(?=.*[()=\[\d])")


def declared_domains(readings: Mapping[str, Reading]) -> dict[str, str]:
    """Return the domains that some files' formats stand for, each with the name of its first file."""
    domains: dict[str, str] = {}
    for name, reading in readings.items():
        if reading.format in _DOMAIN_OF_FORMAT:
            domains.setdefault(_DOMAIN_OF_FORMAT[reading.format], name)
    return domains


def guess_domain(documents: Sequence[bytes]) -> str:
    """Guess from the first documents of a file whose format does not say. In doubt it is text, which loses nothing."""
    sample = [document[:_SAMPLE_DOCUMENT_BYTES].strip() for document in documents[:_SAMPLE_DOCUMENTS]]
    if _is_dna(sample):
        return "dna"
    if _are_molecules(sample):
        return "smiles"
    return "text"


def _is_dna(documents: Sequence[bytes]) -> bool:
    """Whether there are 50 letters or more, of four kinds or more, and 99% of them are bases."""
    letters = b"".join(documents).replace(b"\n", b"")
    others = letters.translate(None, _BASES)
    return len(letters) >= 50 and len(set(letters.upper())) >= 4 and len(others) <= len(letters) / 100


def _are_molecules(documents: Sequence[bytes]) -> bool:
    """Whether 95% are spelled as SMILES, and most have carbon and a bond, branch or ring, which words do not."""
    molecules = [document for document in documents if SMILES_SPELLING.fullmatch(document)]
    bonded = [molecule for molecule in molecules if _CARBON_AND_BOND.match(molecule)]
    return len(molecules) >= max(3, 0.95 * len(documents)) and len(bonded) > len(documents) / 2

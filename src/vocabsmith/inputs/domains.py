"""Tell DNA and molecules from text."""

import re
from collections.abc import Mapping, Sequence

from vocabsmith.inputs.reading import Reading

_DOMAIN_OF_FORMAT = {"fasta": "dna", "fastq": "dna", "smi": "smiles"}

_BASES = b"ACGTNacgtn"
_MOLECULE = re.compile(rb"(?:Cl|Br|[BCNOPSFIbcnops*]|\[[\w@+:#*-]+\]|[()=#$:/\\.%>~\d-])+")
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
    documents = [document[:10_000].strip() for document in documents[:200]]
    joined = b"".join(documents).replace(b"\n", b"")
    others = joined.translate(None, _BASES)
    if len(joined) >= 50 and len(others) <= len(joined) / 100 and len(set(joined.upper())) >= 4:
        return "dna"
    molecules = [document for document in documents if _MOLECULE.fullmatch(document)]
    bonded = sum(bool(_CARBON_AND_BOND.match(molecule)) for molecule in molecules)
    if len(molecules) >= max(3, 0.95 * len(documents)) and 2 * bonded > len(documents):
        return "smiles"
    return "text"

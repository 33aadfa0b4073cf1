"""One source to documents, by the reader for its format."""

from collections.abc import Iterator
from typing import Any

from vocabsmith.common.errors import VocabsmithError, check_choice
from vocabsmith.inputs.batch import Batch, Ledger, batched
from vocabsmith.inputs.delimited import read_delimited
from vocabsmith.inputs.fields import FieldPicker
from vocabsmith.inputs.formats import CODE_SUFFIXES, FORMAT_OF_SUFFIX, FORMATS, PROSE_SUFFIXES, recognise
from vocabsmith.inputs.json_records import read_json, read_json_lines, unwrap
from vocabsmith.inputs.lines import TextStream
from vocabsmith.inputs.options import UNITS, ReadOptions, check_encoding
from vocabsmith.inputs.parquet import Columns, read_parquet
from vocabsmith.inputs.plain import read_lines, read_whole
from vocabsmith.inputs.sequences import read_fasta, read_fastq, read_smiles
from vocabsmith.inputs.sources import Source
from vocabsmith.inputs.streams import Content
from vocabsmith.native.utf8 import valid_length

_SEQUENCE_READERS = {"fasta": read_fasta, "fastq": read_fastq, "smi": read_smiles}


def check_options(options: ReadOptions) -> None:
    if options.format is not None:
        check_choice("--format", options.format, FORMATS)
    if options.unit is not None:
        check_choice("--unit", options.unit, UNITS)
    check_encoding(options.encoding)


def format_of(source: Source, content: Content, options: ReadOptions) -> str | None:
    """Return one of FORMATS, or None for a binary file that is none of them."""
    if options.format == "parquet" or content.is_parquet():
        return "parquet"
    if content.is_binary(options.encoding):
        return None
    if options.format or source.in_source_tree:
        return options.format or "text"
    return recognise(source.suffix, content.text_head(options.encoding))


def unit_of(source: Source, options: ReadOptions) -> str:
    sentences = options.measuring and source.suffix not in (*CODE_SUFFIXES, *PROSE_SUFFIXES)
    by_line = source.suffix == ".txt" or sentences or (source.size is None and not source.suffix)
    return options.unit or ("line" if by_line and not source.in_source_tree else "file")


def read_source(
    source: Source, content: Content, form: str | None, options: ReadOptions, ledger: Ledger
) -> Iterator[Batch]:
    if form is None:
        # A folder of code has its pictures, but a data file that we cannot read must not pass as one.
        if not source.found or (
            source.suffix in FORMAT_OF_SUFFIX and not source.in_source_tree and not options.skip_bad
        ):
            raise VocabsmithError(
                f"{source.name}: is binary, not text. Unpack it if it is an archive, or name its --encoding."
            )
        ledger.note("binary file", "not read", source.name)
        return iter(())
    surely_utf8 = options.borrowed and not content.head.isascii() and valid_length(content.head) > len(content.head) - 4
    text = TextStream(source.name, content.text_blocks(None if surely_utf8 else options.encoding), ledger)
    if form == "text":
        return read_lines(text) if unit_of(source, options) == "line" else read_whole(text)
    if form in _SEQUENCE_READERS:
        return batched(_SEQUENCE_READERS[form](text), ledger)
    picker = FieldPicker(source.name, "row" if form == "parquet" else "line", options, ledger)
    return batched(picker.documents(read_records(content, text, form, picker.columns)), ledger)


def read_records(
    content: Content, text: TextStream, form: str, columns: Columns = lambda _: None
) -> Iterator[tuple[int, Any]]:
    """Numbered rows, from any of the formats that have fields."""
    if form == "parquet":
        return read_parquet(content, columns)
    if form in ("jsonl", "json"):
        return read_json_lines(text) if form == "jsonl" else unwrap(read_json(text))
    return read_delimited(text, tabs=form == "tsv")

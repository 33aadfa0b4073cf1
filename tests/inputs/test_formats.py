import bz2
import contextlib
import csv
import gzip
import io
import json
import lzma
import random

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import awkward_text, prose, read, shared

from vocabsmith import VocabsmithError

DOCUMENTS = [*prose(30), 'He said "no; never", twice.', '"Quoted" at the start,\tand a tab.', "two\nlines here"]
LINES = DOCUMENTS[:-1]
ROWS = [{"id": f"d{number}", "score": number, "Body": text} for number, text in enumerate(DOCUMENTS)]
COMPRESS = {
    "": bytes,
    ".gz": gzip.compress,
    ".xz": lzma.compress,
    ".bz2": bz2.compress,
    ".zst": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}


def delimited(separator, rows=ROWS, **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=separator, **options)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def parquet():
    data = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), data, row_group_size=7)
    return data.getvalue()


FILES = {
    "a.txt": ("\n".join(LINES).encode(), LINES),
    "a.md": ("\r\n\r\n".join(LINES).encode(), ["\r\n\r\n".join(LINES)]),
    "a.jsonl": ("\n\n".join(map(json.dumps, ROWS)).encode(), DOCUMENTS),
    "records": ("\n".join(map(json.dumps, ROWS)).encode(), DOCUMENTS),
    "lines.json": ("\n".join(map(json.dumps, ROWS)).encode(), DOCUMENTS),
    "a.json": (json.dumps(ROWS, indent=1, ensure_ascii=False).encode(), DOCUMENTS),
    "strings.json": (json.dumps(DOCUMENTS).encode(), DOCUMENTS),
    "wrapped.json": (json.dumps({"version": 1, "data": ROWS}).encode(), DOCUMENTS),
    "a.csv": (delimited(","), DOCUMENTS),
    "pipes.CSV": (delimited("|", quoting=csv.QUOTE_ALL), DOCUMENTS),
    "one-column.csv": (delimited(",", [{"text": text} for text in DOCUMENTS]), DOCUMENTS),
    "padded-title.csv": (b"Notes;;\n;;\n" + delimited(";"), DOCUMENTS),
    "two-headers.csv": (b"A,B,C\nn,m,text\n1,2,a b\n3,4,c\n", ["a b", "c"]),
    "spaced.csv": (b'n, text\n1, "a, b"\n2, c\n', ["a, b", "c"]),
    "labels.tsv": (b"pos\tgreat film\nneg\tbad film\npos\tfine\n", ["great film", "bad film", "fine"]),
    "indexed.csv": (b",text\na,one two\nb,three\n", ["one two", "three"]),
    "commas.tsv": (b"text\nHello, world\nWell, then\n", ["Hello, world", "Well, then"]),
    "indexed.smi": (b"index,smiles\n1,CCO\n2,CCN\n", ["CCO", "CCN"]),
    "chats.jsonl.00": (
        b'{"id": "c-1", "turns": [{"role": "user", "content": "a b"}, {"role": "tool"}, {"content": "c"}]}\n',
        ["a b", "c"],
    ),
    "late.jsonl": (b'{"title": "A title", "content": null}\n' * 201 + b'{"title": "B", "content": "c d"}', ["c d"]),
    "excel.csv": (b"sep=;\r\n" + delimited(";"), DOCUMENTS),
    "a.tsv": (delimited("\t"), DOCUMENTS),
    "bare.tsv": (
        b'text\tn\n"Yes," he said.\t1\n"An open quote\t2\nno quote\t3\n',
        ['"Yes," he said.', '"An open quote', "no quote"],
    ),
    "headless.tsv": (b"x1\t1\tThe cat sat.\nx2\t0\tA dog ran.\n", ["The cat sat.", "A dog ran."]),
    "a.parquet": (parquet(), DOCUMENTS),
    "a.fq": (b"@a\nACGT\n+\n@+II\n@b\nAC\nGG\n+b\n+I\nII\n", ["ACGT", "ACGG"]),
    "genome": (b">a\nACGTACGTAC\nGG\n>b\nTT\n", ["ACGTACGTACGG", "TT"]),
}


def put(folder, name, data):
    (folder / name).write_bytes(data)
    return folder / name


@pytest.mark.parametrize("compression", COMPRESS)
@pytest.mark.parametrize("name", FILES)
def test_every_format_under_every_compression(name, compression, tmp_path):
    data, expected = FILES[name]
    assert read(put(tmp_path, name + compression, COMPRESS[compression](data)))[0] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("name", [name for name in FILES if name != "a.parquet"])
def test_every_format_in_every_encoding_and_tiny_blocks(name, encoding, tmp_path, tiny_blocks, monkeypatch):
    monkeypatch.setattr("vocabsmith.inputs.streams.HEAD_BYTES", 1001)
    data, expected = FILES[name]
    assert read(put(tmp_path, name, data.decode().encode(encoding)))[0] == expected


@given(st.lists(awkward_text, max_size=8), st.sampled_from(["\n", "\r\n", "\r"]))
def test_lines_end_at_lf_crlf_and_cr_alone(tmp_path, tiny_blocks, lines, end):
    data = end.join(["first", *lines]).replace("\0", "").encode()
    documents, corpus = read(put(tmp_path, "a.txt", data))
    assert documents == [line.decode() for line in data.splitlines() if line.strip()]
    assert corpus.account.ledger.blank == len(data.splitlines()) - len(documents)


@pytest.mark.parametrize("compression", [suffix for suffix in COMPRESS if suffix])
def test_joined_archives_are_read_and_cut_ones_refused(compression, tmp_path):
    data = COMPRESS[compression]("".join(f"{line}\n" for line in LINES).encode())
    assert read(put(tmp_path, "a.txt", data + data))[0] == LINES * 2
    with pytest.raises(VocabsmithError, match=r"a\.txt: cannot be read to its end"):
        read(put(tmp_path, "a.txt", data[:-20]), skip_bad=True)


@pytest.mark.parametrize(
    ("name", "data", "message", "rest"),
    [
        ("a.txt", b"one\r\ntwo\rthr\xe9e\nfour", "line 3: .*--encoding", ["one", "two", "four"]),
        ("a.jsonl", b'{"text": "a"}\n{"other": "b"}\n{"text": null}', "line 2: has no field 'text'", ["a"]),
        ("a.jsonl", b'{"text": "a"}\n{"text": 5}', "line 2: holds int", ["a"]),
        ("a.jsonl", b'{"text": "a"}\n' + b"[" * 100_000, "line 2: .*nested too deeply", ["a"]),
        ("a.csv", b'id,text\n1,"a\nb"\n2,c,d\n3,e\n', "line 4: has 3 cells where the table has 2", ["a\nb", "e"]),
        ("a.csv", b'id,text\n1,a\n2,"b"c\n3,e\n', "line 3: broken quoting", ["a", "e"]),
        ("a.fq", b"@a\nAC\n+\nII\n@b\nACGT\n+\nII", "line 5: the record has 4 bases and 2", ["AC"]),
        ("a.fa", b"ACGT\n>a\nGG\n", "line 1: comes before", ["GG"]),
    ],
)
def test_a_bad_record_is_placed_or_skipped(name, data, message, rest, tmp_path):
    with pytest.raises(VocabsmithError, match=f"{name}, {message}.*--skip-bad"):
        read(put(tmp_path, name, data))
    documents, corpus = read(tmp_path / name, skip_bad=True)
    assert (documents, corpus.account.ledger.skipped) == (rest, 1)


def test_an_open_quote_cannot_be_skipped(tmp_path):
    with pytest.raises(VocabsmithError, match="line 3: a quote opens here"):
        read(put(tmp_path, "a.csv", b'id,text\n1,a\n2,"open\n3,e\n'), skip_bad=True)


def test_a_quoted_cell_may_run_past_the_lines_that_tell_whether_a_tsv_file_quotes(tmp_path):
    cell = 'said "so"\n' * 500
    assert read(put(tmp_path, "a.tsv", delimited("\t", [{"n": 1, "text": cell}])))[0] == [cell]


def test_broken_json_names_its_line(tmp_path):
    with pytest.raises(VocabsmithError, match="line 3: not valid JSON"):
        read(put(tmp_path, "a.json", b'[\n"a",\n"b" "c"]'))


def test_text_that_is_passed_over_is_mentioned(tmp_path):
    path = put(tmp_path, "a.jsonl", b'{"title": "A title", "url": "x", "meta": {"note": "b c"}, "text": "Some text"}')
    documents, corpus = read(path)
    assert documents == ["Some text"]
    assert "without 'title', 'meta.note'" in corpus.warnings()[0]
    assert read(path, fields=("meta.note",))[0] == ["b c"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "field", "documents"),
    [
        ("glue/CoLA/train.tsv", (), 8551),
        ("glue/RTE/train.tsv", ("sentence1",), 2490),
        ("glue/STS-B/dev.csv", ("1",), 1500),
        ("moleculenet/BBBP.csv", (), 2050),
        ("moleculenet/sider.csv", (), 1427),
    ],
)
def test_published_tables(name, field, documents):
    assert len(read(shared(f"tasks/{name}.xz"), fields=field)[0]) == documents


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_damaged_files_raise_only_our_error(name, tmp_path):
    rng = random.Random(name)
    for _ in range(60):
        data = bytearray(FILES[name][0])
        for _ in range(rng.randint(0, 4)):
            data[rng.randrange(len(data))] = rng.choice(b'\0\n\r",;\t{}[]\\\xff\xe0@>')
        with contextlib.suppress(VocabsmithError):
            documents, _ = read(
                put(tmp_path, name, data[: rng.choice([len(data), rng.randrange(len(data))])]),
                skip_bad=rng.random() < 0.5,
            )
            assert all(document.strip(" \t\r\n") for document in documents)

"""Each reader is fed its own sample, cut short and damaged at random. It may read it or refuse it, and no more."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import random
import shutil
import zlib

import pyarrow
import pyarrow.parquet
import pytest
from sentencepiece import SentencePieceTrainer
from support import AGENT, CASES, ROOT, prose, read_records
from toy_studies import compute_study, sizes_study

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.model.code.suites import read_suites

STORED = ROOT / "tests/stored"
SPLINTERS = [
    *(bytes([one]) for one in b"\0\xff\xc3\"'\\\n\r\t,;:[]{}=#>@-.9"),
    b"null",
    b"1e999",
    b"\xef\xbb\xbf",
    b"\\ud800",
]
VALUES = [None, True, -1, 0, 2**40, 1.5, "", "x", [], [None], [[1]], {}, {"a": 1}]
ROUNDS = int(os.environ.get("VOCABSMITH_ROUNDS", "40"))
RECORDS = [{**one, "messages": one["messages"][:5]} for one in read_records(AGENT)[:2]]


def damaged(data, rng):
    at = rng.randrange(len(data))
    how = rng.choice(["cut", "flip", "insert", "remove", "value", "value", "value"])
    if how == "value":
        with contextlib.suppress(ValueError):
            lines = [data] if data.startswith(b"{\n") else data.splitlines()
            values = list(map(json.loads, lines))
            holder, key = values, rng.randrange(len(values))
            while isinstance(inner := holder[key], dict | list) and inner and rng.random() < 0.85:
                holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
            if isinstance(holder, dict) and rng.random() < 0.2:
                del holder[key]
            else:
                holder[key] = rng.choice(VALUES)
            return "\n".join(map(json.dumps, values)).encode()
        how = rng.choice(["cut", "flip", "insert", "remove"])
    middle = {
        "cut": b"",
        "flip": bytes([data[at] ^ 1 << rng.randrange(8)]),
        "insert": rng.choice(SPLINTERS),
        "remove": b"",
    }
    return (
        data[:at]
        + middle[how]
        + data[{"cut": len(data), "insert": at, "flip": at + 1, "remove": at + rng.randint(1, 30)}[how] :]
    )


def try_them(path, use, *, lenient=False):
    data, refused = path.read_bytes(), 0
    use()
    for seed in range(ROUNDS):
        path.write_bytes(damaged(data, random.Random(zlib.crc32(path.name.encode()) + seed)))
        try:
            use()
        except VocabsmithError:
            refused += 1
        except BaseException as error:
            error.add_note(f"seed {seed}: {path.read_bytes()[:600]}")
            raise
    assert refused or lenient


def as_parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), sink := pyarrow.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def lines(records):
    return "".join(f"{json.dumps(one)}\n" for one in records).encode()


TEXT, ROWS = "\n".join(prose(10)).encode(), [{"id": at, "text": one} for at, one in enumerate(prose(10))]
CORPORA = {
    "a.txt": TEXT,
    "utf-16.txt": TEXT.decode().encode("utf-16"),
    "a.txt.gz": gzip.compress(TEXT, mtime=0),
    "a.txt.xz": lzma.compress(TEXT),
    "a.txt.bz2": bz2.compress(TEXT),
    "a.txt.zst": pyarrow.compress(TEXT, "zstd", asbytes=True),
    "a.jsonl": lines(ROWS),
    "a.json": json.dumps({"data": ROWS}, indent=1).encode(),
    "a.parquet": as_parquet(ROWS),
    "a.csv": (CASES / "title-semicolons.csv").read_bytes(),
    "a.tsv": b'id\ttext\n1\t"Two\nlines"\n2\t"Said ""so"""\n3\tPlain words\n',
    "a.fa": (CASES / "masked.fa").read_bytes(),
    "a.fq": b"@one\nACGTACGT\n+\nIIII@III\n@two\nACGT\n+\nIIII\n",
    "a.smi": (CASES / "named.smi").read_bytes(),
    "counts.parquet": (STORED / "counts-1.parquet").read_bytes(),
}
CALL = {"type": "tool_use", "id": "1", "name": "f", "input": {"a": 1}}
TRACES = {
    "openai.jsonl": lines(RECORDS),
    "tools.jsonl": (CASES / "tool-call.jsonl").read_bytes(),
    "trace.parquet": as_parquet([{"messages": one["messages"]} for one in RECORDS]),
    "anthropic.jsonl": lines(
        [{"params": {"system": "Be brief.", "tools": [{"name": "f", "input_schema": {}}], "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Go"}]},
            {"role": "assistant", "content": [CALL]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Done"}]},
        ]}, "timestamp": "2025-11-18T22:55:06Z", "session_id": "a"}]
    ),
    "sharegpt.json": lines([{"conversations": [{"from": "human", "value": "A"}, {"from": "gpt", "value": "B"}]}]),
    "mooncake.jsonl": lines([{"timestamp": at, "input_length": 600, "hash_ids": [0, at]} for at in (1, 2)]),
}  # fmt: skip


@pytest.mark.parametrize("skip_bad", [False, True])
@pytest.mark.parametrize("name", CORPORA)
def test_a_corpus(tmp_path, name, skip_bad):
    (path := tmp_path / name).write_bytes(CORPORA[name])
    try_them(path, lambda: vocabsmith.train(path, report=False, skip_bad=skip_bad, threads=1), lenient=skip_bad)


@pytest.mark.parametrize("name", TRACES)
def test_a_trace(tmp_path, chat, name):
    (path := tmp_path / name).write_bytes(TRACES[name])
    try_them(path, lambda: vocabsmith.replay(path, tokenizer=None if "mooncake" in name else chat))


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer.tiktoken", "tiktoken.json", "tokenizer.model"])
def test_a_tokenizer(tmp_path, chat, name):
    shutil.copytree(chat, tmp_path, dirs_exist_ok=True)
    if name.endswith(".model"):
        SentencePieceTrainer.train(
            sentence_iterator=iter(prose()), model_prefix=tmp_path / "tokenizer", vocab_size=60, minloglevel=2
        )
    for config in ("tokenizer_config.json", "chat_template.jinja"):
        (tmp_path / config).unlink()
    file = tmp_path / ("tokenizer.tiktoken" if name == "tiktoken.json" else name)
    try_them(tmp_path / name, lambda: vocabsmith.audit({"text": prose(2)}, tokenizers=file))


@pytest.mark.parametrize(
    "name", ["base/tokenizer_config.json", "base/chat_template.jinja", "patch/result.json", "profile.json"]
)
def test_what_replay_reads_beside_a_trace(tmp_path, chat, patch, name):
    options = {
        "tokenizer": shutil.copytree(chat, tmp_path / "base"),
        "patches": shutil.copytree(patch, tmp_path / "patch"),
        "profile": shutil.copy(STORED / "profile-1.json", tmp_path / "profile.json"),
    }
    try_them(tmp_path / name, lambda: vocabsmith.replay(RECORDS, **options), lenient=name == "patch/result.json")


def test_a_merge_log(tmp_path):
    path = shutil.copyfile(STORED / "merge_log-1.json", tmp_path / "merge_log.json")
    try_them(path, lambda: vocabsmith.resize(tmp_path, tmp_path.with_suffix(".out"), vocab_size=270, report=False))


def test_a_list_of_literals(tmp_path):
    from vocabsmith.inputs.literals import read_literals

    (path := tmp_path / "literals.json").write_text(json.dumps(prose(5)))
    try_them(path, lambda: read_literals(path))


def test_a_file_of_code_tasks(tmp_path):
    task = {
        "task_id": "HumanEval/0",
        "prompt": "def f(a):\n",
        "entry_point": "f",
        "canonical_solution": "    return a\n",
    }
    (path := tmp_path / "tasks.jsonl").write_bytes(
        lines([{**task, "base_input": [[1]], "plus_input": [[2]], "atol": 0}])
    )
    try_them(path, lambda: read_suites([str(path)], True, None, 0))


@pytest.mark.parametrize("name", ["seen.json", "config.json", "model.safetensors"])
def test_a_checkpoint(tmp_path, model, adapted, name):
    folder = shutil.copytree(adapted, tmp_path / "adapted")
    try_them(folder / name, lambda: vocabsmith.gate(model, folder, on=RECORDS, windows=1, window=16, progress=False))


@pytest.mark.parametrize("name", ["sizes.toml", "compute.toml", "mood-test.csv", "test.de"])
def test_a_study(tmp_path, name):
    kind = "denoising" if name == "test.de" else "masked"
    study = (
        compute_study(tmp_path)
        if name == "compute.toml"
        else sizes_study(tmp_path, kind, ["words" if name == "test.de" else "mood"])
    )
    run = getattr(vocabsmith, f"study_{study.stem}")
    try_them(tmp_path / name, lambda: run(study, tmp_path / "out", dry_run=True))

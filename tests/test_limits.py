"""Past a limit the refusal is ours, in a process whose memory and processor time are capped."""

import gzip
import json
import resource

import pytest
from support import AGENT, byte_level_file, cli, read, write_lines

import vocabsmith
from vocabsmith import VocabsmithError
from vocabsmith.traffic.workload.template import Template, TemplateFailure

ASK = [{"role": "user", "content": "Question"}]
SLOW = r"(?:a|aa)+[bc]|."
NEARLY_TOO_MUCH = ["a" * 27 + "!b"] * 2000  # No one match reaches the engine's own limit on backtracking.


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    status, _, error = cli(*arguments, preexec_fn=cap)
    assert status == 2 and "Traceback" not in error, error
    return error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        ("train", "a.jsonl", b'{"text": "'),
        ("train", "a.json", b'[{"text": "'),
        ("train", "a.csv", b'text\n"'),
        ("train", "a.txt", b"Some words "),
        ("floor", "a.txt", b"Some words "),
        ("replay", "a.jsonl", b'{"prompt": "'),
        ("show", "tokenizer.json", b'{"model": "'),
    ],
)
def test_a_record_of_four_gigabytes(tmp_path, command, name, start):
    (tmp_path / name).write_bytes(gzip.compress(start) + gzip.compress(b"x" * 2**24) * 256)
    arguments = {
        "train": [tmp_path / name, "-o", tmp_path / "out", "--threads", 1],
        "show": ["a", "-t", tmp_path / name],
    }
    error = capped(command, *arguments.get(command, [tmp_path / name]))
    assert "over the limit of" in error and name in error


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_skip_bad_passes_over_a_long_line_and_keeps_its_neighbours(tmp_path, tiny_blocks, monkeypatch, end):
    monkeypatch.setattr("vocabsmith.common.limits.RECORD_BYTES", 100)
    records = [json.dumps({"text": text}) for text in ("a", "x" * 500, "b")]
    (tmp_path / "a.jsonl").write_bytes(end.join([*records, "{"]).encode())
    documents, corpus = read(tmp_path / "a.jsonl", skip_bad=True)
    assert documents == ["a", "b"] and corpus.account.ledger.skipped == 2 and "line 2: is over" in corpus.warnings()[0]


@pytest.mark.parametrize(
    ("name", "start", "line", "message"),
    [("a.csv", 'text\n"', "words\n", "a quote opens here"), ("a.fa", ">one\n", "ACGT\n", "the sequence is over")],
)
def test_a_record_of_many_lines(tmp_path, monkeypatch, name, start, line, message):
    monkeypatch.setattr("vocabsmith.common.limits.RECORD_BYTES", 100)
    monkeypatch.setattr("vocabsmith.common.limits.SEQUENCE_BYTES", 100)
    (tmp_path / name).write_text(start + line * 50 + '"')
    with pytest.raises(VocabsmithError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("lines", [1, 20])
def test_a_row_that_is_too_long_is_called_so_and_cannot_be_skipped(tmp_path, monkeypatch, lines):
    monkeypatch.setattr("vocabsmith.common.limits.RECORD_BYTES", 100)
    write_lines(tmp_path / "a.csv", ["text", "before", '"' + "x" * 60, *["y" * 60] * lines, '"', "after"])
    with pytest.raises(VocabsmithError, match="line 3: a quote opens here, and the row runs on until it is over the"):
        read(tmp_path / "a.csv", skip_bad=True)


@pytest.mark.parametrize("depth", [201, 900, 100_000])
def test_nesting(tmp_path, chat, depth):
    nested = "[" * depth + "]" * depth
    write_lines(tmp_path / "a.jsonl", [f'{{"messages": {json.dumps(ASK)}, "tools": [{{"name": {nested}}}]}}'])
    with pytest.raises(VocabsmithError, match=r"line 1: .*nested"):
        vocabsmith.replay(tmp_path / "a.jsonl", tokenizer=chat)
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": nested}}]}
    assert vocabsmith.replay([{"messages": [*ASK, call, *ASK, call]}], tokenizer=chat).requests == 2


def test_a_vocabulary_size(tmp_path, chat):
    with pytest.raises(VocabsmithError, match="from 1 to 16,777,216"):
        vocabsmith.train(["a b"], vocab_size=10**12)
    with pytest.raises(VocabsmithError, match=r"^add cannot be"):
        vocabsmith.extend(["a b"], tokenizer=chat, add=10**12)
    with pytest.raises(VocabsmithError, match=r"^budget cannot be"):
        vocabsmith.mine(AGENT, tokenizer=chat, budget=10**12)
    huge = byte_level_file(tmp_path / "a.json", change=lambda spec: spec["model"]["vocab"].update(far=4_000_000_000))
    assert "the limit is 16,777,216" in capped("audit", AGENT, "-t", huge)


def replacing(old, new):
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"normalizer": {"type": "Sequence", "normalizers": [replacing("a", "a" * 100)] * 6}},
        {"normalizer": {"normalizers": [replacing("a", "a" * 100)] * 6}},
        {"normalizer": {"type": "Sequence", "normalizers": [{"type": "ByteLevel"}] * 40}},
        {"decoder": {"type": "Sequence", "decoders": [replacing("a", "a" * 100)] * 6}},
    ],
)
def test_a_pipeline_that_multiplies_a_text(tmp_path, change):
    file = byte_level_file(tmp_path / "a.json", change=lambda spec: spec.update(change))
    assert "times as long" in capped("show", "a", "-t", file)


def test_many_plain_replacements_are_no_such_pipeline(tmp_path):
    normalizer = {"type": "Sequence", "normalizers": [replacing(sign, "<a sign>") for sign in "½™…ﬁﬂﬃ©®"]}
    file = byte_level_file(tmp_path / "a.json", change=lambda spec: spec.update(normalizer=normalizer))
    assert vocabsmith.show("½", tokenizers=file).tokenizers[0].decoded == "<a sign>"


@pytest.mark.slow
@pytest.mark.parametrize("command", ["audit", "train"])
def test_a_regex_that_backtracks(tmp_path, command):
    text = write_lines(tmp_path / "a.txt", NEARLY_TOO_MUCH)
    split = {"type": "Split", "pattern": {"Regex": SLOW}, "behavior": "Isolated", "invert": False}
    file = byte_level_file(tmp_path / "a.json", change=lambda spec: spec.update(pre_tokenizer=split))
    options = ["-t", file] if command == "audit" else ["--pattern", SLOW, "-o", tmp_path / "out"]
    assert "Mend its backtracking" in capped(command, text, *options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "ran past its limit"),
        ("{{ 9 ** (9 ** 9) }}", "ran past its limit"),
        ("{{ 'a' * (200_000_000 + messages | length) }}", "prints a prompt over the limit of 128 MiB"),
        ("{{ 'a' | center(10 ** 11) }}", "takes memory over the limit"),
        ("{% set n = namespace(a='a') %}{% for _ in range(60) %}{% set n.a = n.a ~ n.a %}{% endfor %}", "takes memory"),
    ],
)
def test_a_template_that_costs_too_much(monkeypatch, source, message):
    monkeypatch.setattr("vocabsmith.traffic.workload.template.SECONDS", 0.5 if "ran" in message else 10)
    with pytest.raises(VocabsmithError, match=message):
        Template("theirs", {"default": source}, {}).render(ASK, None)


@pytest.mark.parametrize(
    "source",
    [
        "{% include 'PATH' %}",
        "{% import 'PATH' as other %}{{ other }}",
        "{{ cycler.__init__.__globals__.os.remove('PATH') }}",
        "{{ raise_exception.__globals__.__builtins__.open('PATH').read() }}",
        "{{ ('{0.__globals__}' | attr('format'))(strftime_now.__self__.x) }}",
    ],
)
def test_a_template_reaches_no_file(tmp_path, source):
    secret = write_lines(tmp_path / "secret.txt", ["hidden words"])
    with pytest.raises(TemplateFailure) as caught:
        Template("theirs", {"default": source.replace("PATH", str(secret))}, {}).render(ASK, None)
    assert secret.exists() and "hidden" not in str(caught.value)

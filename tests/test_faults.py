"""A real kill, a real signal, a really full disk, and commands that run at the same time."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import cut_off, files_of, prose, write_lines

import vocabsmith
from vocabsmith import VocabsmithError

# Signals itself just before the nth thing that it does to the file system under the folder.
STRUCK = """
import os, signal, sys
from vocabsmith.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
number, left, folder, *sys.argv[1:] = sys.argv[1:]
left = int(left)
def strike(event, arguments):
    global left
    if event.startswith(("open", "os.", "shutil.")) and folder in repr(arguments) and "draft" in repr(arguments):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), int(number))
sys.addaudithook(strike)
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize(("number", "step"), [(signal.SIGKILL, 1), (signal.SIGINT, 6), (signal.SIGTERM, 7)])
def test_a_signal_leaves_the_old_folder_or_the_new(tmp_path, number, step):
    vocabsmith.train(prose(), tmp_path / "run", vocab_size=400, report=False)
    folder, wholes = tmp_path / "place/out", []
    for size in (300, 280):
        vocabsmith.resize(tmp_path / "run", folder, vocab_size=size, report=False)
        wholes.append(files_of(folder))
    met = set()
    for nth in itertools.count(1, step):
        vocabsmith.resize(tmp_path / "run", folder, vocab_size=280, report=False)
        arguments = [
            int(number),
            nth,
            folder.parent,
            "resize",
            tmp_path / "run",
            "--vocab-size",
            300,
            "--no-report",
            "-o",
            folder,
        ]
        done = subprocess.run([sys.executable, "-c", STRUCK, *map(str, arguments)], capture_output=True)
        met.add(wholes.index(files_of(folder)))
        if done.returncode == 0:
            break
        assert done.returncode in (-signal.SIGKILL, 128 + number) and b"Traceback" not in done.stderr
        if number != signal.SIGKILL and files_of(folder) == wholes[1]:
            assert os.listdir(folder.parent) == ["out"]
    assert met == {0, 1} and nth > step


FULL = """
import os, pathlib, subprocess, sys
disk, corpus, command = sys.argv[1:]
def run(*more):
    arguments = [command, corpus, "-o", f"{disk}/out", *more]
    return subprocess.run([sys.executable, "-m", "vocabsmith", *arguments], capture_output=True)
def everything():
    return {path: path.read_bytes() for path in pathlib.Path(disk).rglob("*") if path.is_file()}
assert run().returncode == 0
free = os.statvfs(disk)
with open(f"{disk}/filler", "wb") as filler:
    filler.write(bytes((free.f_bavail - 1) * free.f_bsize))
before, done = everything(), run("--pattern", "gpt2")
assert done.returncode == 2 and b"No space left on device" in done.stderr and b"Traceback" not in done.stderr, done
assert everything() == before and sorted(os.listdir(disk)) == ["filler", "out"]
"""


@pytest.mark.slow
@pytest.mark.parametrize("command", ["train", "count"])
def test_a_full_disk_leaves_the_old_output(tmp_path, command):
    disk = tmp_path / "disk"
    disk.mkdir()
    corpus = write_lines(
        tmp_path / "a.txt", [*prose(), *(f"word{chr(0x4E00 + at * 7 % 9000)}{chr(0x4E00 + at)}" for at in range(4000))]
    )
    subprocess.run(cut_off("-c", FULL, disk, corpus, command, more=["--size", 4_000_000, "--tmpfs", disk]), check=True)


def slow_corpus(meanwhile):
    """Yield documents, and let something else happen while they are being read."""
    yield from prose(50)
    meanwhile()


def train_quickly(corpus, folder, vocab_size=300):
    return vocabsmith.train(corpus, folder, vocab_size=vocab_size, report=False)


@pytest.mark.parametrize("was_there", [False, True])
@pytest.mark.parametrize("faster", ["floor", "train", "a person"])
def test_the_slower_of_two_commands_with_one_folder_loses_nothing(faster, was_there, tmp_path):
    folder, written = tmp_path / "out", {}
    if was_there:
        train_quickly(prose(10), folder)

    def overtake():
        if faster == "floor":
            shutil.rmtree(folder, ignore_errors=True)
            vocabsmith.floor({"text": prose(5)}, folder, report=False)
        elif faster == "train":
            train_quickly(prose(20), folder)
        else:
            folder.mkdir(exist_ok=True)
            (folder / "notes.md").write_text("mine")
        written.update(files_of(folder))

    with pytest.raises(VocabsmithError, match="It was left as it is") as raised:
        train_quickly(slow_corpus(overtake), folder)
    assert files_of(folder) == written
    (kept,) = set(tmp_path.iterdir()) - {folder}
    assert f"is in {kept}." in str(raised.value)
    assert raised.value.result.to_dict() == json.loads((kept / "result.json").read_bytes())
    assert vocabsmith.resize(kept, vocab_size=280, report=False).vocab_size == 280


def test_two_runs_with_the_same_result_both_succeed(tmp_path):
    def the_same_run():
        train_quickly(slow_corpus(lambda: None), tmp_path / "out")

    train_quickly(slow_corpus(the_same_run), tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"]


def test_the_slower_of_two_counts_with_one_file_loses_nothing(tmp_path):
    path, written = tmp_path / "a.parquet", []

    def overtake():
        vocabsmith.count(prose(5), path)
        written.append(path.read_bytes())

    with pytest.raises(VocabsmithError, match="another run wrote its result there"):
        vocabsmith.count(slow_corpus(overtake), path)
    assert [path.read_bytes()] == written
    (kept,) = tmp_path.glob("a-*.parquet")
    vocabsmith.count(slow_corpus(lambda: None), path)  # One after the other, the later replaces the earlier.
    assert kept.read_bytes() == path.read_bytes()


THREADS = """
import sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import vocabsmith
together = threading.Barrier(4)
def audit(_):
    together.wait()
    return vocabsmith.audit({"text": ["Some text."]}, tokenizers=sys.argv[1]).to_json()
with ThreadPoolExecutor(4) as pool:
    results = set(pool.map(audit, range(4)))
assert results == {vocabsmith.audit({"text": ["Some text."]}, tokenizers=sys.argv[1]).to_json()}
assert ("ignore", None, Warning, None, 0) not in warnings.filters
print(results.pop())
"""


@pytest.mark.slow
def test_audits_on_several_threads_of_a_fresh_process(tmp_path):
    train_quickly(prose(20), tmp_path / "out")
    done = subprocess.run([sys.executable, "-c", THREADS, tmp_path / "out"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (tokenizer,) = json.loads(done.stdout)["tokenizers"]
    assert {check["name"]: check["status"] for check in tokenizer["checks"]}["auto-tokenizer"] == "pass"

"""A real kill, a real signal and a really full disk."""

import itertools
import os
import signal
import subprocess
import sys

import pytest
from support import cut_off, files_of, prose, write_lines

import vocabsmith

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


@pytest.mark.parametrize("command", ["train", "count"])
def test_a_full_disk_leaves_the_old_output(tmp_path, command):
    (disk := tmp_path / "disk").mkdir()
    corpus = write_lines(
        tmp_path / "a.txt", [*prose(), *(f"word{chr(0x4E00 + at * 7 % 9000)}{chr(0x4E00 + at)}" for at in range(4000))]
    )
    subprocess.run(cut_off("-c", FULL, disk, corpus, command, more=["--size", 4_000_000, "--tmpfs", disk]), check=True)

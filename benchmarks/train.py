"""Time `train` beside its peers: ``python benchmarks/train.py DATA [peers] [curve] [others] [extend]``.

DATA holds text/{eng,mal,zho,npi}.txt.xz and dna/*.fa.xz, as docs/performance.md describes.
"""

import json
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from harness import VOCABSMITH, hardware, head, race, row, run_once, unpacked
from peers import PEERS

SIZE = 32_000
FETCH = "from vocabsmith.tokenizer.hub import fetch; print(fetch('openai-community/gpt2'))"
PEER = [sys.executable, Path(__file__).with_name("peers.py")]


def train(corpus: Path, *options: object) -> list[object]:
    """Return the command that trains on a corpus, without a page."""
    return [*VOCABSMITH, "train", corpus, "-o", corpus.with_name("out"), "--no-report", *options]


def train_like_peers(corpus: Path, *options: object) -> list[object]:
    """Return the command that trains to the size, and with the pattern, that the peers get."""
    return train(corpus, "--vocab-size", SIZE, "--pattern", "gpt2", *options)


def peers(data: Path, folder: Path) -> None:
    """Train to one size, beside each peer, on four corpora."""
    head("Corpus", "vocabsmith", *(f"{name} {version(name)}" for name in PEERS), "Against the fastest")
    for name, times in (("eng", 1), ("eng", 4), ("mal", 1), ("zho", 1)):
        corpus = unpacked(data / f"text/{name}.txt.xz", folder, times)
        commands = {"ours": train_like_peers(corpus)}
        for peer in PEERS:
            commands[peer] = [*PEER, peer, corpus, SIZE]
        run_once(commands["ours"])  # So that no timed run compiles.
        costs = race(commands)
        speedup = min(costs[peer].seconds for peer in PEERS) / costs["ours"].seconds
        row(f"{name} × {times}, {corpus.stat().st_size / 1e6:.0f} MB", *costs.values(), f"{speedup:.1f}×")


def curve(data: Path, folder: Path) -> None:
    """Measure every size in one run, beside training and encoding at each of 12."""
    corpus = unpacked(data / "text/eng.txt.xz", folder)
    run_once(train_like_peers(corpus))
    costs = race({"ours": train(corpus, "--pattern", "gpt2"), "theirs": [*PEER, "curve", corpus, 0]})
    head("The whole curve", "tokenizers at 12 sizes", "Ratio")
    row(*costs.values(), f"{costs['theirs'].seconds / costs['ours'].seconds:.0f}×")


def others(data: Path, folder: Path) -> None:
    """Time other patterns, formats and domains, the start-up, and a first run."""
    english = unpacked(data / "text/eng.txt.xz", folder)
    records = folder / "eng.jsonl"
    with open(english, encoding="utf-8") as lines, open(records, "w", encoding="utf-8") as out:
        out.writelines(json.dumps({"text": line.rstrip("\n")}) + "\n" for line in lines)
    long = unpacked(next(data.glob("dna/*.fa.xz")), folder)
    short = folder / "short.fa"
    with open(long, "rb") as bases:
        short.write_bytes(bases.read(long.stat().st_size // 10))
    commands = {
        "English, `marks`": train_like_peers(english, "--pattern", "marks"),
        "English, `o200k`": train_like_peers(english, "--pattern", "o200k"),
        "English, `--normalize nfc`": train_like_peers(english, "--normalize", "nfc"),
        "English as JSON Lines": train_like_peers(records),
        "DNA, 2 Mbp in one record": train_like_peers(short),
        "DNA, 20 Mbp in one record": train_like_peers(long),
        "`--help`": [*VOCABSMITH, "--help"],
    }
    race(commands, rounds=1)
    head("Work", "Cost")
    for name, cost in race(commands).items():
        row(name, cost)
    row("English, first run, compiling", run_once(train_like_peers(english), VOCABSMITH_CACHE=str(folder / "cache")))


def extend(data: Path, folder: Path) -> None:
    """Time `extend` beside `train` on the same text."""
    corpus = unpacked(data / "text/npi.txt.xz", folder)
    base = subprocess.check_output([sys.executable, "-c", FETCH], text=True).strip()
    commands = {
        "train": [*VOCABSMITH, "train", corpus, "-o", folder / "out"],
        "extend": [
            *VOCABSMITH,
            "extend",
            corpus,
            "-t",
            base,
            "--add",
            8000,
            "--repair-marks",
            "-o",
            folder / "extended",
        ],
    }
    head("Nepali, 2.3 MB", "`train`", "`extend --add 8000` on GPT-2", "Ratio")
    for name, options in (("With the page", []), ("`--no-report`", ["--no-report"])):
        costs = race({job: command + options for job, command in commands.items()}, rounds=3)
        row(name, *costs.values(), f"{costs['extend'].seconds / costs['train'].seconds:.1f}×")


if __name__ == "__main__":
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        parts = {part.__name__: part for part in (peers, curve, others, extend)}
        for name in sys.argv[2:] or parts:
            parts[name](Path(sys.argv[1]), Path(scratch))

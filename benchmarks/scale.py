"""How time and memory grow: ``python benchmarks/scale.py DATA [count] [limit] [tenfold]``.

DATA holds text/eng.txt.xz, text/zho.txt.xz, flores/ and the traces that benchmarks/mine.py names.
"""

import json
import random
import string
import sys
import tempfile
from pathlib import Path

from harness import VOCABSMITH, hardware, head, race, row, run_once, unpacked
from mine import AGENT, commands

from vocabsmith.tokenizer.hub import fetch


def respelled(source: Path, times: int) -> Path:
    """Each copy has its letters swapped among themselves, so that it brings new words: the worst case for memory."""
    target = source.with_name(f"{times}-respelled-{source.name}")
    letters = string.ascii_lowercase.encode()
    with open(target, "wb") as out:
        for copy in range(times):
            swapped = bytes(random.Random(copy).sample(letters, len(letters))) if copy else letters
            with open(source, "rb") as text:  # In blocks, since a child's peak memory starts from ours.
                while block := text.read(1 << 20):
                    out.write(block.translate(bytes.maketrans(letters, swapped)))
    return target


def count(data: Path, folder: Path) -> None:
    head("Corpus", "Distinct pre-tokens", "Options", "Cost", "MB a second")
    once = unpacked(data / "text/eng.txt.xz", folder)
    run_once([*VOCABSMITH, "count", once, "-o", folder / "table", "--memory-limit", "320MB"])
    for times, new_words in ((1, False), (8, False), (32, False), (32, True)):
        corpus = respelled(once, times) if new_words else unpacked(data / "text/eng.txt.xz", folder, times)
        more = [["--memory-limit", "400MB"]] if new_words else [["--threads", "1"], ["--ray", "local"]] * (times == 32)
        for options in ([], *more):
            cost = race({"": [*VOCABSMITH, "count", corpus, "-o", folder / "table", *options]}, 3, 20)[""]
            name, size = f"eng × {times}{', respelled' * new_words}", corpus.stat().st_size / 1e6
            row(
                f"{name}, {size:,.0f} MB",
                f"{_rows(folder / 'table'):,}",
                " ".join(options),
                cost,
                f"{size / cost.seconds:.0f}",
            )
        if times > 1:
            corpus.unlink()


def _rows(table: Path) -> int:
    from pyarrow.parquet import read_metadata

    return read_metadata(table).num_rows


def limit(data: Path, folder: Path) -> None:
    head("Corpus", "`--memory-limit`", "Cost", "Dropped")
    noise = folder / "random.txt"
    with open(noise, "w", encoding="utf-8") as out:
        rng, letters = random.Random(0), list(map(chr, range(0x4E00, 0x9FA5)))
        out.writelines("".join(rng.choices(letters, k=30)) + "\n" for _ in range(200_000))
    corpora = {
        "zho": unpacked(data / "text/zho.txt.xz", folder),
        "eng × 10, respelled": respelled(unpacked(data / "text/eng.txt.xz", folder), 10),
        "random Han characters": noise,
    }
    for name, corpus in corpora.items():
        for options in ([], ["--memory-limit", "320MB"], ["--memory-limit", "600MB"]):
            cost = run_once([*VOCABSMITH, "train", corpus, "-o", folder / "out", *options])
            share = json.loads((folder / "out/result.json").read_bytes())["corpus"]["dropped_share"]
            row(f"{name}, {corpus.stat().st_size / 1e6:,.0f} MB", "".join(options[1:]), cost, f"{share:.1%}")


def tenfold(data: Path, folder: Path) -> None:
    english, flores, trace = (
        unpacked(data / "text/eng.txt.xz", folder),
        folder / "flores.txt",
        unpacked(data / AGENT, folder),
    )
    flores.write_bytes(b"".join(path.read_bytes() for path in sorted(data.glob("flores/*.txt"))))
    with open(traces := folder / "tenfold.jsonl", "w", encoding="utf-8") as out:
        for copy in range(10):  # Each copy's messages start with its number, so that no stretch is shared.
            for record in map(json.loads, trace.read_bytes().splitlines()):
                messages = [{**one, "content": f"{copy} {one['content']}"} for one in record["messages"]]
                calls = [{**one, "time": one["time"] + copy * 10_000} for one in record["calls"]]
                print(json.dumps({"messages": messages, "calls": calls}), file=out)
    gpt2 = fetch("openai-community/gpt2")
    jobs = {
        "train": (lambda path: [*VOCABSMITH, "train", path, "-o", folder / "train"], english, respelled(english, 10)),
        "audit": (
            lambda path: [*VOCABSMITH, "audit", path, "-t", gpt2, "-o", folder / "audit"],
            flores,
            respelled(flores, 10),
        ),
        "replay": (lambda path: commands(path)["replay"], trace, traces),
        "mine": (lambda path: commands(path)["mine"], trace, traces),
    }
    head("Work", "Input", "Once", "Ten times as much", "Ratio of the times")
    for name, (command, once, ten_times) in jobs.items():
        small, large = race({"": command(once)}, 3, 20)[""], run_once(command(ten_times))
        row(f"`{name}`", f"{once.stat().st_size / 1e6:.0f} MB", small, large, f"{large.seconds / small.seconds:.1f}×")


if __name__ == "__main__":
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or ("count", "limit", "tenfold"):
            {"count": count, "limit": limit, "tenfold": tenfold}[part](Path(sys.argv[1]), Path(scratch))

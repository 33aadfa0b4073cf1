"""How time and memory grow: ``python benchmarks/scale.py DATA [count] [limit] [tenfold]``.

DATA holds text/eng.txt.xz, text/zho.txt.xz, flores/ and the traces that benchmarks/mine.py names.
"""

import json
import random
import string
import sys
import tempfile
from pathlib import Path

from harness import VOCABSMITH, Cost, hardware, head, race, row, run_once, unpacked
from mine import AGENT, commands

from vocabsmith.tokenizer.hub import fetch


def respelled(source: Path, times: int) -> Path:
    """Write so many copies of a text into one file, and return it.

    Each later copy has its letters swapped among themselves, so that it brings new words: the worst case for memory.
    """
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
    """Time `count` on more and more copies of one text, and on copies that bring new words."""
    head("Corpus", "Distinct pre-tokens", "Options", "Cost", "MB a second")
    packed = data / "text/eng.txt.xz"
    english = unpacked(packed, folder)
    run_once([*VOCABSMITH, "count", english, "-o", folder / "table", "--memory-limit", "320MB"])  # It compiles.
    _time_count("eng × 1", english, [[]])
    for times, variants in ((8, [[]]), (32, [[], ["--threads", "1"], ["--ray", "local"]])):
        corpus = unpacked(packed, folder, times)
        _time_count(f"eng × {times}", corpus, variants)
        corpus.unlink()
    corpus = respelled(english, 32)
    _time_count("eng × 32, respelled", corpus, [[], ["--memory-limit", "400MB"]])
    corpus.unlink()


def _time_count(name: str, corpus: Path, variants: list[list[str]]) -> None:
    """Print a row for each list of options."""
    table = corpus.with_name("table")
    megabytes = corpus.stat().st_size / 1e6
    for options in variants:
        cost = _median_cost([*VOCABSMITH, "count", corpus, "-o", table, *options])
        speed = megabytes / cost.seconds
        row(f"{name}, {megabytes:,.0f} MB", f"{_rows_in(table):,}", " ".join(options), cost, f"{speed:.0f}")


def _median_cost(command: list[object]) -> Cost:
    return race({"only": command}, rounds=3, patience=20)["only"]


def _rows_in(table: Path) -> int:
    from pyarrow.parquet import read_metadata

    return read_metadata(table).num_rows


def limit(data: Path, folder: Path) -> None:
    """Train under memory limits, on corpora with very many distinct pre-tokens."""
    head("Corpus", "`--memory-limit`", "Cost", "Dropped")
    noise = folder / "random.txt"
    rng = random.Random(0)
    han = [chr(point) for point in range(0x4E00, 0x9FA5)]
    with open(noise, "w", encoding="utf-8") as out:
        out.writelines("".join(rng.choices(han, k=30)) + "\n" for _ in range(200_000))
    corpora = {
        "zho": unpacked(data / "text/zho.txt.xz", folder),
        "eng × 10, respelled": respelled(unpacked(data / "text/eng.txt.xz", folder), 10),
        "random Han characters": noise,
    }
    for name, corpus in corpora.items():
        for memory_limit in ("", "320MB", "600MB"):
            options = ["--memory-limit", memory_limit] if memory_limit else []
            cost = run_once([*VOCABSMITH, "train", corpus, "-o", folder / "out", *options])
            share = json.loads((folder / "out/result.json").read_bytes())["corpus"]["dropped_share"]
            row(f"{name}, {corpus.stat().st_size / 1e6:,.0f} MB", memory_limit, cost, f"{share:.1%}")


def tenfold(data: Path, folder: Path) -> None:
    """Time four commands on an input, and on ten times as much that does not repeat it."""
    english = unpacked(data / "text/eng.txt.xz", folder)
    flores = folder / "flores.txt"
    flores.write_bytes(b"".join(path.read_bytes() for path in sorted(data.glob("flores/*.txt"))))
    trace = unpacked(data / AGENT, folder)
    ten_traces = _ten_traces(trace)
    gpt2 = fetch("openai-community/gpt2")

    def command(name: str, source: Path) -> list[object]:
        if name == "train":
            return [*VOCABSMITH, "train", source, "-o", folder / "train"]
        if name == "audit":
            return [*VOCABSMITH, "audit", source, "-t", gpt2, "-o", folder / "audit"]
        return commands(source)[name]

    sources = {
        "train": (english, respelled(english, 10)),
        "audit": (flores, respelled(flores, 10)),
        "replay": (trace, ten_traces),
        "mine": (trace, ten_traces),
    }
    head("Work", "Input", "Once", "Ten times as much", "Ratio of the times")
    for name, (once, ten_times) in sources.items():
        small = _median_cost(command(name, once))
        large = run_once(command(name, ten_times))
        row(f"`{name}`", f"{once.stat().st_size / 1e6:.0f} MB", small, large, f"{large.seconds / small.seconds:.1f}×")


def _ten_traces(trace: Path) -> Path:
    """Write ten copies of a trace into one file. Each copy's messages start with its number, so none is shared."""
    target = trace.with_name("tenfold.jsonl")
    with open(target, "w", encoding="utf-8") as out:
        for copy in range(10):
            for line in trace.read_bytes().splitlines():
                record = json.loads(line)
                messages = [{**message, "content": f"{copy} {message['content']}"} for message in record["messages"]]
                calls = [{**call, "time": call["time"] + copy * 10_000} for call in record["calls"]]
                print(json.dumps({"messages": messages, "calls": calls}), file=out)
    return target


if __name__ == "__main__":
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        parts = {part.__name__: part for part in (count, limit, tenfold)}
        for name in sys.argv[2:] or parts:
            parts[name](Path(sys.argv[1]), Path(scratch))

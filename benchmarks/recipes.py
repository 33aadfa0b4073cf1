"""Compare the recipes and starts of `adapt`: python benchmarks/recipes.py DATA [ARM]...

It uses only the first 200 conversations of the trace, which leaves the last 50 to `study selectors`.
"""

import itertools
import json
import lzma
import sys
import tempfile
import time
from pathlib import Path

import vocabsmith

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# A step of next-token costs less, so it is given more of them.
ARMS = {
    "distill-exponential": {"recipe": "distill", "start": "exponential", "steps": 30},
    "distill-mean": {"recipe": "distill", "start": "mean", "steps": 30},
    "next-token-exponential": {"recipe": "next-token", "start": "exponential", "steps": 40},
    "next-token-mean": {"recipe": "next-token", "start": "mean", "steps": 40},
}


def main(data: Path, arms: list[str]) -> None:
    """Mine one patch. Then adapt to it in each way, and print the time taken and the change in bits per byte."""
    with lzma.open(data / "traces/mini-swe-agent-swebench.jsonl.xz") as file:
        records = [json.loads(line) for line in itertools.islice(file, 200)]
    external = [data / "traces/tau-bench-airline.jsonl.xz", data / "traces/native"]
    with tempfile.TemporaryDirectory() as folder:
        patch, adapted = Path(folder, "patch"), Path(folder, "adapted")
        vocabsmith.mine(records, patch, tokenizer=MODEL, report=False, progress=False)
        for name in arms or ARMS:
            started = time.monotonic()
            vocabsmith.adapt(MODEL, adapted, patch=patch, on=records, external=external, progress=False, **ARMS[name])
            seconds = time.monotonic() - started
            checks = vocabsmith.gate(MODEL, adapted, on=records, windows=20, window=192, progress=False).checks
            cells = [name, f"{seconds:.0f} s"]
            for check in checks:
                low, high = check.change_interval
                cells.append(f"{check.measure} {check.change:+.1%} ({low:+.1%} to {high:+.1%})")
            print("  ".join(cells), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

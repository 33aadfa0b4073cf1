"""Compare ways to train the rows at about equal time: OMP_NUM_THREADS=1 python benchmarks/recipes.py DATA [ARM]...

It uses only the first conversations of the coding trace, which leaves the last 50 to `patches.py` and the study. The
patch is small and takes instructions, so that a few minutes show whether a row learns its text.
"""

import itertools
import json
import lzma
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import hardware, head, row

import vocabsmith
from vocabsmith.model.gating.result import GateCheck

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONVERSATIONS = 60
GATE = {"windows": 24, "window": 256, "conversations": 10, "reply_context": 2560, "generations": 0}

SHORT_WINDOWS = {"prompt_window": 0, "readback_share": 0}
ARMS: dict[str, dict[str, Any]] = {
    "untrained": {"steps": 0},
    "float32": {"steps": 55, "dtype": "float32", "write_new_tokens": True, **SHORT_WINDOWS},
    "bfloat16": {"steps": 110, "write_new_tokens": True, **SHORT_WINDOWS},
    "reading-only": {"steps": 135, **SHORT_WINDOWS},
    "long-windows": {"steps": 90, "readback_share": 0},
    "read-back": {"steps": 135, "prompt_window": 0},
    "default": {"steps": 100},
    "next-token": {"steps": 150, "recipe": "next-token"},
}


def main(data: Path, arms: list[str]) -> None:
    """Mine one patch. Then adapt to it in each way, and print the processor's time and what the gate finds."""
    with lzma.open(data / "traces/mini-swe-agent-swebench.jsonl.xz") as file:
        records = [json.loads(line) for line in itertools.islice(file, CONVERSATIONS)]
    print(hardware())
    head("Arm", "Steps", "Time", "Continuations", "Replies", "Pieces read back", "Readable literals")
    with tempfile.TemporaryDirectory() as folder:
        patch, adapted = Path(folder, "patch"), Path(folder, "adapted")
        vocabsmith.mine(records, patch, tokenizer=MODEL, budget=16, spare_instructions=False, progress=False)
        for name in arms or ARMS:
            started = time.process_time()
            vocabsmith.adapt(MODEL, adapted, patch=patch, on=records, report=False, progress=False, **ARMS[name])
            seconds = time.process_time() - started
            result = vocabsmith.gate(MODEL, adapted, on=records, progress=False, **GATE)
            checks = {check.measure: check for check in result.checks}
            pieces = checks["readback"].top_choices
            row(
                name,
                ARMS[name]["steps"],
                f"{seconds:.0f} s",
                change_of(checks["continuation"]),
                change_of(checks["reply"]),
                f"{pieces.adapted:.0%} (base {pieces.base:.0%}, control {pieces.control:.0%})",
                sum(bool(literal.readable) for literal in result.literals),
            )


def change_of(check: GateCheck) -> str:
    low, high = check.change_interval
    return f"{check.change:+.1%} ({low:+.1%} to {high:+.1%})"


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

"""Set the saving of a patch against its gate: python benchmarks/patches.py DATA FOLDER [ARM]...

Each arm is mined, adapted and gated. If literals do not pass, they are dropped and the rest is gated again. An arm
takes up to an hour of one core, so each step is kept in FOLDER, and is not run again.
"""

import json
import lzma
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import hardware, head, row

import vocabsmith

SMALL, LARGER = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"
AGENT, AIRLINE = "traces/mini-swe-agent-swebench.jsonl.xz", "traces/tau-bench-airline.jsonl.xz"
MINED_CONVERSATIONS = 200  # Of AGENT, which is in the order of time.

Stored = dict[str, Any]


@dataclass(frozen=True)
class Arm:
    """Where a run departs from the defaults."""

    model: str = SMALL
    traces: str = AGENT
    mine: dict[str, Any] = field(default_factory=dict)
    adapt: dict[str, Any] = field(default_factory=dict)
    gate: dict[str, Any] = field(default_factory=dict)


ARMS = {
    "default": Arm(),
    "2048-tokens": Arm(mine={"budget": 2048}, adapt={"steps": 600}),
    "instructions": Arm(mine={"spare_instructions": False}, adapt={"steps": 600, "readback_share": 0.67}),
    "airline": Arm(traces=AIRLINE, adapt={"steps": 400}),
    "360M": Arm(model=LARGER, adapt={"steps": 190}, gate={"conversations": 10, "reply_context": 4096, "windows": 32}),
}


def step(command: Callable[..., object], *arguments: object, output: Path, **options: object) -> Stored:
    """Run a command unless its result is there, and return that result."""
    if not (output / "result.json").exists():
        command(*arguments, output, **options)
    return json.loads((output / "result.json").read_bytes())


def run(name: str, data: Path, folder: Path) -> None:
    """Print a row for an arm, and one for what is left of it if literals are dropped."""
    arm = ARMS[name]
    traces, patch, adapted, gate = data / arm.traces, folder / "patch", folder / "adapted", folder / "gate"
    mined = step(vocabsmith.mine, traces, output=patch, tokenizer=arm.model, **arm.mine)
    step(vocabsmith.adapt, arm.model, output=adapted, patch=patch, on=traces, **arm.adapt)
    judged = step(vocabsmith.gate, arm.model, adapted, output=gate, on=traces, **arm.gate)
    show(name, mined["arms"][1]["saving_with_cached_outputs"], saving_when_moved(arm, data, patch, mined), judged)
    if any(literal["status"] in ("fails", "untested") for literal in judged["literals"]):
        left = step(vocabsmith.adapt, arm.model, output=folder / "left", patch=adapted, drop=gate, on=traces)
        judged = step(vocabsmith.gate, arm.model, folder / "left", output=folder / "left-gate", on=traces, **arm.gate)
        moved = saving_when_moved(arm, data, folder / "left", mined)
        show(f"{name}, after `--drop`", left["dropped"]["saving"], moved, judged)


def saving_when_moved(arm: Arm, data: Path, patch: Path, mined: Stored) -> str:
    """Return what a patch saves if the coding agent's instructions are also moved before its task."""
    if arm.traces != AGENT:
        return ""
    with lzma.open(data / arm.traces) as lines:
        held_out = [json.loads(line) for line in lines][MINED_CONVERSATIONS:]
    for record in held_out:
        task, opening, instructions = record["messages"][1]["content"].rpartition("<instructions>")
        record["messages"][1]["content"] = f"{opening}{instructions}\n\n{task.rstrip()}"
    _, both = vocabsmith.replay(held_out, tokenizer=arm.model, patches=patch, cache_outputs=True).arms
    return f"{1 - both.fresh_tokens / mined['arms'][0]['fresh_tokens_with_cached_outputs']:.1%}"


def show(name: str, saving: Stored, moved: str, gate: Stored) -> None:
    statuses = Counter(literal["status"] for literal in gate["literals"])
    changes = {check["measure"]: f"{check['change']:+.1%}" for check in gate["checks"]}
    low, high = saving["interval"]
    row(
        name,
        f"{saving['share']:.1%} ({low:.1%} to {high:.1%})",
        moved,
        *(changes[measure] for measure in ("whole", "continuation", "reply")),
        ", ".join(f"{count} {status}" for status, count in statuses.items()),
        gate["verdict"],
    )


if __name__ == "__main__":
    print(hardware())
    head("Arm", "Saves", "With the instructions moved", "Whole", "Continuation", "Reply", "Literals", "Verdict")
    for arm_name in sys.argv[3:] or ARMS:
        run(arm_name, Path(sys.argv[1]), Path(sys.argv[2], arm_name))

"""Time and compare mining: ``python benchmarks/mine.py DATA [speed] [selectors]``.

DATA/traces holds mini-swe-agent-swebench.jsonl.xz and tau-bench-airline.jsonl.xz, as docs/mine.md describes.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import VOCABSMITH, hardware, head, race, row, run_once, unpacked

from vocabsmith.tokenizer.hub import fetch

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
AGENT = "traces/mini-swe-agent-swebench.jsonl.xz"
AIRLINE = "traces/tau-bench-airline.jsonl.xz"
SELECTORS = ("exact", "uniform", "prefill-value", "adaptivocab", "agentvocab", "frequency", "continued-bpe")

# The model's template is spelled out here, which spares this side the cost of Jinja.
IN_FULL = """
import json, sys
from tokenizers import Tokenizer
tokenizer, tokens = Tokenizer.from_file(sys.argv[1]), 0
for line in open(sys.argv[2], encoding="utf-8"):
    text, prompts = "", []
    for message in json.loads(line)["messages"]:
        if message["role"] == "assistant":
            prompts.append(text + "<|im_start|>assistant\\n")
        text += f"<|im_start|>{message['role']}\\n{message['content']}<|im_end|>\\n"
    tokens += sum(map(len, tokenizer.encode_batch_fast(prompts, add_special_tokens=False)))
print(tokens, file=open(sys.argv[3], "w"))
"""


def commands(trace: Path) -> dict[str, list[object]]:
    """Return the command lines of `replay` and `mine`. Each writes a folder of its name beside the trace."""
    common = trace, "-t", fetch(MODEL), "-o"
    return {name: [*VOCABSMITH, name, *common, trace.with_name(name)] for name in ("replay", "mine")}


def speed(data: Path, folder: Path) -> None:
    """Time `replay` and `mine` against tokenizing every request in full, and print both counts of the tokens."""
    trace = unpacked(data / AGENT, folder)
    run_once(commands(trace)["mine"])
    in_full = [sys.executable, "-c", IN_FULL, fetch(MODEL) / "tokenizer.json", trace, folder / "tokens"]
    costs = race({**commands(trace), "Every request in full": in_full}, 3, 40)
    head("Work", "Cost", "Against tokenizing in full")
    for name, cost in costs.items():
        row(name, cost, f"{costs['Every request in full'].seconds / cost.seconds:.1f}×")
    ours = json.loads((folder / "replay/result.json").read_bytes())["arms"][0]["prompt_tokens"]
    print(f"\nPrompt tokens: {ours:,} by replay, {int((folder / 'tokens').read_text()):,} in full")


def selectors(data: Path, folder: Path) -> None:
    """Print what each selector's patch saves on each trace."""
    option_sets = [[name] for name in SELECTORS]
    option_sets.append(["exact", "--cache-outputs"])
    for trace in (AGENT, AIRLINE):
        head(trace, "Fresh tokens saved", "Prompt tokens saved", "With outputs cached", "Mined traffic", "Forecast")
        for options in option_sets:
            command = "mine", data / trace, "-t", MODEL, "-o", folder / "out", "--json", "--no-report", "--selector"
            done = subprocess.run([*VOCABSMITH, *command, *options], capture_output=True, check=True)
            result = json.loads(done.stdout)
            arm, training = result["arms"][1], result["training"]
            low, high = arm["fresh_saving"]["interval"]
            fresh = f"{arm['fresh_saving']['share']:.1%} ({low:.1%} to {high:.1%})"
            prompt = f"{arm['prompt_saving']['share']:.1%}"
            with_outputs = f"{arm['saving_with_cached_outputs']['share']:.1%}"
            forecast = "" if training["forecast"] is None else f"{training['forecast']:.2%}"
            row(f"`{' '.join(options)}`", fresh, prompt, with_outputs, f"{training['saving']:.2%}", forecast)


PARTS = {"speed": speed, "selectors": selectors}

if __name__ == "__main__":
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or PARTS:
            PARTS[part](Path(sys.argv[1]), Path(scratch))

"""Time `audit` beside plain encoding: ``python benchmarks/audit.py DATA``, where DATA/flores holds the texts.

Start-up is what the same process takes on a text of one line: imports, loading, and the checks of the tokenizer.
"""

import sys
import tempfile
from pathlib import Path

from harness import VOCABSMITH, hardware, head, race, row

from vocabsmith.tokenizer.hub import fetch

ENCODE = """
import sys
from tokenizers import Tokenizer
tokenizer = Tokenizer.from_file(sys.argv[1])
for path in sys.argv[2:]:
    tokenizer.encode_batch(open(path, encoding="utf-8").read().split("\\n"), add_special_tokens=False)
"""


def time_tokenizer(name: str, texts: list[Path], one_line: str) -> None:
    """Print a row with the seconds of both programs on the texts and on one line, and the ratio of their work."""
    folder = fetch(name)
    audit = [*VOCABSMITH, "audit", "-t", folder]
    encode = [sys.executable, "-c", ENCODE, folder / "tokenizer.json"]
    commands = {
        "audit": [*audit, *texts],
        "audit start-up": [*audit, one_line],
        "encode": [*encode, *texts],
        "encode start-up": [*encode, one_line],
    }
    seconds = {label: cost.seconds for label, cost in race(commands, rounds=3, patience=30).items()}
    ratio = (seconds["audit"] - seconds["audit start-up"]) / (seconds["encode"] - seconds["encode start-up"])
    row(name, *(f"{seconds[label]:.1f} s" for label in commands), f"{ratio:.2f}×")


def main() -> None:
    texts = sorted(Path(sys.argv[1], "flores").glob("*.txt"))
    print(hardware())
    head("Tokenizer", "`audit`", "its start-up", "`encode_batch`", "its start-up", "Ratio, start-up aside")
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as one_line:
        print("One line.", file=one_line, flush=True)
        for name in ("openai-community/gpt2", "FacebookAI/xlm-roberta-base"):
            time_tokenizer(name, texts, one_line.name)


if __name__ == "__main__":
    main()

"""`python auto_tokenizer_program.py FOLDER HUB_ID` prints, as JSON, what `AutoTokenizer` makes of a folder.

It is a program of its own so that it can do without torch, and so that its caller never holds transformers in memory.
The hub id may be empty. A repository's own code is never run.
"""

import contextlib
import json
import sys
from typing import Any


def describe(folder: str, hub_id: str) -> dict[str, Any]:
    """Return the tokenizer's class and its pipeline as a `tokenizer.json`, or else why it does not load."""
    sys.modules["torch"] = None  # type: ignore[assignment]  # transformers takes it for not installed.
    from transformers import AutoConfig, AutoTokenizer

    options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        if hub_id:
            with contextlib.suppress(ValueError, OSError):  # It has no config, or one of an unknown type.
                options["config"] = AutoConfig.from_pretrained(folder, **options)
                options["config"].name_or_path = hub_id
        auto = AutoTokenizer.from_pretrained(folder, **options)
        return {
            "class": type(auto).__name__,
            "spec": json.loads(auto.backend_tokenizer.to_str()),
            "splits_special_tokens": bool(auto.split_special_tokens),
        }
    except Exception as error:  # Every model class has failures of its own.
        return {"failure": repr(error)}


if __name__ == "__main__":
    print(json.dumps(describe(*sys.argv[1:])))

"""What `docs/architecture.md` says of the code is so."""

import ast
import json
import os
import re
import shutil
from collections import Counter

import pytest
from support import AGENT, ROOT, cli, write_lines

PACKAGE = ROOT / "src/vocabsmith"
EXAMPLE = re.compile(
    r"The file `(?P<file>\S+)`:\n\n```python\n(?P<source>.*?)```\n\n"
    r"The line, [\w ]+ `(?P<registry>\w+)` of `(?P<registry_file>\S+)`:\n\n```\n(?P<line>.*?)\n```",
    re.DOTALL,
)


@pytest.fixture(scope="module")
def run_extended(tmp_path_factory):
    """Run a command from a copy of the package that has each example's file and line, and return its result."""
    package = shutil.copytree(PACKAGE, tmp_path_factory.mktemp("extended") / "vocabsmith")
    examples = list(EXAMPLE.finditer((ROOT / "docs/architecture.md").read_text()))
    assert len(examples) == 4
    for example in examples:
        (package / example["file"]).write_text(example["source"])
        registry = package / example["registry_file"]
        text = registry.read_text()
        end = re.search(rf"^{example['registry']}\b.*?^(?=[])}}])", text, re.DOTALL | re.MULTILINE).end()
        registry.write_text(f"{text[:end]}    {example['line']}\n{text[end:]}")

    def run(*arguments):
        status, out, err = cli(*arguments, "--json", "--no-report", env={**os.environ, "PYTHONPATH": package.parent})
        assert status == 0, err
        return json.loads(out)

    return run


def test_a_selector_is_one_file_and_one_line(run_extended, chat, tmp_path):
    result = run_extended("mine", AGENT, "-t", chat, "--selector", "whole-lines", "--budget", 3, "-o", tmp_path)
    assert (result["selector"], len(result["literals"])) == ("whole-lines", 3)
    assert result["arms"][1]["fresh_saving"]["share"] > 0


def test_a_log_format_and_an_engine_are_each_one_file_and_one_line(run_extended, chat, tmp_path):
    log = write_lines(tmp_path / "log.jsonl", [json.dumps({"question": "How deep is it?", "answer": "Deep."})] * 2)
    result = run_extended("replay", log, "-t", chat, "--engine", "toy")
    assert result["formats"] == {"helpdesk, one request a record": 2}
    (arm,) = result["arms"]
    assert arm["cached_tokens"] == (arm["prompt_tokens"] // 2 - 1) // 4 * 4 > 0


def test_a_trainer_is_one_file_and_one_line(run_extended, tmp_path):
    corpus = write_lines(tmp_path / "molecules.smi", [*["NO"] * 50, "CCF", "CCS", "CCP"])
    result = run_extended("train", corpus, "--domain", "smiles", "-o", tmp_path / "out")
    assert result["signature"]["settings"]["trainer"] == "by_types"
    assert json.loads((tmp_path / "out/tokenizer.json").read_text())["model"]["merges"] == [["C", "C"]]


def test_a_class_name_has_one_meaning():
    modules = [ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")]
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, uses in names.items() if uses > 1] == []

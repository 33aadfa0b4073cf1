"""Options that several commands take, and the one way to run a command and show its result."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any

import click

import vocabsmith
from vocabsmith.common.printable import printable

Decorator = Callable[[Any], Any]

TOKENIZER = "A hub id, a folder, a tokenizer.json, a SentencePiece model, or FILE.tiktoken[:PATTERN]."

_INPUTS = ("corpus", "base", "evals", "protect", "texts", "traces", "literals", "on", "external")
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


class InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class Place(str):
    """An argument that is surely a path or a URL, never a document. `Path` would fold a URL's two slashes."""

    def __fspath__(self) -> str:
        return str(self)


def _amount(text: str, unit: str, examples: str) -> int:
    from decimal import Decimal

    found = re.fullmatch(rf"(\d{{1,3}}(?:,\d{{3}})+|[\d_]*\d(?:\.\d+)?(?:e\d\d?)?) ?{unit}", text.strip().lower())
    if found:
        letter = (found[2] or "").replace("b", "g")
        scale = 1024 ** list(_SCALES).index(letter) if found[3] else _SCALES[letter]
        number = Decimal(re.sub("[,_]", "", found[1])) * scale
        if found[3] or number == int(number):
            return int(number)
    raise click.BadParameter(f"cannot be {text!r}. Give a whole number, such as {examples}.")


def number(text: str) -> int:
    return _amount(str(text), "([kmbt])?()", "32000, 32k or 7B")


def size(text: str) -> int:
    return _amount(str(text), "(?:([kmgt])(i)?)?b?", "500MB or 2GiB")


def option(declaration: str, help: str, *, name: str | None = None, **settings: Any) -> Decorator:
    """Declare an option as the help shows it: "-o --output DIR", or "--json" for a flag.

    An option that is not given is not passed on, so each default stands once, in the function that the command calls.
    """
    flags = [word for word in declaration.split() if word.startswith("-")]
    metavar = declaration.split()[len(flags) :]
    if metavar:
        settings = {"metavar": metavar[0], "type": {"N": number, "X": float, "SIZE": size}.get(metavar[0]), **settings}
    else:
        settings = {"is_flag": True, "default": None, **settings}
    return click.option(*flags, *filter(None, [name]), help=help, **settings)


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def paths(name: str, word: str, *, required: bool = True) -> Decorator:
    shown = f"{word}..." if required else f"[{word}]..."
    return click.argument(name, nargs=-1, required=required, type=Place, metavar=shown)


output = click.option("-o", "--output", metavar="DIR", required=True, help="The folder to write.")
as_json = option("--json", "Print the result as JSON, and nothing else.")
no_report = option("--no-report", "Do not write report.html.")
threads = option("--threads N", "Threads to count on. Default: every core.")
seed = option("--seed N", "The seed of every random choice. Default: 0.")
reporting = together(option("-o --output DIR", "Write result.json and report.html there."), no_report, as_json)
encoding = option("--encoding NAME", "The encoding of files that are not UTF-8 or UTF-16.")
skip_bad = option("--skip-bad", "Count and skip records that cannot be read.")
chat_template = option("--chat-template FILE", "A Jinja template to use in place of the tokenizer's own.")
trace_reading = together(
    option("--tenant-field NAME", "Records that differ in this field share no cache. Default: cache_salt."),
    option("--unit conversation|request", "What one record is. Default: recognised."),
    encoding,
    skip_bad,
)
reading = together(
    option("--format NAME", "text, jsonl, json, csv, tsv, parquet, fasta, fastq or smi. Default: recognised."),
    option("--unit line|file", "What a document is in plain text. Default: a line in .txt, else the file."),
    option("--field NAME", "The field or column that holds the text. May be repeated.", multiple=True),
    encoding,
    skip_bad,
)


def run(function: str, options: dict[str, Any], *, page: bool = True) -> Any:
    """Call a public function with the options that were given, and show its result."""
    given = {name: value for name, value in options.items() if value is not None and value != ()}
    places = (value if isinstance(value, tuple) else [value] for name, value in given.items() if name in _INPUTS)
    if sum(list(some).count("-") for some in places) > 1:
        raise vocabsmith.VocabsmithError("standard input can be read only once. Give a file for one of them.")
    json = given.pop("json", False)
    for name in [name for name in given if name.startswith("no_")]:
        given[name.removeprefix("no_")] = not given.pop(name)
    result = getattr(vocabsmith, function)(**given)
    if json:
        sys.stdout.buffer.write(result.to_json().encode())
    else:
        from vocabsmith.report.terminal import print_result

        print_result(result)
        if (folder := given.get("output")) and not given.get("dry_run"):
            report = f". The report is {os.path.join(folder, 'report.html')}" * given.get("report", page)
            print(printable(f"Wrote {folder}{report}"))
    sys.stdout.flush()
    for warning in result.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    return result

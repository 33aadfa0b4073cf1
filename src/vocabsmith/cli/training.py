"""`train`, `resize` and `count`."""

from typing import Any

import click

from vocabsmith.cli import common
from vocabsmith.cli.common import option, run


def _auto_or_number(text: str) -> str | int:
    return text if text == "auto" else common.number(text)


_cutting = common.together(
    option("--pattern NAME|REGEX", "marks (the default), gpt2, gpt2-marks, llama3, qwen2, cl100k, o200k, or a regex."),
    option("--domain text|dna|smiles", "Default: recognised from the file."),
    option("--normalize none|nfc", "The Unicode normalization. Default: none."),
    option("--special-token TOKEN", "Such as '<|endoftext|>'. May be repeated.", name="special_tokens", multiple=True),
)
_scaling = common.together(
    option(
        "--weight X", "Multiply an input's counts. Give one for each CORPUS, in order.", name="weights", multiple=True
    ),
    option("--memory-limit SIZE", "Drop the rarest pre-tokens to stay under this, such as 4GB."),
    option("--ray ADDRESS", "Count on a Ray cluster. `local` starts one."),
)


@click.command()
@common.paths("corpus", "CORPUS")
@common.output
@option("--vocab-size auto|N", "The size, special tokens included. Default: auto.", type=_auto_or_number)
@_cutting
@option("--max-token-bytes N", "The most bytes in a token. Default: 256.")
@option("--keep-whole syllables|atoms", "Put no token border inside an Indic syllable, or a SMILES atom.")
@option("--eval TEXT", "A held-out text to measure at every size. May be repeated.", name="evals", multiple=True)
@option("--rule plateau|paper", "The rule that picks the size. Default: plateau.")
@option("--tolerance X", "How far under the highest R² the plateau reaches. Default: 0.006.")
@option("--epsilon X", "The paper's ε: the least gain in R² that counts. Default: 0.003.")
@option("--patience N", "The paper's N: how many steps without a gain end the search. Default: 2.")
@option("--max-size N", "The largest size to try. Default: 140000 for text, else 10000.")
@option("--model-params N", "Non-embedding parameters, such as 7B. Adds the scaling-law size.")
@option("--model-width N", "That model's width. Default: a usual one for its size.")
@option("--stability", "Repeat the pick on a quarter and a half of the corpus.")
@option("--max-bytes SIZE", "Train on a seeded sample of this size, such as 500MB.")
@_scaling
@common.seed
@common.reading
@option("--sample-text STRING", "The text that the report colours. Default: a few lines of the input.")
@common.no_report
@common.threads
@common.as_json
def train(**options: Any) -> None:
    """Train a BPE tokenizer and pick its size.

    CORPUS is a file, a folder, a glob, a URL, a table from `count`, or - for standard input.
    """
    run("train", options)


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--vocab-size", metavar="N", type=common.number, required=True, help="Up to the largest trained.")
@common.output
@common.no_report
@common.as_json
def resize(**options: Any) -> None:
    """Write another size of a trained tokenizer, without the corpus.

    DIR is a folder that `train` wrote.
    """
    run("resize", options)


@click.command()
@common.paths("corpus", "CORPUS")
@option("-o --output FILE", "The Parquet file to write.", required=True)
@_cutting
@_scaling
@common.reading
@common.threads
@common.as_json
def count(**options: Any) -> None:
    """Count a corpus's pre-tokens once, to train on them later.

    CORPUS is as for `train`. Tables from earlier runs are added up.
    """
    run("count", options, page=False)

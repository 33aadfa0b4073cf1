"""`mine` and `replay`."""

from typing import Any

import click

from vocabsmith.cli import common
from vocabsmith.cli.common import option, run

_serving = common.together(
    option("--engine vllm|sglang|llama.cpp", "Whose prefix cache to follow. Default: vllm."),
    option("--block-size N", "Tokens in a block or page. Default: 16 for vllm, 1 for sglang."),
    option("--capacity N", "Tokens that the cache holds, such as 500k. Default: it never evicts."),
    option("--warm", "Count a second pass over the same requests."),
    option("--cache-outputs", "The cache keeps what the model wrote too. Default: prompts only."),
    option("--profile FILE", "What prefill costs. Default: published figures for a small model on an L4."),
    common.chat_template,
    option("--concurrency N", "Conversations that take turns, where the trace has no times. Default: 1."),
    common.trace_reading,
    common.seed,
)


@click.command()
@common.paths("traces", "TRACES")
@option("-t --tokenizer TOKENIZER", common.TOKENIZER, required=True)
@common.output
@option("--budget N", "How many tokens to add. Default: 256.")
@option(
    "--selector NAME",
    "exact (the default), uniform, prefill-value, adaptivocab, agentvocab, continued-bpe, frequency, "
    "or module:function.",
)
@option("--literals FILE", "Make the patch from this list: JSON strings, or one literal a line.")
@option("--model MODEL", "The model whose gradients agentvocab ranks by.")
@option("--spare-replies", "Keep clear of what the model writes. Such a patch is far easier to adapt to.")
@option("--max-pieces N", "The most base tokens in a literal. Default: 3 for adaptivocab, else 32.")
@option("--min-conversations N", "A literal must stand in this many. Default: 5, or 0 with --literals.")
@option("--holdout X", "The share of the conversations that is held out. Default: 0.2.")
@option("--split-by time|FIELD", "Keep conversations that share this field on one side. Default: task, else time.")
@_serving
@common.no_report
@common.as_json
def mine(**options: Any) -> None:
    """Add the tokens that remove prefill work from your traffic.

    TRACES are conversations or request logs, as JSON, JSON Lines or Parquet.
    """
    run("mine", options)


@click.command()
@common.paths("traces", "TRACES")
@option("-t --tokenizer TOKENIZER", f"{common.TOKENIZER} A hash-only trace needs none.")
@option("--patch DIR", "A patched tokenizer to compare. May be repeated.", name="patches", multiple=True)
@_serving
@common.reporting
def replay(**options: Any) -> None:
    """Count the tokens that an engine would compute for your traffic."""
    run("replay", options)

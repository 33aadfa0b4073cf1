"""`mine` and `replay`."""

from collections.abc import Callable, Iterable

from vocabsmith.api.common import Places, job, listed, save
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import require
from vocabsmith.inputs.literals import read_literals
from vocabsmith.inputs.sources import PathLike
from vocabsmith.tokenizer.loading import load_tokenizer, load_tokenizers
from vocabsmith.traffic.logs.reader import TraceOptions, Traces, read_trace
from vocabsmith.traffic.mining.mine import Choice, run_mine
from vocabsmith.traffic.mining.own_selector import Traffic
from vocabsmith.traffic.mining.replay import run_replay
from vocabsmith.traffic.mining.result import MineResult, ReplayResult
from vocabsmith.traffic.mining.selectors import find_selector
from vocabsmith.traffic.workload.caches import CacheSettings
from vocabsmith.traffic.workload.cost import load_profile
from vocabsmith.traffic.workload.setting import Setting
from vocabsmith.traffic.workload.split import TIME

__all__ = ["MineResult", "ReplayResult", "Traffic", "mine", "replay"]


def mine(
    traces: Traces,
    output: PathLike | None = None,
    *,
    tokenizer: PathLike,
    budget: int | None = None,
    selector: str | Callable[[Traffic, int], Iterable[str]] | None = None,
    literals: PathLike | Iterable[str] | None = None,
    model: PathLike | None = None,
    spare_replies: bool = False,
    max_pieces: int | None = None,
    min_conversations: int | None = None,
    holdout: float = 0.2,
    split_by: str | None = None,
    engine: str = "vllm",
    block_size: int | None = None,
    capacity: int | None = None,
    warm: bool = False,
    cache_outputs: bool = False,
    profile: PathLike | None = None,
    chat_template: PathLike | None = None,
    concurrency: int = 1,
    tenant_field: str | None = None,
    unit: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    seed: int = 0,
    report: bool = True,
    progress: bool = True,
) -> MineResult:
    """Choose `budget` literals (256) that remove prefill work, write the patched tokenizer, and count its saving.

    `traces` is paths, or an iterable of records. `selector` is a name (`exact` by default) or your own function of a
    `Traffic` and the budget. `literals`, a list or a file, makes the patch from those instead.
    """
    scorer = base = None
    if model is not None:
        if selector != "agentvocab":
            raise VocabsmithError("only --selector agentvocab uses a model. Drop --model.")
        require("model", "--model")
        from vocabsmith.model.gradients import Gradients

        scorer = Gradients(model, base := load_tokenizer(tokenizer))
    if literals is None:
        name, choose = find_selector(selector or "exact", max_pieces, scorer.scores if scorer else None)
        least = 5 if min_conversations is None else min_conversations
        choice = Choice(
            name,
            choose,
            256 if budget is None else budget,
            max_pieces,
            least,
            holdout,
            split_by,
            spare_replies,
            scorer.fingerprint if scorer else None,
        )
    elif selector is not None or max_pieces is not None:
        raise VocabsmithError("--literals leaves nothing for --selector or --max-pieces to do. Drop them.")
    else:
        given = read_literals(literals)
        size = len(given) if budget is None else budget
        choice = Choice(
            "literals",
            lambda *_: given,
            size,
            None,
            min_conversations or 0,
            holdout,
            split_by,
            spare_replies,
            listed=len(given),
        )
    cache, cost = CacheSettings.of(engine, block_size, capacity, warm, cache_outputs), load_profile(profile)
    options = TraceOptions(unit, tenant_field, None if split_by == TIME else split_by, encoding, skip_bad)
    with job("mine", output, progress):
        base = base or load_tokenizer(tokenizer)
        result, files = run_mine(
            Setting(read_trace(traces, options), cache, cost, concurrency, seed), base, chat_template, choice
        )
        return save(result, output, files, report=report)


def replay(
    traces: Traces,
    output: PathLike | None = None,
    *,
    tokenizer: PathLike | None = None,
    patches: Places = (),
    engine: str = "vllm",
    block_size: int | None = None,
    capacity: int | None = None,
    warm: bool = False,
    cache_outputs: bool = False,
    profile: PathLike | None = None,
    chat_template: PathLike | None = None,
    concurrency: int = 1,
    tenant_field: str | None = None,
    unit: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    seed: int = 0,
    report: bool = True,
    progress: bool = True,
) -> ReplayResult:
    """Count the prompt, cached and fresh tokens of some traffic under a tokenizer and under each patch."""
    cache, cost = CacheSettings.of(engine, block_size, capacity, warm, cache_outputs), load_profile(profile)
    others = listed(patches)
    if tokenizer is None and others:
        raise VocabsmithError("--patch needs the tokenizer that it was made from. Name it with -t.")
    with job("replay", output, progress):
        loaded = (
            []
            if tokenizer is None
            else [load_tokenizer(tokenizer), *(load_tokenizers(others).values() if others else ())]
        )
        trace = read_trace(traces, TraceOptions(unit, tenant_field, None, encoding, skip_bad))
        return save(
            run_replay(Setting(trace, cache, cost, concurrency, seed), loaded, chat_template), output, report=report
        )

"""`mine` and `replay`."""

from vocabsmith.api.common import job, save
from vocabsmith.api.public import public_function
from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.extras import TORCH, require
from vocabsmith.common.options import listed
from vocabsmith.inputs.literals import read_literals
from vocabsmith.tokenizer.loading import load_tokenizer, load_tokenizers
from vocabsmith.traffic.logs.reader import read_trace
from vocabsmith.traffic.mining.mine import Choice, run_mine
from vocabsmith.traffic.mining.options import MineOptions, ReplayOptions
from vocabsmith.traffic.mining.own_selector import Traffic
from vocabsmith.traffic.mining.replay import run_replay
from vocabsmith.traffic.mining.result import MineResult, ReplayResult
from vocabsmith.traffic.mining.selectors import find_selector
from vocabsmith.traffic.workload.caches import CacheSettings
from vocabsmith.traffic.workload.cost import load_profile
from vocabsmith.traffic.workload.setting import Setting
from vocabsmith.traffic.workload.split import TIME

__all__ = ["MineResult", "ReplayResult", "Traffic", "mine", "replay"]


def mine_command(options: MineOptions) -> MineResult:
    """Choose `budget` literals (256) that remove prefill work, write the patched tokenizer, and count its saving.

    `traces` is paths, or an iterable of records. `selector` is a name (`exact` by default) or your own function of a
    `Traffic` and the budget. `literals`, a list or a file, makes the patch from those instead.
    """
    scorer = base = None
    if options.model is not None:
        require("--model", *TORCH)
        from vocabsmith.model.gradients import Gradients

        scorer = Gradients(options.model, base := load_tokenizer(options.tokenizer))
    if options.literals is None:
        name, choose = find_selector(options.selector or "exact", options.max_pieces, scorer.scores if scorer else None)
        least = 5 if options.min_conversations is None else options.min_conversations
        choice = Choice(
            name,
            choose,
            256 if options.budget is None else options.budget,
            options.max_pieces,
            least,
            options.holdout,
            options.split_by,
            options.spare_replies,
            scorer.fingerprint if scorer else None,
        )
    else:
        given = read_literals(options.literals)
        size = len(given) if options.budget is None else options.budget
        choice = Choice(
            "literals",
            lambda *_: given,
            size,
            None,
            options.min_conversations or 0,
            options.holdout,
            options.split_by,
            options.spare_replies,
            listed=len(given),
        )
    cache, cost = (
        CacheSettings.of(options.engine, options.block_size, options.capacity, options.warm, options.cache_outputs),
        load_profile(options.profile),
    )
    group_field = None if options.split_by == TIME else options.split_by
    with job("mine", options.output, options.progress):
        base = base or load_tokenizer(options.tokenizer)
        result, files = run_mine(
            Setting(
                read_trace(options.traces, options, group_field=group_field),
                cache,
                cost,
                options.concurrency,
                options.seed,
            ),
            base,
            options.chat_template,
            choice,
        )
        return save(result, options.output, files, report=options.report)


def check_mine(options: MineOptions) -> None:
    """Raise the errors that `mine` would raise for these options before it reads any traffic."""
    CacheSettings.of(options.engine, options.block_size, options.capacity, options.warm, options.cache_outputs)
    name, _ = find_selector(options.selector or "exact", options.max_pieces)
    if options.spare_replies and name != "exact":
        raise VocabsmithError("only the exact selector can spare replies. Drop --spare-replies.")


def replay_command(options: ReplayOptions) -> ReplayResult:
    """Count the prompt, cached and fresh tokens of some traffic under a tokenizer and under each patch."""
    cache, cost = (
        CacheSettings.of(options.engine, options.block_size, options.capacity, options.warm, options.cache_outputs),
        load_profile(options.profile),
    )
    others = listed(options.patches)
    with job("replay", options.output, options.progress):
        loaded = (
            []
            if options.tokenizer is None
            else [load_tokenizer(options.tokenizer), *(load_tokenizers(others).values() if others else ())]
        )
        trace = read_trace(options.traces, options)
        return save(
            run_replay(Setting(trace, cache, cost, options.concurrency, options.seed), loaded, options.chat_template),
            options.output,
            report=options.report,
        )


mine = public_function(MineOptions, mine_command)
replay = public_function(ReplayOptions, replay_command)

"""`replay`: what traffic costs under a tokenizer, and under its patches."""

from collections.abc import Iterator, Sequence

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.options import PathLike
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.inputs.reading import changed_readings
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch_record import read_origin
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.mining.compare import CacheOutcome, Comparison, caveats, sweep
from vocabsmith.traffic.mining.result import ReplayResult
from vocabsmith.traffic.workload.encoded import Encoded, encode_all
from vocabsmith.traffic.workload.schedule import schedule
from vocabsmith.traffic.workload.setting import ChatTokenizer, Setting
from vocabsmith.traffic.workload.tree import tree_of_blocks


def run_replay(setting: Setting, tokenizers: Sequence[LoadedTokenizer], template: PathLike | None) -> ReplayResult:
    """`tokenizers` is the base and then its patches. A hash-only trace needs none."""
    trace, engine, profile = setting.trace, setting.engine, setting.profile
    settings, warnings = setting.settings(), []
    if trace.hashes_only:
        if tokenizers[1:] or engine.cache_outputs:
            raise VocabsmithError(
                f"{trace.name}: has hashes and no text, so --patch and --cache-outputs cannot apply. Drop them."
            )
        turns, order = schedule(trace.conversations, setting.concurrency)
        sent = [trace.conversations[index].requests[at] for index, at in turns]
        tree = tree_of_blocks((request.tenant, request.blocks or ()) for request in sent)
        arms, points = (
            (CacheOutcome.of(tree, engine).arm("as traced", engine, profile),),
            sweep([tree], engine, profile),
        )
        requests, tokenizers = len(sent), ()
    elif not tokenizers:
        raise VocabsmithError(f"{trace.name}: holds text, which needs a tokenizer. Name the model's with -t.")
    else:
        base, *patches = tokenizers
        chat = ChatTokenizer(base, template, trace, setting.concurrency)
        prompts = chat.prompts(trace.conversations, patches)
        encoded = Encoded(prompts, encode_all(prompts.segments, base))
        arms, points = Comparison(base, encoded, engine, profile, setting.seed).arms(patches)  # type: ignore[assignment]
        requests, order, settings["chat_template"] = len(prompts.requests), prompts.order, chat.digest
        warnings = [warning for patch in patches for warning in _warnings(base, patch, setting)]
    inputs = [
        setting.fingerprint(),
        *(Fingerprint(one.name, "patch" if at else "tokenizer", one.sha256) for at, one in enumerate(tokenizers)),
    ]
    return ReplayResult(
        kind="replay",
        warnings=(*trace.warnings(), *warnings, *caveats(arms, engine)),
        signature=sign(settings, inputs),
        requests=requests,
        conversations=len(trace.conversations),
        formats=trace.formats,
        order=order,
        engine=engine,
        profile=profile,
        arms=arms,
        sweep=points,
    )


def _warnings(base: LoadedTokenizer, patch: LoadedTokenizer, setting: Setting) -> Iterator[str]:
    both_json = isinstance(base, JsonTokenizer) and isinstance(patch, JsonTokenizer)
    if not both_json or not base.backend.get_vocab().items() <= patch.backend.get_vocab().items():  # type: ignore[attr-defined]
        yield f"{patch.name} does not keep every id of {base.name}. Check that it was made from it."
    yield from _held_out_warnings(patch, setting.trace)


def _held_out_warnings(patch: LoadedTokenizer, trace: Trace) -> Iterator[str]:
    """Warn if a patch was mined on this very traffic."""
    try:
        origin = read_origin(patch.folder)
    except VocabsmithError as error:  # The counts do not rest on the record.
        yield f"It is not known whether {patch.name} was mined on this traffic. {error}"
        return
    if origin.split is None:
        return
    mined = set(origin.split.mined)
    if used := sum(conversation.digest in mined for conversation in trace.conversations):
        yield (
            f"{patch.name} was mined on {used:,} of these {len(trace.conversations):,} conversations, "
            "so its saving is not held out."
        )
    known = mined.union(origin.split.held_out)
    if origin.readings and any(conversation.digest not in known for conversation in trace.conversations):
        yield from changed_readings(trace.files, origin.readings)

"""`replay`: what traffic costs under a tokenizer, and under its patches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.inputs.reading import changed_readings
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch_record import read_origin
from vocabsmith.traffic.diagnosis.find import find_recomputed, find_recomputed_in_tree
from vocabsmith.traffic.diagnosis.result import Recomputed
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.mining.compare import Compared, Comparison, arm_of, arm_warnings
from vocabsmith.traffic.mining.options import ReplayOptions
from vocabsmith.traffic.mining.result import ReplayResult
from vocabsmith.traffic.mining.sweep import sweep_capacities
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.encoded import Encoded
from vocabsmith.traffic.workload.schedule import schedule
from vocabsmith.traffic.workload.simulator import Simulator
from vocabsmith.traffic.workload.tree import tree_of_blocks


@dataclass(frozen=True, kw_only=True)
class _Replayed:
    """The figures of a replay. The last three fields are empty for a hash-only trace, which is not tokenized."""

    compared: Compared
    requests: int
    order: str
    recomputed: tuple[Recomputed, ...]
    template_digest: str | None = None
    tokenizers: list[Fingerprint] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def run_replay(
    trace: Trace,
    base: LoadedTokenizer | None,
    patches: Sequence[LoadedTokenizer],
    *,
    simulator: Simulator,
    options: ReplayOptions,
) -> ReplayResult:
    """Serve a trace under the base and under each patch. A hash-only trace needs no tokenizer."""
    if trace.hashes_only:
        replayed = _replay_hashes(trace, simulator, options)
    elif base is None:
        raise VocabsmithError(f"{trace.name}: holds text, which needs a tokenizer. Name the model's with -t.")
    else:
        replayed = _replay_text(trace, base, patches, simulator=simulator, options=options)

    settings = simulator.signature_settings(options)
    if replayed.template_digest is not None:
        settings["chat_template"] = replayed.template_digest
    arms, sweep = replayed.compared
    return ReplayResult(
        kind="replay",
        warnings=(*trace.warnings(), *replayed.warnings, *arm_warnings(arms, simulator.cache.settings)),
        signature=sign(settings, [Fingerprint(trace.name, "traces", trace.sha256), *replayed.tokenizers]),
        requests=replayed.requests,
        conversations=len(trace.conversations),
        formats=trace.formats,
        order=replayed.order,
        engine=simulator.cache.settings,
        profile=simulator.profile,
        arms=arms,
        sweep=sweep,
        recomputed=replayed.recomputed,
    )


def _replay_hashes(trace: Trace, simulator: Simulator, options: ReplayOptions) -> _Replayed:
    """Serve a trace that has only the hashes of its prompts' blocks."""
    if options.patches or options.cache_outputs:
        raise VocabsmithError(
            f"{trace.name}: has hashes and no text, so --patch and --cache-outputs cannot apply. Drop them."
        )
    turns, order = schedule(trace.conversations, options.concurrency)
    requests = [trace.conversations[turn.conversation].requests[turn.request] for turn in turns]
    tree = tree_of_blocks((request.tenant, request.blocks or ()) for request in requests)
    arm = arm_of("as traced", simulator.cache.serve(tree), simulator)
    compared = Compared(arms=(arm,), sweep=sweep_capacities([tree], simulator))
    return _Replayed(
        compared=compared,
        requests=len(requests),
        order=order,
        recomputed=find_recomputed_in_tree(tree, simulator.cache),
    )


def _replay_text(
    trace: Trace,
    base: LoadedTokenizer,
    patches: Sequence[LoadedTokenizer],
    *,
    simulator: Simulator,
    options: ReplayOptions,
) -> _Replayed:
    """Render a trace's requests, and serve them under each tokenizer."""
    chat = ChatTokenizer(base, options.chat_template, trace, preparation=simulator.preparation)
    prompts = chat.prompts(trace.conversations, patches=patches, concurrency=options.concurrency)
    baseline = Baseline(base, Encoded.of(prompts, base))
    compared = Comparison(baseline, simulator, seed=options.seed).compare(patches)

    tokenizers = [Fingerprint(base.name, "tokenizer", base.sha256)]
    warnings = list(simulator.model_warnings(baseline))
    for patch in patches:
        tokenizers.append(Fingerprint(patch.name, "patch", patch.sha256))
        if not _keeps_every_id(base, patch):
            warnings.append(f"{patch.name} does not keep every id of {base.name}. Check that it was made from it.")
        warnings.extend(_held_out_warnings(patch, trace))
    return _Replayed(
        compared=compared,
        requests=len(prompts.requests),
        order=prompts.order,
        recomputed=find_recomputed(baseline, simulator.cache, chat=chat, conversations=trace.conversations),
        template_digest=chat.digest,
        tokenizers=tokenizers,
        warnings=warnings,
    )


def _keeps_every_id(base: LoadedTokenizer, patch: LoadedTokenizer) -> bool:
    if not (isinstance(base, JsonTokenizer) and isinstance(patch, JsonTokenizer)):
        return False
    return bool(base.backend.get_vocab().items() <= patch.backend.get_vocab().items())


def _held_out_warnings(patch: LoadedTokenizer, trace: Trace) -> Iterator[str]:
    """Warn if a patch was mined on this very traffic."""
    try:
        origin = read_origin(patch)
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

"""`replay`: what traffic costs under a tokenizer, and under its patches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.inputs.reading import changed_readings
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch_record import read_origin
from vocabsmith.traffic.diagnosis.find import find_recomputed, find_recomputed_in_tree
from vocabsmith.traffic.diagnosis.result import Recomputed
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.mining.compare import Comparison, arm_of, arm_warnings
from vocabsmith.traffic.mining.options import ReplayOptions
from vocabsmith.traffic.mining.result import Arm, ReplayResult
from vocabsmith.traffic.mining.sweep import sweep_capacities
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.encoded import Encoded
from vocabsmith.traffic.workload.schedule import schedule
from vocabsmith.traffic.workload.simulator import Simulator
from vocabsmith.traffic.workload.tree import tree_of_blocks


@dataclass(frozen=True)
class Replayed:
    """What the results of `replay` and `mine` have in common."""

    fields: dict[str, Any]  # Keywords for either result: all of `ReplayResult`'s own fields.
    warnings: tuple[str, ...]  # About the model, the servers and the patches. The trace's own are not among them.

    @property
    def arms(self) -> tuple[Arm, ...]:
        arms: tuple[Arm, ...] = self.fields["arms"]
        return arms


def replay_fields(
    trace: Trace,
    comparison: Comparison,
    patches: Sequence[LoadedTokenizer],
    simulator: Simulator,
    *,
    recomputed: tuple[Recomputed, ...] = (),
) -> Replayed:
    """Serve a comparison's prompts, which may be only a part of the trace, under its base and under each patch."""
    prompts = comparison.prompts
    arms, sweep = comparison.compare(patches)
    fields = {
        "requests": len(prompts.requests),
        "conversations": prompts.conversations,
        "formats": trace.formats,
        "order": prompts.order,
        "engine": simulator.cache.settings,
        "profile": simulator.profile,
        "arms": arms,
        "sweep": sweep,
        "recomputed": recomputed,
    }
    warnings = (*simulator.model_warnings(comparison.baseline), *arm_warnings(arms, simulator.cache.settings))
    return Replayed(fields, warnings)


def run_replay(
    trace: Trace,
    base: LoadedTokenizer | None,
    patches: Sequence[LoadedTokenizer],
    *,
    simulator: Simulator,
    options: ReplayOptions,
) -> ReplayResult:
    """Serve a trace under the base and under each patch. A hash-only trace needs no tokenizer."""
    settings = simulator.signature_settings(options)
    inputs = [Fingerprint(trace.name, "traces", trace.sha256)]
    patch_warnings: list[str] = []
    if trace.hashes_only:
        replayed = _replay_hashes(trace, simulator, options)
    elif base is None:
        raise VocabsmithError(f"{trace.name}: holds text, which needs a tokenizer. Name the model's with -t.")
    else:
        chat = ChatTokenizer(base, options.chat_template, trace, preparation=simulator.preparation)
        prompts = chat.prompts(trace.conversations, patches=patches, concurrency=options.concurrency)
        baseline = Baseline(base, Encoded.of(prompts, base))
        recomputed = find_recomputed(baseline, simulator.cache, chat=chat, conversations=trace.conversations)
        comparison = Comparison(baseline, simulator, seed=options.seed)
        replayed = replay_fields(trace, comparison, patches, simulator, recomputed=recomputed)
        settings["chat_template"] = chat.digest
        inputs.append(Fingerprint(base.name, "tokenizer", base.sha256))
        for patch in patches:
            inputs.append(Fingerprint(patch.name, "patch", patch.sha256))
            patch_warnings += _patch_warnings(base, patch, trace)
    return ReplayResult(
        kind="replay",
        warnings=(*trace.warnings(), *patch_warnings, *replayed.warnings),
        signature=sign(settings, inputs),
        **replayed.fields,
    )


def _replay_hashes(trace: Trace, simulator: Simulator, options: ReplayOptions) -> Replayed:
    """Serve a trace that has only the hashes of its prompts' blocks."""
    if options.patches or options.cache_outputs:
        raise VocabsmithError(
            f"{trace.name}: has hashes and no text, so --patch and --cache-outputs cannot apply. Drop them."
        )
    turns, order = schedule(trace.conversations, options.concurrency)
    requests = [trace.conversations[turn.conversation].requests[turn.request] for turn in turns]
    tree = tree_of_blocks((request.tenant, request.blocks or ()) for request in requests)
    arms = (arm_of("as traced", simulator.cache.serve(tree), simulator),)
    fields = {
        "requests": len(requests),
        "conversations": len(trace.conversations),
        "formats": trace.formats,
        "order": order,
        "engine": simulator.cache.settings,
        "profile": simulator.profile,
        "arms": arms,
        "sweep": sweep_capacities([tree], simulator),
        "recomputed": find_recomputed_in_tree(tree, simulator.cache),
    }
    return Replayed(fields, tuple(arm_warnings(arms, simulator.cache.settings)))


def _patch_warnings(base: LoadedTokenizer, patch: LoadedTokenizer, trace: Trace) -> Iterator[str]:
    if not _keeps_every_id(base, patch):
        yield f"{patch.name} does not keep every id of {base.name}. Check that it was made from it."
    yield from _held_out_warnings(patch, trace)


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

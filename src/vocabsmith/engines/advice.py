"""Whether to ship an adapted model. It is advised only where the gate and the A/B test leave no doubt."""

from collections.abc import Iterator, Sequence

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import count_of
from vocabsmith.engines.result import DO_NOT_SHIP, NOT_YET, SHIP, AbtestResult, Advice, ServedArm
from vocabsmith.inputs.sources import public_name
from vocabsmith.model.checkpoint import Checkpoint
from vocabsmith.model.gating.result import FAIL, INCONCLUSIVE, READBACK, REPLY, GateResult
from vocabsmith.model.gating.stored import is_gate_of, read_gate
from vocabsmith.model.passages import TARGET

_OTHER_PROMPTS = 0.05  # If an engine's prompts are this much longer or shorter than ours, we count other traffic.
_SAVING_LOST = 0.1  # The share of the saving that an engine's own tokenizer may cost.


def gates_by_model(places: Sequence[str], models: Sequence[Checkpoint]) -> list[list[GateResult]]:
    """Open the gates, and return those of each model. The first is the base, and has none."""
    base, *adapted = models
    gates: list[list[GateResult]] = [[] for _ in adapted]
    for place in places:
        gate = read_gate(place)
        matches = [index for index, model in enumerate(adapted) if is_gate_of(gate, base, model)]
        if not matches:
            raise VocabsmithError(
                f"{public_name(place)}: is the gate of other models, or of these before they changed: it judged "
                f"{gate.adapted} against {gate.model}. Run `vocabsmith gate` on these, or leave out --gate."
            )
        for index in matches:
            gates[index].append(gate)
    return [[], *gates]


def advise(result: AbtestResult, arm: ServedArm) -> Advice:
    """Weigh all that is known of one adapted model."""
    faults = list(_faults(arm))
    doubts = [*_doubts_of_quality(result, arm), *_doubts_of_the_test(result, arm), *_doubts_of_the_saving(result, arm)]
    if faults:
        return Advice(DO_NOT_SHIP, (*faults, *doubts))
    return Advice(NOT_YET if doubts else SHIP, tuple(doubts))


def _faults(arm: ServedArm) -> Iterator[str]:
    """Yield what no further measurement would mend."""
    assert arm.traffic is not None
    if any(gate.verdict == FAIL for gate in arm.gates):
        yield "it fails the gate"
    share = arm.traffic.saving.share
    if share <= 0:
        yield f"it adds {-share:.1%} to the tokens that an ordinary server computes" if share else "it saves nothing"
    if arm.chat and arm.chat.suppressed_ids_written:
        yield f"it wrote {count_of(arm.chat.suppressed_ids_written, 'new id')} that it is meant only to read"


def _doubts_of_quality(result: AbtestResult, arm: ServedArm) -> Iterator[str]:
    """Yield each reason for which the gates do not vouch for the model on this traffic."""
    assert arm.traffic is not None
    if not arm.gates:
        yield "its quality was not judged"
        return
    if any(gate.verdict_of_parts == INCONCLUSIVE for gate in arm.gates):
        yield "the gate is inconclusive"
    on_this_traffic = [gate for gate in arm.gates if _judged_this_traffic(gate, result)]
    if not on_this_traffic:
        yield "the gate's target was other traffic or had another chat template, so it must be run again on this"
        return
    measured = {check.measure for gate in on_this_traffic for check in gate.checks if check.role == TARGET}
    needed = (READBACK, REPLY) if arm.traffic.replies_known else (READBACK,)
    if missing := [measure for measure in needed if measure not in measured]:
        yield f"the gate has no {' or '.join(missing)} check, so it must be run again on this traffic"


def _judged_this_traffic(gate: GateResult, result: AbtestResult) -> bool:
    """Return whether a gate's target was the test's conversations, under the same chat template.

    Which literals a model has to read depends on the traffic, so a pass on one log says little of another.
    """
    targets = [source.sha256 for source in gate.signature.inputs if source.role == TARGET]
    traces = [source.sha256 for source in result.signature.inputs if source.role == "traces"]
    templates = gate.signature.settings.get("texts")  # Of each set, the target first.
    same_template = isinstance(templates, list) and templates[:1] == [result.signature.settings["chat_template"]]
    return targets == traces and same_template


def _doubts_of_the_test(result: AbtestResult, arm: ServedArm) -> Iterator[str]:
    """Yield each sign that the engine is not the one that we simulate, or that the test was not a fair one."""
    base = result.arms[0]
    if base.mismatches or arm.mismatches:
        yield "the engine's counts are not the predicted ones"
    if not result.complete:
        yield "a server failed during the test"
    if not result.held_out:
        yield "the traffic is not known to be held out"
    if base.tokenizer is None or arm.tokenizer is None:
        return
    assert arm.traffic is not None
    of_base, of_arm = (ids.engine_tokens / max(ids.our_tokens, 1) for ids in (base.tokenizer, arm.tokenizer))
    if of_arm - of_base > _SAVING_LOST * abs(arm.traffic.saving.share):
        yield "the engine's own tokenizer loses over a tenth of the saving"
    elif max(abs(of_base - 1), abs(of_arm - 1)) > _OTHER_PROMPTS:
        yield "the engine makes other prompts of the requests than those that we count"


def _doubts_of_the_saving(result: AbtestResult, arm: ServedArm) -> Iterator[str]:
    """Yield each reason to doubt a saving that we predict."""
    assert arm.traffic is not None and arm.saving is not None
    saving = arm.traffic.saving
    if saving.share <= 0:
        return
    if saving.interval is None:
        yield "the saving rests on a single conversation"
    elif saving.interval[0] <= 0:
        yield "the saving's interval reaches zero"
    on_same_replies = arm.chat.saving_on_same_replies if arm.chat else None
    if arm.saving <= 0 or (on_same_replies is not None and on_same_replies <= 0):
        yield "it saved nothing on the requests that were sent"
    if not (arm.traffic.replies_known or (arm.chat and arm.chat.continued)):
        yield "no reply was seen, so the cost of respelling cached replies is not known"
    slower = arm.cold.first_token_change
    if slower and slower.interval and slower.interval[0] > 0:
        yield f"its first token comes later than the base's on {result.engine}"

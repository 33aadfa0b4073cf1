"""`mine`: choose a patch on part of the traffic, and count its saving on the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vocabsmith.common import progress
from vocabsmith.common.errors import VocabsmithError, check_whole
from vocabsmith.common.options import PathLike
from vocabsmith.common.printable import count_of
from vocabsmith.common.results import Fingerprint, sign
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.tokenizer.patch_record import PatchOrigin, patch_folder_files
from vocabsmith.traffic.mining.compare import Comparison, caveats
from vocabsmith.traffic.mining.result import BudgetPoint, Literal, MinedTraffic, MineResult
from vocabsmith.traffic.mining.screen import Screen
from vocabsmith.traffic.mining.selectors import Selector
from vocabsmith.traffic.mining.traffic import TrafficIndex
from vocabsmith.traffic.workload.encoded import Encoded, encode_all, in_batches
from vocabsmith.traffic.workload.setting import ChatTokenizer, Setting
from vocabsmith.traffic.workload.split import split

_PATCH = "patched"


@dataclass(frozen=True)
class Choice:
    """How the literals are chosen."""

    name: str
    selector: Selector
    budget: int
    max_pieces: int | None
    min_conversations: int
    holdout: float
    split_by: str | None
    spare_replies: bool = False  # Choose as if outputs were cached, whatever the engine that the saving is counted on.
    model: Fingerprint | None = None  # The one whose gradients rank agentvocab's content.
    listed: int = 0  # How many literals the user gave, if any. They are told of each one that is left out.

    def __post_init__(self) -> None:
        check_whole("--budget", self.budget, 1, 1 << 20)
        if self.spare_replies and self.name != "exact":
            raise VocabsmithError("only the exact selector can spare replies. Drop --spare-replies.")
        check_whole("--min-conversations", self.min_conversations, 0)


def run_mine(
    setting: Setting, base: LoadedTokenizer, template: PathLike | None, choice: Choice
) -> tuple[MineResult, dict[str, bytes]]:
    trace, engine, profile = setting.trace, setting.engine, setting.profile
    if trace.hashes_only:
        raise VocabsmithError(f"{trace.name}: has hashes and no text, so there is nothing to mine. It suits `replay`.")
    if not isinstance(base, JsonTokenizer):
        raise VocabsmithError(f"{base.name}: a SentencePiece model cannot take added tokens. Give its tokenizer.json.")
    sides, chat = (
        split(trace.conversations, choice.holdout, choice.split_by),
        ChatTokenizer(base, template, trace, setting.concurrency),
    )
    screen = Screen(base, chat.endings(sides.mined))
    assumed = replace(engine, cache_outputs=True) if choice.spare_replies else engine
    traffic = TrafficIndex(chat.prompts(sides.mined), sides.groups, screen, assumed, profile, choice.min_conversations)
    literals, refused = _choose(traffic, choice)
    patch = patched(base, literals, _PATCH)
    listed = tuple(
        Literal(patch.backend.token_to_id(literal), literal, tuple(pieces), traffic.conversations_with(literal))
        for literal, pieces in zip(literals, base.ids(literals), strict=True)
    )
    encoded, forecast = (
        traffic.encoded,
        sum(traffic.forecasts.values()) if traffic.forecasts and assumed == engine else None,
    )
    del traffic
    comparison = Comparison(base, encoded, engine, profile, setting.seed)
    fresh, requests = int(comparison.served.fresh.sum()), len(encoded.prompts.requests)
    saving = comparison.fresh_saving(patch).share
    training = MinedTraffic(requests, len(sides.mined), fresh, saving, None if forecast is None else forecast / fresh)
    if sides.held_out:
        prompts = chat.prompts(sides.held_out)
        encoded = Encoded(prompts, encode_all(prompts.segments, base))
        comparison = Comparison(base, encoded, engine, profile, setting.seed)
    _check_round_trip(base, patch, encoded)
    arms, points = comparison.arms([patch])
    budgets = sorted({len(literals) >> halvings for halvings in (4, 3, 2, 1)} - {0})
    curve = [BudgetPoint(size, comparison.fresh_saving(patched(base, literals[:size], _PATCH))) for size in budgets]
    curve += [BudgetPoint(len(literals), whole) for whole in [arms[1].fresh_saving] if whole]
    settings = {key: value for key, value in vars(choice).items() if key not in ("name", "selector", "model", "listed")}
    settings |= {"selector": choice.name, "chat_template": chat.digest, **setting.settings()}
    inputs = [
        setting.fingerprint(),
        Fingerprint(base.name, "tokenizer", base.sha256),
        Fingerprint(_PATCH, "patch", patch.sha256),
        *filter(None, [choice.model]),
    ]
    result = MineResult(
        kind="mine",
        warnings=(
            *trace.warnings(),
            *_warnings(choice, literals, refused, len(sides.held_out)),
            *caveats(arms, engine),
        ),
        signature=sign(settings, inputs),
        requests=len(encoded.prompts.requests),
        conversations=encoded.prompts.conversations,
        formats=trace.formats,
        order=encoded.prompts.order,
        engine=engine,
        profile=profile,
        arms=arms,
        sweep=points,
        selector=choice.name,
        budget=choice.budget,
        held_out=bool(sides.held_out),
        literals=listed,
        refused=dict(Counter(refused.values()).most_common()),
        training=training,
        curve=tuple(curve),
        split=sides.record,
    )
    origin = PatchOrigin(split=sides.record, readings={file.sha256: file.reading for file in trace.files})
    return result, patch_folder_files(base, patch, chat.config, origin)


def _choose(traffic: TrafficIndex, choice: Choice) -> tuple[list[str], dict[str, str]]:
    """Take the selector's literals until the budget is met. Also return those refused, each with the reason."""
    chosen: dict[str, None] = {}
    refused: dict[str, str] = {}
    with progress.task("Selecting", choice.budget, "literals") as advance:
        for literal in choice.selector(traffic, choice.budget):
            if not isinstance(literal, str):
                raise VocabsmithError(
                    f"the selector {choice.name} gave {type(literal).__name__}. It should give strings."
                )
            if literal in chosen or literal in refused:
                continue
            if reason := traffic.objection(literal):
                refused[literal] = reason
                continue
            chosen[literal] = None
            advance(1)
            if len(chosen) == choice.budget:
                break
    return list(chosen), refused


def _check_round_trip(base: JsonTokenizer, patch: JsonTokenizer, encoded: Encoded) -> None:
    """The screen should make this hold. A patch that changed users' text would be too bad a fault to leave to that."""
    for batch in in_batches(encoded.prompts.segments, "Checking"):
        changed = [text for text, back in zip(batch, patch.decode(patch.ids(batch)), strict=True) if back != text]
        for text, new, old in zip(
            changed, patch.decode(patch.ids(changed)), base.decode(base.ids(changed)), strict=True
        ):
            if new != old:
                raise VocabsmithError(
                    f"{base.name}: under the patch, the text that starts {text[:40]!r} would decode otherwise "
                    "than it did. Give a byte-level tokenizer."
                )


def _warnings(choice: Choice, literals: Sequence[str], refused: dict[str, str], held_out: int) -> Iterator[str]:
    if choice.listed:
        yield from (
            f"The literal {_shown(literal, reason)} was left out: it {reason}." for literal, reason in refused.items()
        )
        if unread := choice.listed - len(literals) - len(refused):
            yield f"The last {count_of(unread, 'literal')} of the list did not fit in the budget."
    elif len(literals) < choice.budget:
        reasons = "".join(
            f" {count:,} more: each {reason}." for reason, count in Counter(refused.values()).most_common(3)
        )
        yield (
            f"Only {count_of(len(literals), 'literal')} qualified for a budget of {choice.budget:,}. Nothing else that "
            f"{choice.name} finds saves work in {count_of(choice.min_conversations, 'conversation')} or more.{reasons}"
        )
    if not held_out:
        yield "These figures are not held out: the patch was mined on the same traffic, and will save less on new."
    if choice.min_conversations < 2:
        yield "A literal may come from a single conversation. Read the list before you share the patch."
    if choice.name == "agentvocab" and choice.model is None:
        yield "agentvocab's content fifth is in the order of its shortlist. Give --model to rank it by gradient."


def _shown(literal: str, reason: str) -> str:
    return f"that starts {literal[:3]!r}" if "secret" in reason else repr(literal)

"""`mine`: choose a patch on part of the traffic, and count its saving on the rest."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.printable import byte_size, count_of
from vocabsmith.common.results import Fingerprint, Signature, sign
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.tokenizer.patch_record import PatchOrigin, patch_folder_files
from vocabsmith.traffic.diagnosis.find import find_recomputed
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.mining.compare import Comparison
from vocabsmith.traffic.mining.literal_source import ChosenLiterals, LiteralSource, risk_warnings
from vocabsmith.traffic.mining.options import DEFAULT_SAMPLE_BYTES, MineOptions
from vocabsmith.traffic.mining.replay import replay_fields
from vocabsmith.traffic.mining.replies import find_replies
from vocabsmith.traffic.mining.result import Arm, BudgetPoint, Literal, MinedTraffic, MineResult
from vocabsmith.traffic.mining.sample import draw_sample, prompts_of
from vocabsmith.traffic.mining.screen import Screen, prompt_endings
from vocabsmith.traffic.mining.sparing import CAUTION, Sparing
from vocabsmith.traffic.mining.token_bytes import check_round_trip
from vocabsmith.traffic.mining.traffic import TrafficIndex
from vocabsmith.traffic.needs.literals import needs_in
from vocabsmith.traffic.needs.marks import MarkedTraffic
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.encoded import Encoded
from vocabsmith.traffic.workload.prompts import Prompts
from vocabsmith.traffic.workload.simulator import Simulator
from vocabsmith.traffic.workload.split import Sides, split

_PATCH_NAME = "patched"
_CURVE_DIVISORS = (16, 8, 4, 2)  # The curve also shows a sixteenth of the literals, an eighth, and so on.


def run_mine(
    trace: Trace, base: LoadedTokenizer, source: LiteralSource, *, simulator: Simulator, options: MineOptions
) -> tuple[MineResult, dict[str, bytes]]:
    """Mine a patch. Return the result, and the files of the patch's folder."""
    if trace.hashes_only:
        raise VocabsmithError(f"{trace.name}: has hashes and no text, so there is nothing to mine. It suits `replay`.")
    if not isinstance(base, JsonTokenizer):
        raise VocabsmithError(f"{base.name}: a SentencePiece model cannot take added tokens. Give its tokenizer.json.")
    return _Miner(trace, base, source, simulator=simulator, options=options).run()


@dataclass(frozen=True, kw_only=True)
class _MinedPatch:
    """A patched tokenizer, and what is known of it from the traffic that it was mined on."""

    tokenizer: JsonTokenizer
    chosen: ChosenLiterals
    described: tuple[Literal, ...]
    risks: dict[str, str]  # The user's own literals that the rules object to, each with the reason.
    forecast_tokens: int | None  # The fresh tokens that the selector expects it to remove, if it can say.
    lacks_replies: bool  # Replies were to be spared, but plain prompts showed none.


class _Miner:
    """One run of `mine`. `run` shows the steps."""

    def __init__(
        self, trace: Trace, base: JsonTokenizer, source: LiteralSource, *, simulator: Simulator, options: MineOptions
    ) -> None:
        self._trace = trace
        self._base = base
        self._source = source
        self._simulator = simulator
        self._options = options
        self._protect = tuple(dict.fromkeys(options.protect))
        self._chat = ChatTokenizer(base, options.chat_template, trace, preparation=simulator.preparation)

    def run(self) -> tuple[MineResult, dict[str, bytes]]:
        """Choose the patch, count it on the mined side and then on the held-out side, and put the result together."""
        trace, simulator, options = self._trace, self._simulator, self._options
        whole_sides = split(trace.conversations, options.holdout, options.split_by)
        side_prompts = self._render(whole_sides.mined)
        screen = Screen(self._base, prompt_endings(side_prompts, self._chat.renderer))
        sides, mined_prompts = self._sample(whole_sides, side_prompts)
        sampled_from = None if sides is whole_sides else len(whole_sides.mined)

        comparison = self._comparison(mined_prompts)
        patch = self._choose_patch(comparison.baseline, sides, screen)
        training = _on_mined_traffic(patch, comparison, sampled_from=sampled_from)
        if sides.held_out:
            del side_prompts, mined_prompts
            comparison = self._comparison(self._render(sides.held_out))
        elif sampled_from:  # With nothing held out, the figures are those of all the traffic.
            comparison = self._comparison(side_prompts)

        check_round_trip(self._base, patch.tokenizer, comparison.prompts.segments)
        context = simulator.context_of(self._base)
        recomputed = find_recomputed(comparison.baseline, simulator.cache, chat=self._chat, context=context)
        replayed = replay_fields(trace, comparison, [patch.tokenizer], simulator, recomputed=recomputed)
        result = MineResult(
            kind="mine",
            warnings=(*self._warnings(patch, sides, training, measured=comparison.prompts), *replayed.warnings),
            signature=self._signature(patch),
            **replayed.fields,
            selector=self._source.name,
            budget=self._source.budget,
            held_out=bool(sides.held_out),
            literals=patch.described,
            refused=dict(Counter(patch.chosen.refused.values()).most_common()),
            training=training,
            curve=self._budget_curve(patch.chosen.literals, comparison, whole_patch=replayed.arms[1]),
            split=sides.record,
        )
        readings = {file.sha256: file.reading for file in trace.files}
        origin = PatchOrigin(split=sides.record, readings=readings, protected=self._protect)
        return result, patch_folder_files(self._base, patch.tokenizer, self._chat.config, origin)

    def _render(self, conversations: Sequence[Conversation]) -> Prompts:
        return self._chat.prompts(conversations, concurrency=self._options.concurrency)

    def _comparison(self, prompts: Prompts) -> Comparison:
        baseline = Baseline(self._base, Encoded.of(prompts, self._base))
        return Comparison(baseline, self._simulator, seed=self._options.seed)

    def _sample(self, sides: Sides, prompts: Prompts) -> tuple[Sides, Prompts]:
        """Return the sides and the mined side's prompts: as they are, or cut down to a sample if there is too much."""
        options, least = self._options, self._source.min_conversations
        drawn = draw_sample(prompts, sides, size=options.sample_bytes, min_conversations=least, seed=options.seed)
        if len(drawn) == len(sides.mined):
            return sides, prompts
        return sides.with_sample(drawn), prompts_of(drawn, prompts)

    def _choose_patch(self, mined: Baseline, sides: Sides, screen: Screen) -> _MinedPatch:
        """Index the mined prompts, and choose the literals. The index is large, and is freed on return."""
        base = self._base
        counted_on = chosen_for = self._simulator.cache
        replies = None
        if self._options.spare_replies:  # Choose as if they were cached, whichever cache the saving is counted on.
            chosen_for = counted_on.with_settings(cache_outputs=True)
            replies = find_replies(mined.prompts, base, self._chat)
        marked = MarkedTraffic(sides.mined, self._chat, protect=self._protect, caution=CAUTION)
        sparing = Sparing(
            marked,
            instructions=self._options.spare_instructions,
            replies=self._options.spare_replies and not self._source.charges_for_replies,
            protect=self._protect,
        )
        traffic = TrafficIndex(
            mined,
            groups=sides.groups,
            screen=screen,
            cache=chosen_for,
            profile=self._simulator.profile,
            min_conversations=self._source.min_conversations,
            spared=replies,
            sparing=None if self._source.listed else sparing,
        )
        chosen = self._source.choose(traffic)
        tokenizer = patched(base, chosen.literals, _PATCH_NAME)
        needs = needs_in(chosen.literals, marked)
        described = tuple(
            Literal(
                id=tokenizer.backend.token_to_id(literal),
                literal=literal,
                pieces=tuple(pieces),
                conversations=traffic.conversations_with(literal),
                origin=needs[literal].origin,
                quoted=needs[literal].quoted,
                example=needs[literal].example,
                needed=needs[literal].reason,
            )
            for literal, pieces in zip(chosen.literals, base.ids(chosen.literals), strict=True)
        )
        objections = {
            entry.literal: sparing.objection(entry.literal, holders=entry.conversations) for entry in described
        }
        forecast_tokens = None
        if traffic.forecasts and chosen_for == counted_on and traffic.follows_the_cache:
            forecast_tokens = sum(traffic.forecasts.values())
        has_plain_prompts = any(request.source.plain is not None for request in mined.prompts.requests)
        return _MinedPatch(
            tokenizer=tokenizer,
            chosen=chosen,
            described=described,
            risks={literal: reason for literal, reason in objections.items() if reason},
            forecast_tokens=forecast_tokens,
            lacks_replies=replies == {} and has_plain_prompts,
        )

    def _budget_curve(
        self, literals: list[str], comparison: Comparison, *, whole_patch: Arm
    ) -> tuple[BudgetPoint, ...]:
        """Return the saving of the first few literals, of more and more, and of all."""
        curve = []
        for budget in sorted({len(literals) // divisor for divisor in _CURVE_DIVISORS} - {0}):
            smaller_patch = patched(self._base, literals[:budget], _PATCH_NAME)
            curve.append(BudgetPoint(budget, comparison.fresh_saving(smaller_patch)))
        assert whole_patch.fresh_saving is not None
        return (*curve, BudgetPoint(len(literals), whole_patch.fresh_saving))

    def _signature(self, patch: _MinedPatch) -> Signature:
        source, options = self._source, self._options
        settings = {
            "budget": source.budget,
            "max_pieces": options.max_pieces,
            "min_conversations": source.min_conversations,
            "holdout": options.holdout,
            "split_by": options.split_by,
            "spare_replies": options.spare_replies,
            "spare_instructions": options.spare_instructions,
            "selector": source.name,
            "chat_template": self._chat.digest,
            **self._simulator.signature_settings(options),
        }
        if options.sample_bytes != DEFAULT_SAMPLE_BYTES:
            settings["sample_bytes"] = options.sample_bytes
        if self._protect:  # The texts may be private.
            settings["protect"] = hashlib.sha256(repr(sorted(self._protect)).encode()).hexdigest()[:16]
        inputs = [
            Fingerprint(self._trace.name, "traces", self._trace.sha256),
            Fingerprint(self._base.name, "tokenizer", self._base.sha256),
            Fingerprint(_PATCH_NAME, "patch", patch.tokenizer.sha256),
        ]
        if source.model is not None:
            inputs.append(source.model)
        return sign(settings, inputs)

    def _warnings(
        self, patch: _MinedPatch, sides: Sides, training: MinedTraffic, *, measured: Prompts
    ) -> Iterator[str]:
        source = self._source
        yield from self._trace.warnings()
        yield from source.shortfall_warnings(patch.chosen)
        yield from risk_warnings(patch.risks)
        if training.sampled_from:
            size = byte_size(self._options.sample_bytes)
            yield (
                f"The traffic to mine has over {size} of distinct text, so the patch was chosen on a sample: "
                f"{training.conversations:,} of {count_of(training.sampled_from, 'conversation')}. "
                "A higher --sample-bytes mines more of them, in more memory."
            )
        if patch.lacks_replies:
            yield (
                "We found no reply to spare in the plain prompts. If they hold some, give the --chat-template that "
                "wrote them, or a log that has the outputs."
            )
        if _lacks_outputs(measured):
            yield (
                "The plain prompts go on from one another, but what the model wrote is not known, so only prompts were "
                "cached. An ordinary server caches replies too, and there a patch can add work if it respells them. "
                "Give a log that has the outputs to count that."
            )
        if not sides.held_out:
            yield "These figures are not held out: the patch was mined on the same traffic, and will save less on new."
        if source.min_conversations < 2:
            yield "A literal may come from a single conversation. Read the list before you share the patch."
        if source.name == "agentvocab" and source.model is None:
            yield "agentvocab's content fifth is in the order of its shortlist. Give --model to rank it by gradient."


def _lacks_outputs(prompts: Prompts) -> bool:
    """Whether no reply is known, although some conversation of plain prompts has more than one prompt."""
    plain = {(sent.conversation, sent.node) for sent in prompts.requests if sent.source.plain is not None}
    return not prompts.replies and len(plain) > len({conversation for conversation, _ in plain})


def _on_mined_traffic(patch: _MinedPatch, comparison: Comparison, *, sampled_from: int | None) -> MinedTraffic:
    """Count the patch's saving on the traffic that it was mined on, beside the selector's forecast."""
    fresh_tokens = int(comparison.base_outcome.fresh.sum())
    return MinedTraffic(
        requests=len(comparison.prompts.requests),
        conversations=comparison.prompts.conversations,
        fresh_tokens=fresh_tokens,
        saving=comparison.fresh_saving(patch.tokenizer).share,
        forecast=None if patch.forecast_tokens is None else patch.forecast_tokens / fresh_tokens,
        sampled_from=sampled_from,
    )

"""Choose a patch's literals on the mined side of the traffic, and describe each."""

from dataclasses import dataclass

from vocabsmith.tokenizer.loaded import JsonTokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.traffic.mining.earlier import EarlierPatch
from vocabsmith.traffic.mining.literal_source import ChosenLiterals, LiteralSource
from vocabsmith.traffic.mining.options import MineOptions
from vocabsmith.traffic.mining.replies import find_replies
from vocabsmith.traffic.mining.result import Literal
from vocabsmith.traffic.mining.screen import Screen
from vocabsmith.traffic.mining.sparing import CAUTION, Sparing
from vocabsmith.traffic.mining.traffic import TrafficIndex
from vocabsmith.traffic.needs.literals import needs_in
from vocabsmith.traffic.needs.marks import MarkedTraffic
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.simulator import Simulator
from vocabsmith.traffic.workload.split import Sides

PATCH_NAME = "patched"


@dataclass(frozen=True, kw_only=True)
class MinedPatch:
    """A patched tokenizer, and what is known of it from the traffic that it was mined on."""

    tokenizer: JsonTokenizer
    chosen: ChosenLiterals  # The new literals.
    described: tuple[Literal, ...]  # Those of an earlier patch too.
    risks: dict[str, str]  # The user's own literals that the rules object to, each with the reason.
    absent_protected: list[str]  # The texts of --protect that the mined traffic does not hold.
    forecast_tokens: int | None  # The fresh tokens that the selector expects it to remove, if it can say.
    lacks_replies: bool  # Replies were to be spared, but plain prompts showed none.


@dataclass(frozen=True, kw_only=True)
class Chooser:
    """All that decides which literals a patch gets, but for the traffic."""

    base: JsonTokenizer
    earlier: EarlierPatch | None
    source: LiteralSource
    chat: ChatTokenizer
    simulator: Simulator
    options: MineOptions

    @property
    def protected(self) -> tuple[str, ...]:
        """The texts that the user protects, now or when the earlier patch was mined."""
        earlier = self.earlier.origin.protected if self.earlier else ()
        return tuple(dict.fromkeys((*earlier, *self.options.protect)))

    def with_literals(self, literals: list[str]) -> JsonTokenizer:
        """Return the tokenizer that has these new literals."""
        return patched(self.earlier.tokenizer if self.earlier else self.base, literals, PATCH_NAME)

    def choose(self, mined: Baseline, sides: Sides, screen: Screen) -> MinedPatch:
        """Index the mined prompts, and choose the literals. The index is large, and is freed on return."""
        options, source = self.options, self.source
        counted_on = chosen_for = self.simulator.cache
        replies = None
        if options.spare_replies:  # Choose as if they were cached, whichever cache the saving is counted on.
            chosen_for = counted_on.with_settings(cache_outputs=True)
            replies = find_replies(mined.prompts, self.base, self.chat)
        marked = MarkedTraffic(sides.mined, self.chat, protect=self.protected, caution=CAUTION)
        sparing = Sparing(
            marked,
            instructions=options.spare_instructions,
            replies=options.spare_replies and not source.charges_for_replies,
            protect=self.protected,
        )
        traffic = TrafficIndex(
            mined,
            groups=sides.groups,
            screen=screen,
            cache=chosen_for,
            profile=self.simulator.profile,
            min_conversations=source.min_conversations,
            spared=replies,
            sparing=None if source.listed else sparing,
            kept=self.earlier.literals if self.earlier else (),
        )
        chosen = source.choose(traffic)
        tokenizer = self.with_literals(chosen.literals)

        risks = {}
        if source.listed:
            for literal in chosen.literals:
                if reason := sparing.objection(literal, holders=traffic.conversations_with(literal)):
                    risks[literal] = reason
        forecast_tokens = None
        if traffic.forecasts and chosen_for == counted_on and traffic.follows_the_cache and not self.earlier:
            forecast_tokens = sum(traffic.forecasts.values())
        has_plain_prompts = any(request.source.plain is not None for request in mined.prompts.requests)
        return MinedPatch(
            tokenizer=tokenizer,
            chosen=chosen,
            described=_described([*traffic.kept, *chosen.literals], tokenizer, traffic, marked),
            risks=risks,
            absent_protected=marked.absent(list(options.protect)),
            forecast_tokens=forecast_tokens,
            lacks_replies=replies == {} and has_plain_prompts,
        )


def _described(
    literals: list[str], tokenizer: JsonTokenizer, traffic: TrafficIndex, marked: MarkedTraffic
) -> tuple[Literal, ...]:
    needs = needs_in(literals, marked)
    return tuple(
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
        for literal, pieces in zip(literals, traffic.base.ids(literals), strict=True)
    )

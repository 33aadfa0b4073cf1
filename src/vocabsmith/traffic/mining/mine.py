"""`mine`: choose a patch on part of the traffic, and count its saving on the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.common.results import Fingerprint, Signature, sign
from vocabsmith.tokenizer.loaded import JsonTokenizer, LoadedTokenizer
from vocabsmith.tokenizer.patch import patched
from vocabsmith.tokenizer.patch_record import PatchOrigin, patch_folder_files
from vocabsmith.traffic.logs.model import Conversation
from vocabsmith.traffic.logs.reader import Trace
from vocabsmith.traffic.mining.compare import Comparison, arm_warnings
from vocabsmith.traffic.mining.literal_source import ChosenLiterals, LiteralSource
from vocabsmith.traffic.mining.options import MineOptions
from vocabsmith.traffic.mining.result import Arm, BudgetPoint, Literal, MinedTraffic, MineResult
from vocabsmith.traffic.mining.screen import Screen
from vocabsmith.traffic.mining.traffic import TrafficIndex
from vocabsmith.traffic.workload.baseline import Baseline
from vocabsmith.traffic.workload.chat import ChatTokenizer
from vocabsmith.traffic.workload.encoded import Encoded, in_batches
from vocabsmith.traffic.workload.prompts import Prompts
from vocabsmith.traffic.workload.simulator import Simulator
from vocabsmith.traffic.workload.split import split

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
    forecast_tokens: int | None  # The fresh tokens that the selector expects it to remove, if it can say.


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
        self._sides = split(trace.conversations, options.holdout, options.split_by)
        self._chat = ChatTokenizer(base, options.chat_template, trace, preparation=simulator.preparation)

    def run(self) -> tuple[MineResult, dict[str, bytes]]:
        """Choose the patch, count it on the mined side and then on the held-out side, and put the result together."""
        trace, sides, simulator = self._trace, self._sides, self._simulator
        patch, encoded = self._choose_patch()
        baseline = Baseline(self._base, encoded)
        comparison = Comparison(baseline, simulator, seed=self._options.seed)
        training = _on_mined_traffic(patch, comparison)
        if sides.held_out:  # Otherwise the figures are those of the mined side.
            encoded = Encoded.of(self._render(sides.held_out), self._base)
            baseline = Baseline(self._base, encoded)
            comparison = Comparison(baseline, simulator, seed=self._options.seed)
        _check_round_trip(self._base, patch.tokenizer, encoded.prompts.segments)
        arms, sweep = comparison.compare([patch.tokenizer])

        result = MineResult(
            kind="mine",
            warnings=(*self._warnings(patch, arms), *simulator.model_warnings(baseline)),
            signature=self._signature(patch),
            requests=len(encoded.prompts.requests),
            conversations=encoded.prompts.conversations,
            formats=trace.formats,
            order=encoded.prompts.order,
            engine=simulator.cache.settings,
            profile=simulator.profile,
            arms=arms,
            sweep=sweep,
            selector=self._source.name,
            budget=self._source.budget,
            held_out=bool(sides.held_out),
            literals=patch.described,
            refused=dict(Counter(patch.chosen.refused.values()).most_common()),
            training=training,
            curve=self._budget_curve(patch.chosen.literals, comparison, whole_patch=arms[1]),
            split=sides.record,
        )
        origin = PatchOrigin(split=sides.record, readings={file.sha256: file.reading for file in trace.files})
        return result, patch_folder_files(self._base, patch.tokenizer, self._chat.config, origin)

    def _render(self, conversations: Sequence[Conversation]) -> Prompts:
        return self._chat.prompts(conversations, concurrency=self._options.concurrency)

    def _choose_patch(self) -> tuple[_MinedPatch, Encoded]:
        """Return the patch, and the mined side's prompts under the base. The large index is freed on return."""
        base, sides = self._base, self._sides
        counted_on = chosen_for = self._simulator.cache
        if self._options.spare_replies:  # Choose as if outputs were cached, whichever cache the saving is counted on.
            chosen_for = counted_on.with_settings(cache_outputs=True)
        screen = Screen(base, self._chat.endings(sides.mined))
        traffic = TrafficIndex(
            self._render(sides.mined),
            groups=sides.groups,
            screen=screen,
            cache=chosen_for,
            profile=self._simulator.profile,
            min_conversations=self._source.min_conversations,
        )
        chosen = self._source.choose(traffic)
        tokenizer = patched(base, chosen.literals, _PATCH_NAME)
        described = tuple(
            Literal(
                id=tokenizer.backend.token_to_id(literal),
                literal=literal,
                pieces=tuple(pieces),
                conversations=traffic.conversations_with(literal),
            )
            for literal, pieces in zip(chosen.literals, base.ids(chosen.literals), strict=True)
        )
        forecast_tokens = None
        if traffic.forecasts and chosen_for == counted_on:
            forecast_tokens = sum(traffic.forecasts.values())
        patch = _MinedPatch(tokenizer=tokenizer, chosen=chosen, described=described, forecast_tokens=forecast_tokens)
        return patch, traffic.encoded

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
            "selector": source.name,
            "chat_template": self._chat.digest,
            **self._simulator.signature_settings(options),
        }
        inputs = [
            Fingerprint(self._trace.name, "traces", self._trace.sha256),
            Fingerprint(self._base.name, "tokenizer", self._base.sha256),
            Fingerprint(_PATCH_NAME, "patch", patch.tokenizer.sha256),
        ]
        if source.model is not None:
            inputs.append(source.model)
        return sign(settings, inputs)

    def _warnings(self, patch: _MinedPatch, arms: Sequence[Arm]) -> Iterator[str]:
        source = self._source
        yield from self._trace.warnings()
        yield from source.shortfall_warnings(patch.chosen)
        if not self._sides.held_out:
            yield "These figures are not held out: the patch was mined on the same traffic, and will save less on new."
        if source.min_conversations < 2:
            yield "A literal may come from a single conversation. Read the list before you share the patch."
        if source.name == "agentvocab" and source.model is None:
            yield "agentvocab's content fifth is in the order of its shortlist. Give --model to rank it by gradient."
        yield from arm_warnings(arms, self._simulator.cache.settings)


def _on_mined_traffic(patch: _MinedPatch, comparison: Comparison) -> MinedTraffic:
    """Count the patch's saving on the traffic that it was mined on, beside the selector's forecast."""
    fresh_tokens = int(comparison.base_outcome.fresh.sum())
    return MinedTraffic(
        requests=len(comparison.prompts.requests),
        conversations=comparison.prompts.conversations,
        fresh_tokens=fresh_tokens,
        saving=comparison.fresh_saving(patch.tokenizer).share,
        forecast=None if patch.forecast_tokens is None else patch.forecast_tokens / fresh_tokens,
    )


def _check_round_trip(base: JsonTokenizer, patch: JsonTokenizer, texts: Sequence[str]) -> None:
    """Refuse a patch under which a text decodes otherwise than under the base.

    The screen should rule that out. A patch that changed users' text would be too bad a fault to leave to that.
    """
    for batch in in_batches(texts, "Checking"):
        decoded = patch.decode(patch.ids(batch))
        changed = {text: by_patch for text, by_patch in zip(batch, decoded, strict=True) if by_patch != text}
        # The base may change these texts too, as one with a normalizer does.
        for text, by_base in zip(changed, base.decode(base.ids(list(changed))), strict=True):
            if changed[text] != by_base:
                raise VocabsmithError(
                    f"{base.name}: under the patch, the text that starts {text[:40]!r} would decode otherwise "
                    "than it did. Give a byte-level tokenizer."
                )

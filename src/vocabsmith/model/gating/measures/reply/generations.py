"""Compare the replies that the two models write: their format, and their tool calls."""

import math
from collections.abc import Collection, Iterator, Sequence

from vocabsmith.common.printable import count_of
from vocabsmith.model.gating.findings import Finding
from vocabsmith.model.gating.measures.reply.tool_calls import calls_validly
from vocabsmith.model.gating.reply_format import is_in_format
from vocabsmith.model.gating.result import FAIL, INCONCLUSIVE, Generation
from vocabsmith.tokenizer.patch_record import Patch
from vocabsmith.traffic.logs.model import Request

_BY_CHANCE = 0.05  # A loss that equal models would show less often than this is believed.


def compare_written(
    request: Request,
    *,
    base: Sequence[int],
    adapted: Sequence[int],
    patch: Patch,
    end_ids: Collection[int],
    reply_format: str | None,
) -> Generation:
    """Describe the ids that each model wrote in answer to one request."""
    base_text = patch.base.text_of([token_id for token_id in base if token_id not in end_ids])
    adapted_text = patch.patched.text_of([token_id for token_id in adapted if token_id not in end_ids])
    in_format = valid = None
    if reply_format is not None:
        in_format = is_in_format(base_text, reply_format), is_in_format(adapted_text, reply_format)
    if request.tools:
        valid = calls_validly(base_text, request.tools), calls_validly(adapted_text, request.tools)
    return Generation(
        place=request.place,
        texts=(base_text, adapted_text),
        cut_short=(base[-1] not in end_ids, adapted[-1] not in end_ids),
        in_format=in_format,
        calls_validly=valid,
        tokens=len(adapted),
        new_ids=sum(token_id in patch.pieces for token_id in adapted),
    )


def generation_findings(generations: Sequence[Generation], margin: float) -> Iterator[Finding]:
    """Yield what the replies that were written show against the adapted model."""
    in_format = [generation.in_format for generation in generations if generation.in_format is not None]
    differ = any(base != adapted for base, adapted in (generation.texts for generation in generations))
    if in_format and differ and not any(base for base, _ in in_format):
        reason = (
            "No reply of the base matches --reply-format, so there is nothing to compare with. Check the pattern, or "
            "raise --reply-tokens."
        )
        yield Finding(INCONCLUSIVE, reason)
    yield from _loss_findings(in_format, "match --reply-format", margin)
    valid = [generation.calls_validly for generation in generations if generation.calls_validly is not None]
    yield from _loss_findings(valid, "call a tool validly", margin)


def _loss_findings(pairs: Sequence[tuple[bool, bool]], what: str, margin: float) -> Iterator[Finding]:
    """Yield a finding if the adapted model does something less often than the base, by more than the margin.

    Two greedy replies part at the first near tie, so a few differ by chance. Only a sign test makes it a failure.
    """
    base_count = sum(base for base, _ in pairs)
    adapted_count = sum(adapted for _, adapted in pairs)
    if adapted_count >= (1 - margin) * base_count:
        return
    lost = sum(base and not adapted for base, adapted in pairs)
    differing = sum(base != adapted for base, adapted in pairs)
    chance = sum(math.comb(differing, count) for count in range(lost, differing + 1)) / 2**differing
    written = count_of(len(pairs), "written reply", "written replies")
    reason = f"Of {written}, {adapted_count:,} {what}, against the base's {base_count:,}."
    if chance < _BY_CHANCE:
        yield Finding(FAIL, reason)
    else:
        yield Finding(INCONCLUSIVE, f"{reason} More --generations and --conversations would tell if that is chance.")
